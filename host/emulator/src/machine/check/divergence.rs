//! Threads that miss a barrier or a warp-wide instruction.
//!
//! One that has exited is not waited for, and that is no mistake. It is one if the thread went
//! round the instruction and on with the work that follows it.

use std::collections::{HashMap, HashSet};

use super::{BlockChecks, LaunchChecks};
use crate::FaultKind;
use crate::alu::lanes;
use crate::machine::path::Path;
use crate::machine::warp::Warp;
use crate::machine::{ThreadFault, Witness};
use crate::program::Program;

/// For pairs of a kernel's instructions, whether the second follows the first and never leads back.
#[derive(Default)]
pub struct Flow(HashMap<[u32; 2], bool>);

impl Flow {
    fn is_past(&mut self, program: &Program, first: u32, second: u32) -> bool {
        *(self.0.entry([first, second]))
            .or_insert_with(|| reaches(program, first, second) && !reaches(program, second, first))
    }
}

fn reaches(program: &Program, from: u32, to: u32) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![from]);
    while let Some(pc) = pending.pop() {
        if pc == to {
            return true;
        }
        if seen.insert(pc) {
            pending.extend(program.successors(pc));
        }
    }
    false
}

impl BlockChecks {
    /// Two threads meet at one barrier through different instructions.
    pub(in crate::machine) fn mismatch(
        &mut self,
        [at, other]: [Witness; 2],
        is_allowed: bool,
    ) -> Result<(), Box<ThreadFault>> {
        let fault = FaultKind::DivergentBarrier.at(at, Some(other));
        if !is_allowed {
            return Err(fault);
        }
        self.mismatch.get_or_insert(fault);
        Ok(())
    }

    /// A thread among the exited lanes of `mask` that went past the instruction at `waiting`.
    pub(in crate::machine) fn skipping_thread(
        &self,
        launch: &mut LaunchChecks,
        program: &Program,
        (warp, mask): (&Warp, u32),
        waiting: &Path,
    ) -> Option<Witness> {
        let (pc, mut previous_write) = (waiting.trace().next()?, None);
        let exited = if self.is_abandoned {
            0
        } else {
            mask & !warp.live
        };
        lanes(exited).find_map(|lane| {
            let thread = warp.thread(lane);
            let write = (*self.last_writes.get(thread as usize)?)?;
            let is_past = previous_write.replace(write) != Some(write)
                && launch
                    .flow
                    .is_past(program, pc, launch.traces.get(write)[0]);
            is_past.then(|| launch.traces.witness(thread, write))
        })
    }

    /// A barrier for the whole block opens.
    pub(in crate::machine) fn check_attendance(
        &mut self,
        launch: &mut LaunchChecks,
        program: &Program,
        warps: &[Warp],
    ) -> Result<(), Box<ThreadFault>> {
        let Some((waiter, path)) = warps
            .iter()
            .find_map(|warp| Some((warp, warp.paths.first()?)))
        else {
            return Ok(());
        };
        let skipper = (warps.iter())
            .find_map(|warp| self.skipping_thread(launch, program, (warp, u32::MAX), path));
        let Some(skipper) = skipper else {
            return Ok(());
        };
        // Threads that skip one barrier of several are a barrier ahead from there on.
        let missed = || FaultKind::MissedBarrier.at(waiter.first_witness(path), Some(skipper));
        Err(self.mismatch.take().unwrap_or_else(missed))
    }
}

//! Threads that miss a barrier or a warp-wide instruction.
//!
//! One that has exited is not waited for, and that is no mistake. It is one if the thread went
//! round the instruction and on with the work that follows it.

use std::collections::{HashMap, HashSet};

use super::trace::TraceId;
use super::{BlockChecks, LaunchChecks};
use crate::FaultKind;
use crate::alu::lanes;
use crate::machine::path::Path;
use crate::machine::warp::Warp;
use crate::machine::{ThreadFault, Witness};
use crate::program::Program;

/// How far a block's threads have come.
pub struct Progress {
    /// Where each thread last wrote to global or shared memory.
    pub last_writes: Vec<Option<TraceId>>,
    /// The first two threads that met at different barrier instructions, where PTX allows that.
    mismatch: Option<Box<ThreadFault>>,
    /// A thread has ended by `exit`, as one that panics does. That is the cause of whatever
    /// the others then miss.
    pub is_abandoned: bool,
}

impl Progress {
    pub fn new(threads: u32) -> Self {
        Self {
            last_writes: vec![None; threads as usize],
            mismatch: None,
            is_abandoned: false,
        }
    }
}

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
    /// A thread ends, by `exit` or else by returning from its kernel.
    pub fn exit(&mut self, is_by_exit: bool) {
        self.progress.is_abandoned |= is_by_exit;
    }

    /// Two threads meet at one barrier through different instructions.
    pub(in crate::machine) fn mismatch(
        &mut self,
        [at, other]: [Witness; 2],
        is_allowed: bool,
    ) -> Result<(), Box<ThreadFault>> {
        let fault = Box::new(ThreadFault {
            kind: FaultKind::DivergentBarrier,
            at,
            other: Some(other),
        });
        if !is_allowed {
            return Err(fault);
        }
        self.progress.mismatch.get_or_insert(fault);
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
        let exited = if self.progress.is_abandoned {
            0
        } else {
            mask & !warp.live
        };
        lanes(exited).find_map(|lane| {
            let thread = warp.first_thread + lane as u32;
            let write = (*self.progress.last_writes.get(thread as usize)?)?;
            let is_past = previous_write.replace(write) != Some(write)
                && launch
                    .flow
                    .is_past(program, pc, launch.traces.get(&write)[0]);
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
        Err(self.progress.mismatch.take().unwrap_or_else(|| {
            Box::new(ThreadFault {
                kind: FaultKind::MissedBarrier,
                at: waiter.witness(path, path.first_lane()),
                other: Some(skipper),
            })
        }))
    }
}

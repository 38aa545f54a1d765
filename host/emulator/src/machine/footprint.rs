//! Which allocations a launch may write. No read of any other can be in a race, so those need no history.
//!
//! The code says which those are: every address that it writes to is made from a parameter, a variable or a
//! literal, or else all allocations count. That is only a forecast. A write that it missed adds its allocation,
//! and is checked like any other, unless it lands among reads that left no history.

use std::collections::HashSet;
use std::ops::Range;

use super::access::read_word;
use crate::memory::Port;
use crate::program::{Kernel, Op, Program, Root};
use crate::{Access, Config, Extent};

/// A parameter of this size or more may be the distance from one allocation to another.
const FAR: u64 = 1 << 32;
/// So many reads of warps leave a history whatever the forecast, since most launches soon show where they write.
const FIRST_READS: u32 = 1024;

#[derive(Default)]
pub struct Footprint {
    /// `None` for all.
    written: Option<Vec<Extent>>,
    /// What is left of [`FIRST_READS`].
    first_reads: u32,
    skimmed: Vec<Skimmed>,
    /// The same for allocations that were written after all.
    lost: Vec<Range<u64>>,
}

/// An allocation that has had reads which left no history.
struct Skimmed {
    /// With its version at the first of them.
    allocation: (Extent, u64),
    /// It holds them all.
    range: Range<u64>,
}

fn holds(allocation: &Extent, address: u64) -> bool {
    address.wrapping_sub(allocation.address) < allocation.bytes
}

impl Footprint {
    pub fn new(
        program: &Program,
        kernel: &Kernel,
        params: &[u8],
        port: &Port,
        config: &Config,
    ) -> Self {
        if config.checks && config.race_history > Config::default().race_history {
            return Self::default();
        }
        let written = || {
            let mut written = Vec::new();
            for roots in kernel.targets.get_or_init(|| targets(program, kernel)) {
                let mut has_base = false;
                for &root in roots {
                    let (value, is_whole) = match root {
                        Root::Any | Root::Unknown => return None,
                        Root::Private => {
                            has_base = true;
                            continue;
                        }
                        Root::Variable(address) => (address, true),
                        Root::Literal(value) => (value, false),
                        Root::Parameter { offset, is_whole } => {
                            let rest = params.get(offset..)?;
                            (read_word(&rest[..rest.len().min(8)]), is_whole)
                        }
                    };
                    if (value as i64).unsigned_abs() < FAR {
                        continue;
                    }
                    match port.allocation_near(value) {
                        Some((extent, _)) => {
                            has_base |= is_whole;
                            written.extend((!written.contains(&extent)).then_some(extent));
                        }
                        None if is_whole => return None,
                        None => {}
                    }
                }
                has_base.then_some(())?;
            }
            Some(written)
        };
        Self {
            written: written(),
            first_reads: FIRST_READS,
            ..Self::default()
        }
    }

    #[inline]
    pub fn may_write(&self, address: u64) -> bool {
        (self.written.as_ref()).is_none_or(|all| all.iter().any(|it| holds(it, address)))
    }

    /// Whether a read of an allocation that the launch is not expected to write must leave a history all the same.
    #[inline]
    pub fn take_first_read(&mut self) -> bool {
        let left = self.first_reads;
        self.first_reads = left.saturating_sub(1);
        left > 0
    }

    /// A trial could not know how many are left.
    pub fn end_first_reads(&mut self) {
        self.first_reads = 0;
    }

    /// Notes reads that leave no history.
    #[inline]
    pub fn skim(&mut self, range: Range<u64>, port: &Port) {
        match (self.skimmed.iter_mut()).find(|it| holds(&it.allocation.0, range.start)) {
            Some(it) => it.range = it.range.start.min(range.start)..it.range.end.max(range.end),
            None => {
                let allocation = port.allocation_near(range.start);
                (self.skimmed).extend(allocation.map(|allocation| Skimmed { allocation, range }));
            }
        }
    }

    /// Whether a write, once noted, may be to bytes that such reads had.
    #[inline]
    pub fn has_lost(&self, write: Access) -> bool {
        (self.lost.iter())
            .any(|it| it.start < write.address + write.width && write.address < it.end)
    }

    /// Notes a write. If it was not expected, later reads of its allocation leave a history.
    #[inline]
    pub fn write(&mut self, address: u64, port: &Port) {
        if !self.may_write(address)
            && let Some(all) = &mut self.written
        {
            all.extend(port.allocation_near(address).map(|(extent, _)| extent));
            let read = (self.skimmed).extract_if(.., |it| holds(&it.allocation.0, address));
            self.lost.extend(read.map(|it| it.range));
        }
    }

    /// The same before any read.
    pub fn for_trial(&self) -> Self {
        Self {
            written: self.written.clone(),
            lost: self.lost.clone(),
            ..Self::default()
        }
    }

    /// Takes in a trial's reads. It fails if other work has written or freed their memory since, or this
    /// launch has made a write that was not expected.
    pub fn join(&mut self, trial: &Self, port: &Port) -> bool {
        let is_current = |it: &Skimmed| port.allocation_near(it.range.start) == Some(it.allocation);
        if self.written != trial.written || !trial.skimmed.iter().all(is_current) {
            return false;
        }
        (trial.skimmed.iter()).for_each(|it| self.skim(it.range.clone(), port));
        true
    }
}

/// A panic is reported through pointers that are found in memory of the host's own. Those would make every
/// allocation count, so only what else its functions may write does.
fn targets(program: &Program, kernel: &Kernel) -> Vec<Vec<Root>> {
    let ordinary = program.reachable(kernel.routine, |callee| {
        !program.routines[callee].is_reporter || returns(program, callee)
    });
    let mut all = Vec::new();
    for routine in program.reachable(kernel.routine, |_| true) {
        let is_ordinary = ordinary.contains(&routine);
        for roots in &program.routines[routine].targets {
            let known = |&root| match root {
                Root::Unknown if !is_ordinary => Root::Private,
                root => root,
            };
            let roots = Vec::from_iter(roots.iter().map(known));
            all.extend((is_ordinary || !roots.is_empty()).then_some(roots));
        }
    }
    all
}

fn returns(program: &Program, routine: usize) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![program.routines[routine].entry]);
    while let Some(pc) = pending.pop() {
        if matches!(program.code[pc as usize].op, Op::Return) {
            return true;
        }
        if seen.insert(pc) {
            pending.extend(program.successors(pc));
        }
    }
    false
}

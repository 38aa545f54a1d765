//! Which allocations a launch may write. No read of any other can be in a race, so those leave no history.
//!
//! The code says which those are: every address that it writes to is made from a parameter or a variable,
//! or else all allocations count. Each write is held to that, so a wrong answer cannot hide a race.

use std::collections::HashSet;

use super::access::read_word;
use crate::Extent;
use crate::memory::Port;
use crate::program::{Kernel, Op, Program, Root};

/// A parameter of this size or more may be the distance from one allocation to another.
const FAR: u64 = 1 << 32;

#[derive(Clone, Default)]
pub struct Footprint {
    /// `None` for all.
    written: Option<Vec<Extent>>,
    /// The allocations that have had a read which left no history, and their versions then.
    skimmed: Vec<(Extent, u64)>,
}

fn holds(allocation: &Extent, address: u64) -> bool {
    address.wrapping_sub(allocation.address) < allocation.bytes
}

impl Footprint {
    pub fn new(program: &Program, kernel: &Kernel, params: &[u8], port: &Port) -> Self {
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
            skimmed: Vec::new(),
        }
    }

    #[inline]
    pub fn may_write(&self, address: u64) -> bool {
        (self.written.as_ref()).is_none_or(|all| all.iter().any(|it| holds(it, address)))
    }

    /// Notes a read of an allocation that the launch is not expected to write.
    #[inline]
    pub fn skim(&mut self, address: u64, port: &Port) {
        if !self.has_skimmed(address) {
            self.skimmed.extend(port.allocation_near(address));
        }
    }

    #[inline]
    pub fn has_skimmed(&self, address: u64) -> bool {
        self.skimmed.iter().any(|(it, _)| holds(it, address))
    }

    /// Notes a write. If it was not expected, later reads of its allocation leave a history.
    #[inline]
    pub fn write(&mut self, address: u64, port: &Port) {
        if !self.may_write(address)
            && let Some(all) = &mut self.written
        {
            all.extend(port.allocation_near(address).map(|(extent, _)| extent));
        }
    }

    /// The same before any read.
    pub fn for_trial(&self) -> Self {
        Self {
            written: self.written.clone(),
            skimmed: Vec::new(),
        }
    }

    /// Takes in a trial's reads. It fails if other work has written or freed their memory since, or this
    /// launch has made a write that was not expected.
    pub fn join(&mut self, trial: &Self, port: &Port) -> bool {
        let is_current = |read: &(Extent, u64)| port.allocation_near(read.0.address) == Some(*read);
        if self.written != trial.written || !trial.skimmed.iter().all(is_current) {
            return false;
        }
        (trial.skimmed.iter()).for_each(|(extent, _)| self.skim(extent.address, port));
        true
    }
}

/// A function that never returns reports a panic, through pointers that it finds in memory of the host's
/// own. Those would make every allocation count, so only what else it may write does.
fn targets(program: &Program, kernel: &Kernel) -> Vec<Vec<Root>> {
    let ordinary = program.reachable(kernel.routine, |callee| returns(program, callee));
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

//! Races among volatile accesses.
//!
//! CUDA C++ uses `volatile` both for flags, which are meant to be read while they change, and for data,
//! which is not. A *flag* is memory that some thread [polls](super::polls), or reads with a real atomic.
//! That may come to light after two accesses have clashed, so a clash is judged only at the end.

use std::collections::HashSet;

use super::order::Order;
use super::shadow::{Class, Shadow, Visit};
use super::stamp::Stamp;
use crate::machine::ThreadFault;

#[derive(Default)]
pub struct Volatiles {
    /// Has only volatile accesses. Their races with weak ones are found as an atomic's are.
    shadow: Shadow,
    /// The bytes of flags.
    flags: HashSet<u64>,
    /// The first clash at each address, oldest first.
    clashes: Vec<(u64, Box<ThreadFault>)>,
    has_clashed: HashSet<u64>,
}

/// Why a volatile access is suspect.
pub enum Clash {
    With(Class, Stamp),
    /// Accesses that it might race with are forgotten.
    Unknown,
}

impl Volatiles {
    pub fn crowd_bytes(&self) -> usize {
        self.shadow.crowd_bytes()
    }

    pub fn mark_flag(&mut self, address: u64, width: u64) {
        if !(self.flags.contains(&address) && self.flags.contains(&(address + width - 1))) {
            self.flags.extend(address..address + width);
        }
    }

    /// Records a volatile load or store. A store of the value that is there already clashes only
    /// with loads, so many threads may raise one signal.
    pub fn visit(&mut self, address: u64, visit: Visit, order: &Order) -> Option<Clash> {
        if self.flags.contains(&address) || self.has_clashed.contains(&address) {
            return None;
        }
        let visit = Visit {
            class: match visit.class.writes() {
                true => Class::AtomicWrite,
                false => Class::Read,
            },
            observes: false,
            is_exclusive: !visit.is_silent,
            ..visit
        };
        match self.shadow.visit(address, visit, order) {
            Ok(past) => past.has_gap.then_some(Clash::Unknown),
            Err((class, earlier)) => Some(Clash::With(class, earlier)),
        }
    }

    /// Lets the whole warp read the store that was just recorded here.
    pub fn make_joint(&mut self, address: u64, width: u64) {
        self.shadow.make_joint(Class::AtomicWrite, address, width);
    }

    pub(in crate::machine) fn suspect(&mut self, address: u64, fault: Box<ThreadFault>) {
        self.has_clashed.insert(address);
        self.clashes.push((address, fault));
    }

    /// The first clash that is not at a flag.
    pub(in crate::machine) fn verdict(&mut self) -> Option<Box<ThreadFault>> {
        let mut clashes = self.clashes.drain(..);
        let (_, fault) = clashes.find(|(address, _)| !self.flags.contains(address))?;
        Some(fault)
    }
}

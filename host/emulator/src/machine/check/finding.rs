//! Turns what a shadow says of an access into a fault.

use super::shadow::Class;
use super::stamp::Stamp;
use super::trace::Traces;
use super::volatile::Clash;
use crate::machine::{LaneFault, ThreadFault, Witness};
use crate::{Access, FaultKind, Race};

/// An access that is being checked.
pub struct Suspect<'a> {
    pub access: Access,
    pub class: Class,
    pub stamp: Stamp,
    pub traces: &'a Traces,
}

impl Suspect<'_> {
    /// A race that ends the launch at once.
    pub(in crate::machine) fn race(&self, lane: usize, rival: (Class, Stamp)) -> Box<LaneFault> {
        (self.race_kind(rival.0, false)).beside(lane, self.witness(rival.1))
    }

    pub(in crate::machine) fn unfenced(&self, lane: usize, earlier: Stamp) -> Box<LaneFault> {
        FaultKind::MissingProxyFence(self.access).beside(lane, self.witness(earlier))
    }

    pub(in crate::machine) fn unchecked(&self) -> ThreadFault {
        self.deferred(FaultKind::NotFullyChecked(self.access), None)
    }

    pub(in crate::machine) fn clash(&self, clash: Clash) -> ThreadFault {
        match clash {
            Clash::With(class, rival) => self.deferred(self.race_kind(class, true), Some(rival)),
            Clash::Unknown => self.unchecked(),
        }
    }

    fn race_kind(&self, other: Class, is_volatile_data: bool) -> FaultKind {
        FaultKind::DataRace(Race {
            access: self.access,
            is_atomic: self.class.is_atomic(),
            other_writes: other.writes(),
            other_is_atomic: other.is_atomic() || is_volatile_data,
            is_volatile_data,
        })
    }

    /// A fault that can be reported once its block is gone.
    fn deferred(&self, kind: FaultKind, other: Option<Stamp>) -> ThreadFault {
        ThreadFault {
            kind,
            at: self.witness(self.stamp),
            other: other.map(|other| self.witness(other)),
        }
    }

    fn witness(&self, stamp: Stamp) -> Witness {
        Witness {
            block: Some(stamp.id().block.into()),
            ..self.traces.witness(stamp.id().thread, stamp.trace)
        }
    }
}

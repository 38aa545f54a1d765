//! What a kernel's code can never do, so that its shadow need not be ready for it.

use crate::Space;
use crate::program::{Address, CollectiveKind, Op, Ordering, Program, Scope};
use crate::unit::Action;

#[derive(Clone, Copy)]
pub struct Survey {
    /// Only whole warps and whole blocks meet, and nothing is released.
    pub is_nested: bool,
    /// An atomic of block scope may touch global memory.
    pub has_narrow_atomics: bool,
    pub has_volatiles: bool,
}

impl Survey {
    /// Looks at a kernel's routine, and at all that it may call.
    pub fn of(program: &Program, kernel: usize) -> Self {
        let mut survey = Self {
            is_nested: true,
            has_narrow_atomics: false,
            has_volatiles: false,
        };
        let routines = program.reachable(kernel, |_| true).into_iter();
        for pc in routines.flat_map(|routine| program.code_of(routine)) {
            survey.note(program, &program.code[pc as usize].op);
        }
        survey
    }

    fn note(&mut self, program: &Program, op: &Op) {
        match op {
            Op::Load {
                address,
                ordering: Some(ordering),
                ..
            }
            | Op::Store {
                address,
                ordering: Some(ordering),
                ..
            } => self.note_atomic(address, ordering),
            Op::Atomic(atomic) => self.note_atomic(&atomic.address, &atomic.ordering),
            Op::Fence(ordering) => self.is_nested &= !ordering.releases,
            Op::Unit(unit) => {
                use Action::{ClusterArrive, Mbarrier, ProxyFence};
                self.is_nested &= !matches!(
                    unit.action,
                    ClusterArrive { .. } | Mbarrier(_) | ProxyFence(_)
                );
            }
            Op::Barrier(barrier) => self.is_nested &= barrier.threads.is_none(),
            Op::Collective(collective) if collective.kind == CollectiveKind::Sync => {
                let mask = program.constant(collective.members);
                self.is_nested &= mask.is_some_and(|mask| mask as u32 == u32::MAX);
            }
            _ => {}
        }
    }

    fn note_atomic(&mut self, address: &Address, ordering: &Ordering) {
        self.is_nested &= !ordering.releases;
        self.has_volatiles |= ordering.is_volatile;
        self.has_narrow_atomics |=
            ordering.scope != Scope::Device && address.space != Some(Space::Shared);
    }
}

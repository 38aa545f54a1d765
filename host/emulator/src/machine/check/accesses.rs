//! Checks each load, store and atomic against the accesses before it, and notes what it orders.

use super::finding::Suspect;
use super::shadow::{Class, Visit};
use super::stamp::Stamp;
use super::survey::Survey;
use super::trace::{Actor, Moment};
use crate::alu::lanes;
use crate::machine::path::Path;
use crate::machine::shared::owner;
use crate::machine::step::Machine;
use crate::machine::{Context, Stepped};
use crate::memory::{resolve, window};
use crate::program::{Op, Ordering, Scope};
use crate::values::Values;
use crate::{Access, AccessKind, Extent, Space};

impl Context<'_, '_> {
    /// What all the lanes of an access have in common. Each has its own stamp.
    #[inline]
    pub(super) fn visit(
        &mut self,
        kind: AccessKind,
        width: u64,
        ordering: Option<Ordering>,
        returns: bool,
    ) -> Visit {
        let survey = || Survey::of(self.program, self.kernel.routine);
        Visit {
            stamp: Stamp::default(),
            class: match (kind, ordering) {
                (AccessKind::Read, None) => Class::Read,
                (AccessKind::Read, _) => Class::AtomicRead,
                (_, None) => Class::Write,
                _ => Class::AtomicWrite,
            },
            observes: returns && ordering.is_some(),
            replaces: kind == AccessKind::Write,
            width,
            is_silent: false,
            may_repeat: false,
            is_exclusive: false,
            most_entries: self.race_history,
            survey: *self.checks.survey.get_or_insert_with(survey),
        }
    }
}

impl Machine<'_, '_, '_> {
    /// With the scope that stands for a cluster's in this launch.
    fn scoped(&self, mut ordering: Ordering) -> Ordering {
        if ordering.scope == Scope::Cluster {
            ordering.scope = if self.common.shared.len() > 1 {
                Scope::Device
            } else {
                Scope::Block
            };
        }
        ordering
    }

    /// Follows the accesses that the `active` lanes have just made. `returns` is whether they
    /// read a value into a register.
    pub(in crate::machine) fn check_accesses(
        &mut self,
        path: &Path,
        active: u32,
        (kind, width): (AccessKind, usize),
        ordering: Option<Ordering>,
        returns: bool,
    ) -> Stepped<()> {
        let ordering = ordering.map(|ordering| self.scoped(ordering));
        let Some(block) = self.checks.as_deref_mut() else {
            return Ok(());
        };
        let (program, width) = (self.context.program, width as u64);
        let mut visit = self.context.visit(kind, width, ordering, returns);
        let launch = &mut *self.context.checks;
        let is_volatile = ordering.is_some_and(|ordering| ordering.is_volatile);
        let has_own_stamps = block.has_own_stamps();
        let (mut trace, mut reads_flag) = (None, None);
        for lane in lanes(active) {
            let (space, address) = resolve(self.context.addresses[lane]);
            let (rank, address) = match space {
                Space::Global => (self.rank, address),
                Space::Shared => owner(address, self.rank, self.common.shared.len()),
                _ => continue,
            };
            let (generic, access) = (
                address + window(space),
                Access {
                    kind,
                    space,
                    address,
                    width,
                },
            );
            let trace = *trace.get_or_insert_with(|| launch.traces.id(path));
            let thread = self.warp.thread(lane);
            let overtaken = match &self.common.shared[rank].checks {
                Some(shared) if space == Space::Shared => (!shared.flights.is_empty())
                    .then(|| {
                        block.overtaken((shared, &self.common.timelines), thread, access, false)
                    })
                    .flatten(),
                _ => {
                    (launch.views.check(access)).map_err(|fault| fault.in_lane(lane))?;
                    launch.overtaken(self.common, access)
                }
            };
            if let Some((kind, other)) = overtaken {
                return Err(kind.beside(lane, launch.traces.witness_of(other)));
            }
            let order = &mut block.order;
            let history = match &mut self.common.shared[rank].checks {
                Some(shared) if space == Space::Shared => {
                    if kind == AccessKind::Write {
                        shared.unwritten[address as usize..][..width as usize].fill(0);
                    }
                    if rank != self.rank {
                        let (actor, time) = (
                            Actor {
                                id: order.id(thread),
                                trace,
                            },
                            order.now,
                        );
                        shared
                            .visitors
                            .insert(actor.id, (Moment { actor, time }, access));
                    }
                    &mut shared.history
                }
                _ => &mut launch.global,
            };
            if let Some(ordering) = ordering.filter(|_| returns) {
                order.read(&history.flags, generic, thread, ordering);
            }
            // Only one cluster can reach shared memory, and every scope is taken to be wide enough there.
            let scope = ordering
                .filter(|_| space == Space::Global)
                .map(|it| it.scope);
            visit.is_silent = visit.replaces && self.context.silent >> lane & 1 == 1;
            visit.may_repeat = visit.class == Class::Write && space == Space::Shared;
            visit.stamp = Stamp::new(order.id(thread), order.now, scope, trace);
            let outcome = history.shadow.visit(address, visit, order);
            // Cooperative groups have every lane store the warp's result.
            let repeats = |other: usize| {
                let Op::Store { ty, from, .. } = &program.code[path.pc as usize].op else {
                    return false;
                };
                let mut rows = from
                    .iter()
                    .map(|&source| self.warp.storage.row(program, path.frame, source));
                self.context.addresses[other] == self.context.addresses[lane]
                    && rows.all(|row| (row[other] ^ row[lane]) & ty.mask() == 0)
            };
            let is_repeat = |earlier: Stamp| {
                let mut lower = lanes(active).take_while(|&other| other < lane);
                lower.any(|other| {
                    earlier.id() == order.id(self.warp.thread(other)) && repeats(other)
                })
            };
            let suspect = Suspect::new(access, visit.class, visit.stamp, &launch.traces);
            match outcome {
                Err((_, earlier)) if ordering.is_none() && is_repeat(earlier) => {
                    history.shadow.make_joint(Class::Write, address, width);
                }
                Ok(_)
                    if !has_own_stamps
                        || kind != AccessKind::Read && launch.footprint.has_lost(access) =>
                {
                    launch.doubt.get_or_insert_with(|| suspect.unchecked());
                }
                _ => suspect.judge(lane, outcome, &mut launch.doubt)?,
            }
            if visit.survey.has_volatiles && ordering.is_some() {
                let volatiles = &mut history.volatiles;
                let is_poll = || returns && (!is_volatile || launch.polls.contains(program, path));
                if *reads_flag.get_or_insert_with(is_poll) {
                    volatiles.mark_flag(address, width);
                } else if is_volatile
                    && lanes(active).take_while(|&other| other < lane).any(repeats)
                {
                    volatiles.make_joint(address, width);
                } else if is_volatile && let Some(clash) = volatiles.visit(address, visit, order) {
                    volatiles.suspect(address, suspect.clash(clash));
                }
            }
            if kind == AccessKind::Read {
                continue;
            }
            if visit.replaces && outcome.is_ok_and(|past| past.was_atomic) {
                history.flags.overwrite(generic..generic + width);
            }
            if let Some(ordering) = ordering {
                order.write(&mut history.flags, generic, thread, ordering);
            }
            block.last_writes[thread as usize] = Some(trace);
        }
        Ok(())
    }

    /// A lane's `free` counts as a write to all of the block of the heap.
    pub(in crate::machine) fn check_free(
        &mut self,
        path: &Path,
        lane: usize,
        freed: Extent,
    ) -> Stepped<()> {
        let Some(block) = self.checks.as_deref() else {
            return Ok(());
        };
        let mut visit = self.context.visit(AccessKind::Write, 1, None, false);
        let (launch, order) = (&mut *self.context.checks, &block.order);
        let id = order.id(self.warp.thread(lane));
        visit.stamp = Stamp::new(id, order.now, None, launch.traces.id(path));
        let access = Access {
            kind: AccessKind::Write,
            space: Space::Global,
            address: freed.address,
            width: freed.bytes,
        };
        let suspect = Suspect::new(access, visit.class, visit.stamp, &launch.traces);
        let outcome = launch.global.shadow.retire(freed, visit, order);
        suspect.judge(lane, outcome, &mut launch.doubt)
    }

    pub(in crate::machine) fn fence(&mut self, active: u32, ordering: Ordering) {
        let ordering = self.scoped(ordering);
        if let Some(block) = &mut self.checks {
            lanes(active).for_each(|lane| block.order.fence(self.warp.thread(lane), ordering));
        }
    }
}

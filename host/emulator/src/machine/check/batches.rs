//! Checks a warp's weak accesses together, with the same outcome as one lane at a time.

use super::finding::Suspect;
use super::order::Order;
use super::shadow::{Class, Visit};
use super::stamp::Stamp;
use super::trace::{Actor, Traces};
use super::{History, LaunchChecks};
use crate::alu::lanes;
use crate::machine::batch::Batch;
use crate::machine::path::Path;
use crate::machine::step::Machine;
use crate::machine::{Stepped, ThreadFault};
use crate::memory::window;
use crate::program::Source;
use crate::{Access, AccessKind, Space};

/// A batch, and who makes it.
pub struct Visitors<'a, R> {
    pub batch: &'a Batch,
    /// Its stamp is lane 0's.
    pub visit: Visit,
    pub order: &'a Order,
    /// The lanes that store what was there already.
    pub silent: u32,
    /// Whether two lanes store the same to the same place.
    pub repeats: R,
}

impl<R: Fn([usize; 2]) -> bool> Visitors<'_, R> {
    pub fn check_global(&self, launch: &mut LaunchChecks) -> Stepped<()> {
        let history = &mut launch.global;
        let left = history.shadow.visit_runs(self.batch, self.visit);
        self.check(
            left,
            Space::Global,
            history,
            &launch.traces,
            &mut launch.doubt,
        )
    }

    /// Checks the lanes that are `left`.
    fn check(
        &self,
        mut left: u32,
        space: Space,
        history: &mut History,
        traces: &Traces,
        doubt: &mut Option<Box<ThreadFault>>,
    ) -> Stepped<()> {
        let Self { batch, order, .. } = *self;
        loop {
            left = (history.shadow).visit_simply(batch, left, self.visit, order);
            let Some(lane) = lanes(left).next() else {
                return Ok(());
            };
            left &= left - 1;
            let access = Access {
                space,
                address: batch.address(lane),
                width: batch.width,
                ..batch.whole
            };
            let visit = Visit {
                stamp: self.visit.stamp.of_lane(lane),
                is_silent: self.silent >> lane & 1 == 1,
                ..self.visit
            };
            let outcome = history.shadow.visit(access.address, visit, order);
            let is_repeat = |earlier: Stamp| {
                let is_earlier = |other| earlier.id() == self.visit.stamp.of_lane(other).id();
                let mut lower = lanes(batch.lanes).take_while(|&other| other < lane);
                visit.replaces
                    && lower.any(|other| is_earlier(other) && (self.repeats)([other, lane]))
            };
            match outcome {
                Err((_, earlier)) if is_repeat(earlier) => {
                    (history.shadow).make_joint(Class::Write, access.address, access.width);
                }
                _ => Suspect::new(access, visit.class, visit.stamp, traces)
                    .judge(lane, outcome, doubt)?,
            }
            if visit.replaces && outcome.is_ok_and(|past| past.was_atomic) {
                let generic = access.address + window(space);
                history.flags.overwrite(generic..generic + access.width);
            }
        }
    }
}

impl Machine<'_, '_, '_> {
    /// Follows the accesses that a warp has just made. A store has its values in `from`.
    pub(in crate::machine) fn check_batch(
        &mut self,
        path: &Path,
        batch: &Batch,
        from: &[Source],
        silent: u32,
    ) -> Stepped<()> {
        let Some(block) = self.checks.as_deref_mut() else {
            return Ok(());
        };
        let (Access { kind, space, .. }, program) = (batch.whole, self.context.program);
        let trace = self.context.checks.traces.id(path);
        if kind == AccessKind::Write {
            let own = &mut block.last_writes[self.warp.first_thread as usize..];
            match batch.lanes {
                u32::MAX => own[..32].fill(Some(trace)),
                some => lanes(some).for_each(|lane| own[lane] = Some(trace)),
            }
        }
        if space != Space::Shared && self.context.journal.is_some() {
            return Ok(());
        }
        let (order, storage) = (&block.order, &self.warp.storage);
        let id = order.id(self.warp.first_thread);
        let mut visit = (self.context).batch_visit(batch, Actor { id, trace }, order);
        let launch = &mut *self.context.checks;
        visit.may_repeat = visit.replaces && space == Space::Shared;
        let values = from.iter().map(|&it| storage.row(program, path.frame, it));
        let visitors = Visitors {
            batch,
            visit,
            order,
            silent,
            repeats: |pair| batch.repeats(values.clone(), pair),
        };
        match &mut self.common.shared[self.rank].checks {
            Some(shared) if space == Space::Shared => {
                let (history, doubt) = (&mut shared.history, &mut launch.doubt);
                visitors.check(batch.lanes, space, history, &launch.traces, doubt)
            }
            _ => visitors.check_global(launch),
        }
    }
}

impl crate::machine::Context<'_, '_> {
    /// The visit of lane 0, which is `first`.
    pub(in crate::machine) fn batch_visit(
        &mut self,
        batch: &Batch,
        first: Actor,
        order: &Order,
    ) -> Visit {
        Visit {
            stamp: Stamp::new(first.id, order.now, None, first.trace),
            ..self.visit(batch.whole.kind, batch.width, None, false)
        }
    }
}

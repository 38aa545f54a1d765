//! Asynchronous work that is committed in groups, and the waits for it.

use std::collections::VecDeque;

use super::Stepped;
use super::check::Timeline;
use super::path::Path;
use super::step::Machine;
use crate::alu::{WARP, lanes};
use crate::unit::Queue;

/// Older groups are merged, which only a wait that spares as many could tell.
const MOST_GROUPS: usize = 1024;

/// One thread's work of one kind. Each operation is a level, from 1.
#[derive(Default)]
pub struct Groups {
    pub issued: u64,
    /// The last level of each group, oldest first.
    ends: VecDeque<u64>,
}

/// Those of a warp's lanes. Its first lane's products stand for all.
#[derive(Default)]
pub struct WarpGroups(Option<Box<[[Groups; WARP]; 3]>>);

impl WarpGroups {
    pub fn of(&mut self, queue: Queue, lane: usize) -> &mut Groups {
        let lane = if queue == Queue::Products { 0 } else { lane };
        &mut self.0.get_or_insert_default()[queue as usize][lane]
    }
}

impl Groups {
    /// The level of a new operation.
    pub fn issue(&mut self) -> u64 {
        self.issued += 1;
        self.issued
    }
}

impl Machine<'_, '_, '_> {
    pub(super) fn commit(&mut self, active: u32, queue: Queue) {
        for lane in lanes(if queue == Queue::Products { 1 } else { active }) {
            let groups = self.warp.groups.of(queue, lane);
            groups.ends.push_back(groups.issued);
            if groups.ends.len() > MOST_GROUPS {
                groups.ends.pop_front();
            }
        }
    }

    /// Ends the work of all groups but the latest `spared`.
    pub(super) fn wait_for_groups(
        &mut self,
        path: &Path,
        active: u32,
        (queue, spared): (Queue, usize),
        is_for_reads: bool,
    ) -> Stepped<()> {
        let mut levels = [0; WARP];
        for lane in lanes(active) {
            let ends = &self.warp.groups.of(queue, lane).ends;
            levels[lane] = ends.iter().rev().nth(spared).copied().unwrap_or(0);
        }
        match queue {
            Queue::Products => self.finish_products(levels[0]),
            _ => {
                let warp = (self.rank, self.warp.index());
                (self.common.land_groups(self.context, queue, warp, &levels))
                    .map_err(|fault| fault.in_lane(path.first_lane()))?;
            }
        }
        for lane in lanes(if self.checks.is_some() { active } else { 0 }) {
            let waiter = self.moment(path, lane);
            let timeline =
                self.common
                    .timelines
                    .id(Timeline::of(queue, self.rank, waiter.actor.thread()));
            self.common
                .timelines
                .observe(timeline, levels[lane], waiter);
            if queue == Queue::BulkCopies && !is_for_reads {
                self.check_stored(lane, levels[lane])?;
            }
        }
        Ok(())
    }
}

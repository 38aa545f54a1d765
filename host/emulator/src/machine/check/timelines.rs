//! Which threads know that asynchronous work is over.
//!
//! A *timeline* is a count that only grows, such as an mbarrier's phases, and each piece of work ends at a *level* of
//! one. The work comes before an access if some wait that saw that level does.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::clock::{ThreadId, Time};
use super::trace::Moment;
use crate::alu::WARP;
use crate::machine::stall::WARPGROUP;
use crate::unit::Queue;

/// Of a thread's older waits, the earliest stands for all.
const MOST_WAITS: usize = 256;

/// Each has its block's rank.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Timeline {
    /// The work of a thread, or the products of the warpgroup that starts with it.
    Groups(Queue, usize, u32),
    Mbarrier(usize, u32),
}

impl Timeline {
    pub fn of(queue: Queue, rank: usize, thread: u32) -> Self {
        let threads = if queue == Queue::Products {
            (WARPGROUP * WARP) as u32
        } else {
            1
        };
        Self::Groups(queue, rank, thread / threads * threads)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TimelineId(u32);

/// A level of a timeline.
pub type End = (TimelineId, u64);

#[derive(Default)]
pub struct Timelines {
    ids: HashMap<Timeline, TimelineId>,
    all: Vec<Waits>,
}

#[derive(Default)]
struct Waits {
    /// For each thread, the levels that it has seen, and when it first did.
    seen: BTreeMap<ThreadId, VecDeque<(u64, Time)>>,
    /// Levels that are sure to be reached before the end of an mbarrier's phase.
    relays: VecDeque<(u64, End)>,
}

/// Adds an entry for a level that is no lower than the last.
fn record<T: Copy>(entries: &mut VecDeque<(u64, T)>, level: u64, value: T) {
    entries.push_back((level, value));
    if entries.len() > MOST_WAITS
        && let Some((_, earliest)) = entries.pop_front()
    {
        entries[0].1 = earliest;
    }
}

/// The entries for this level and those above.
fn from<T: Copy>(entries: &VecDeque<(u64, T)>, level: u64) -> impl Iterator<Item = T> {
    (entries.range(entries.partition_point(|entry| entry.0 < level)..)).map(|entry| entry.1)
}

impl Timelines {
    pub fn id(&mut self, timeline: Timeline) -> TimelineId {
        *self.ids.entry(timeline).or_insert_with(|| {
            self.all.push(Waits::default());
            TimelineId(self.all.len() as u32 - 1)
        })
    }

    /// Notes a wait that sees this level, and returns whether its thread had not yet.
    pub fn observe(&mut self, timeline: TimelineId, level: u64, waiter: Moment) -> bool {
        let seen = &mut self.all[timeline.0 as usize].seen;
        let waits = seen.entry(waiter.actor.id).or_default();
        let is_news = waits.back().is_none_or(|last| last.0 < level);
        if is_news {
            record(waits, level, waiter.time);
        }
        is_news
    }

    pub fn relay(&mut self, (timeline, level): End, to: End) {
        record(&mut self.all[timeline.0 as usize].relays, level, to);
    }

    /// Whether a wait that saw this level passes the test. The thread that asks is the likeliest to have one.
    pub fn is_seen(
        &self,
        (timeline, level): End,
        asker: ThreadId,
        is_known: &impl Fn(ThreadId, Time) -> bool,
    ) -> bool {
        let Waits { seen, relays } = &self.all[timeline.0 as usize];
        let mut waiters = seen.get_key_value(&asker).into_iter().chain(seen);
        waiters.any(|(&id, waits)| {
            from(waits, level)
                .next()
                .is_some_and(|time| is_known(id, time))
        }) || from(relays, level).any(|end| self.is_seen(end, asker, is_known))
    }
}

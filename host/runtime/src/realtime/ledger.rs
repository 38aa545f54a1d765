//! Which of a schedule's frames are in flight or were dropped, and how long each took.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::{Report, Schedule};

/// Frame numbers here are the schedule's, and times run from when the first frame was due.
pub struct Ledger {
    pub schedule: Schedule,
    /// `report.frames` is also the number of the first frame that has no outcome yet.
    pub report: Report,
    /// The next frame to submit.
    pub unsent: u64,
    /// The frames in flight, oldest first.
    flying: VecDeque<u64>,
    /// Frames that were never submitted, since a result last came.
    dropped: Vec<Range<u64>>,
}

impl Ledger {
    /// While at most `depth` frames are in flight, the ledger allocates nothing more.
    pub fn new(schedule: Schedule, depth: usize) -> Self {
        Self {
            schedule,
            report: Report::default(),
            unsent: 0,
            flying: VecDeque::with_capacity(depth),
            dropped: Vec::with_capacity(depth + 1),
        }
    }

    /// When the next frame to submit is due. Past the end of the schedule, that is never.
    pub fn due(&self) -> Duration {
        match self.unsent < self.schedule.frames {
            true => self.schedule.due(self.unsent),
            false => Duration::MAX,
        }
    }

    /// Records that the next frame has been submitted.
    pub fn send(&mut self) {
        self.flying.push_back(self.unsent);
        self.unsent += 1;
    }

    /// Records that the oldest frame's result came at this time, and returns its number. The frames
    /// that were dropped meanwhile get their latencies from the same time: they could have had no
    /// earlier result, and leaving them out would hide the worst of a stall.
    pub fn land(&mut self, time: Duration) -> Option<u64> {
        let oldest = self.flying.pop_front();
        for number in self.dropped.drain(..).flatten().chain(oldest) {
            (self.report.latencies).record(time.saturating_sub(self.schedule.due(number)));
        }
        oldest
    }

    /// Counts the outcome of the next frame.
    pub fn count(&mut self, is_late: bool) {
        self.report.frames += 1;
        self.report.misses += u64::from(is_late);
    }

    /// Counts the next frame as late. If it is in flight, this returns how many are ahead of it.
    pub fn give_up(&mut self) -> Option<usize> {
        let number = self.report.frames;
        self.count(true);
        if let Ok(place) = self.flying.binary_search(&number) {
            return Some(place);
        }
        match self.dropped.last_mut() {
            Some(last) if last.end == number => last.end += 1,
            _ => self.dropped.push(number..number + 1),
        }
        self.unsent += 1;
        self.report.dropped += 1;
        None
    }

    /// Forgets the frames in flight that have no outcome yet.
    pub fn close(&mut self) {
        self.flying.retain(|&number| number < self.report.frames);
    }
}

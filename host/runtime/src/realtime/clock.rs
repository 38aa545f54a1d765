//! A clock for paced loops that tests drive.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::lock;

/// Simulated time for [`FrameLoop::pace_with`](super::FrameLoop::pace_with), so that a test decides
/// which frames are late, and gets the same report on any machine. Clones refer to the same clock.
///
/// The frames really run, but take no time unless the clock is told of a [stall](Self::stall). Where
/// the loop would wait for a frame to fall due or for a deadline, the clock jumps there.
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<Mutex<Times>>);

#[derive(Debug, Default)]
struct Times {
    now: Duration,
    stall_end: Duration,
}

impl ManualClock {
    /// A clock at time zero, when a schedule's first frame is due.
    pub fn new() -> Self {
        Self::default()
    }

    /// The time since the first frame was due.
    pub fn now(&self) -> Duration {
        lock(&self.0).now
    }

    /// Lets time pass, as slow work on the host would.
    pub fn advance(&self, time: Duration) {
        let times = &mut *lock(&self.0);
        times.now = times.now.saturating_add(time);
    }

    /// Has no frame's result arrive for this long from now, as if the device were busy. It replaces
    /// any earlier stall, so a time of zero ends one.
    pub fn stall(&self, time: Duration) {
        let times = &mut *lock(&self.0);
        times.stall_end = times.now.saturating_add(time);
    }

    pub(super) fn is_stalled(&self) -> bool {
        let times = lock(&self.0);
        times.now < times.stall_end
    }

    /// Jumps to `time`, or to the end of a stall if that is sooner and a result is awaited.
    pub(super) fn skip_to(&self, time: Duration, awaits_result: bool) {
        let times = &mut *lock(&self.0);
        let time = match awaits_result {
            true => time.min(times.stall_end),
            false => time,
        };
        times.now = times.now.max(time);
    }
}

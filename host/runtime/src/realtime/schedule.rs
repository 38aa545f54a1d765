//! When frames are due.

use std::time::Duration;

use super::FrameError;

/// A fixed rate of frames, and the time that each may take.
///
/// Frame `n` is due `n` periods after the first, however long those before it took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Schedule {
    /// The period is `span / per_span`, which is kept as a fraction so that no rounding adds up.
    span: Duration,
    per_span: u32,
    deadline: Option<Duration>,
    pub(super) frames: u64,
}

impl Schedule {
    /// A frame in each period, without end.
    pub fn every(period: Duration) -> Self {
        Self {
            span: period,
            per_span: 1,
            deadline: None,
            frames: u64::MAX,
        }
    }

    /// This many frames in each second, without end.
    pub fn hz(rate: u32) -> Self {
        Self {
            per_span: rate,
            ..Self::every(Duration::from_secs(1))
        }
    }

    /// Sets how long after it was due a frame is late, which is otherwise one period. Past that,
    /// several frames are in flight at once, if the loop's [`Layout`](super::Layout) has room.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self {
            deadline: Some(deadline),
            ..self
        }
    }

    /// Ends the schedule after this many frames.
    pub fn frames(self, frames: u64) -> Self {
        Self { frames, ..self }
    }

    pub(super) fn check(self) -> Result<(), FrameError> {
        let what = match () {
            () if self.per_span == 0 => "rate",
            () if self.span.is_zero() => "period",
            () if self.deadline.is_some_and(|deadline| deadline.is_zero()) => "deadline",
            () => return Ok(()),
        };
        Err(FrameError::Schedule { what })
    }

    /// When a frame is due, from the first.
    pub(super) fn due(self, frame: u64) -> Duration {
        let nanoseconds =
            self.span.as_nanos().saturating_mul(frame.into()) / u128::from(self.per_span);
        Duration::from_nanos_u128(nanoseconds.min(Duration::MAX.as_nanos()))
    }

    /// When a frame is late, from when the first was due.
    pub(super) fn late(self, frame: u64) -> Duration {
        (self.due(frame)).saturating_add(self.deadline.unwrap_or(self.due(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_that_is_no_whole_nanosecond_does_not_drift() {
        let year = 365 * 24 * 3600;
        assert_eq!(
            Schedule::hz(30_000).due(30_000 * year),
            Duration::from_secs(year)
        );
    }

    #[test]
    fn the_longest_times_saturate() {
        assert_eq!(Schedule::every(Duration::MAX).late(u64::MAX), Duration::MAX);
    }
}

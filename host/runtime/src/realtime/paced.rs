//! Frames at a fixed rate, each on time or late.

use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::engine::{Lent, zeros};
use super::ledger::Ledger;
use super::{Engine, Frame, FrameLoop, Late, ManualClock, Outcome, Report, Schedule};
use crate::Result;

/// A sleep ends this long before a frame is due, since it may overrun.
const WAKE: Duration = Duration::from_millis(2);

/// A [`FrameLoop`] that keeps a [`Schedule`].
///
/// A frame that is given up keeps its slot until its work has ended. One that finds no free slot
/// before its deadline never reaches the device. If this is dropped, the frames that are in flight
/// stay in the loop.
pub struct Paced<'a, E: Engine> {
    pub(super) frames: &'a mut FrameLoop<E>,
    ledger: Ledger,
    /// When the first frame was due.
    start: Option<Instant>,
    /// If there is one, it gives the schedule its time. The engine keeps to real time.
    clock: Option<ManualClock>,
    spare_input: Vec<E::Input>,
    spare_output: Vec<E::Output>,
}

/// How the wait for a frame ended. `own` is the loop's number for the frame, which is not the
/// schedule's once any has been dropped.
enum Wait {
    Came { own: u64, is_late: bool },
    GivenUp { own: u64 },
    Dropped,
}

impl<E: Engine> FrameLoop<E> {
    /// Runs frames on a schedule, which starts at the first [`next`](Paced::next). No frame may be in
    /// flight.
    pub fn pace(&mut self, schedule: Schedule) -> Result<Paced<'_, E>> {
        schedule.check()?;
        self.check_idle()?;
        let layout = self.layout;
        Ok(Paced {
            frames: self,
            ledger: Ledger::new(schedule, layout.in_flight),
            start: None,
            clock: None,
            spare_input: zeros(layout.input_len)?,
            spare_output: zeros(layout.output_len)?,
        })
    }

    /// As [`pace`](Self::pace), in simulated time.
    pub fn pace_with(&mut self, schedule: Schedule, clock: &ManualClock) -> Result<Paced<'_, E>> {
        let mut paced = self.pace(schedule)?;
        paced.clock = Some(clock.clone());
        Ok(paced)
    }
}

impl<E: Engine> Paced<'_, E> {
    /// Submits each frame as it falls due, and returns what became of the next. That is `None` at the
    /// end of the schedule.
    ///
    /// `write` fills the input of the frame whose number it is given. It is called once for a frame,
    /// in order, and not at all for one that is skipped before it is submitted.
    pub fn next(
        &mut self,
        mut write: impl FnMut(u64, &mut [E::Input]),
        late: Late<'_, E::Input, E::Output>,
    ) -> Result<Option<Outcome<'_, E::Output>>> {
        self.start.get_or_insert_with(Instant::now);
        let (number, schedule) = (self.report().frames, self.ledger.schedule);
        if number == schedule.frames {
            return Ok(None);
        }
        let deadline = schedule.late(number);
        let limit = match late {
            Late::Wait => Duration::MAX,
            Late::Skip => deadline,
            Late::Fallback(_) => self.limit_before_fallback(deadline)?,
        };
        let wait = self.wait(deadline, limit, &mut write)?;

        let (frames, frame) = (&*self.frames, |output| Frame { number, output });
        let result = |own| frames.engine.output(frames.slot(own)).map(frame);
        Ok(Some(match (wait, late) {
            (Wait::Came { own, is_late }, _) if !is_late => Outcome::OnTime(result(own)?),
            (Wait::Came { own, .. }, _) if limit > deadline => Outcome::Late(result(own)?),
            (_, Late::Wait | Late::Skip) => Outcome::Skipped(number),
            (wait, Late::Fallback(fallback)) => {
                let input = match wait {
                    Wait::Came { own, .. } | Wait::GivenUp { own } => {
                        frames.engine.input(frames.slot(own))?
                    }
                    Wait::Dropped => {
                        write(number, &mut self.spare_input);
                        Lent::Host(&self.spare_input)
                    }
                };
                fallback(&input, &mut self.spare_output);
                Outcome::Fallback(frame(Lent::Host(&self.spare_output)))
            }
        }))
    }

    /// The frames so far. A late frame's latency is in it only once the device has caught up.
    pub fn report(&self) -> &Report {
        &self.ledger.report
    }

    /// Waits for the frames that are in flight, and gives the whole report. Those that
    /// [`next`](Self::next) has not yet come to are left out.
    pub fn finish(mut self) -> Result<Report> {
        self.ledger.close();
        if let Some(clock) = self.clock.as_ref().filter(|_| self.frames.in_flight() > 0) {
            clock.skip_to(Duration::MAX, true);
        }
        while self.frames.in_flight() > 0 {
            self.frames.receive()?;
            self.ledger.land(self.time(Instant::now()));
        }
        self.ledger.land(self.time(Instant::now()));
        Ok(self.ledger.report)
    }

    /// When to give the next frame to the fallback: usually at its deadline. But a frame that is
    /// late before it starts gets one more deadline's time from now, if a slot is free. Otherwise a
    /// fallback that is slower than the period would never hand back to the device.
    fn limit_before_fallback(&mut self, deadline: Duration) -> Result<Duration> {
        if self.ledger.unsent > self.report().frames || self.time(Instant::now()) <= deadline {
            return Ok(deadline);
        }
        while self.has_result(Instant::now())? {
            self.ledger.land(self.time(Instant::now()));
            self.frames.retire()?;
        }
        if !self.frames.has_room() {
            return Ok(deadline);
        }
        Ok((self.time(Instant::now())).saturating_add(self.ledger.schedule.late(0)))
    }

    /// Submits frames as they fall due, until the next has its result or `limit` has passed.
    fn wait(
        &mut self,
        deadline: Duration,
        limit: Duration,
        mut write: impl FnMut(u64, &mut [E::Input]),
    ) -> Result<Wait> {
        let mut due = self.ledger.due();
        loop {
            let now = Instant::now();
            let time = self.time(now);
            if self.has_result(now)? {
                let time = self.time(Instant::now());
                if self.ledger.land(time) == Some(self.report().frames) {
                    let is_late = time > deadline;
                    self.ledger.count(is_late);
                    return self.frames.retire().map(|own| Wait::Came { own, is_late });
                }
                self.frames.retire()?;
            } else if time > limit {
                let ahead = self.ledger.give_up();
                let own = ahead.map(|ahead| self.frames.received + ahead as u64);
                return Ok(own.map_or(Wait::Dropped, |own| Wait::GivenUp { own }));
            } else if time >= due && self.frames.has_room() {
                self.frames
                    .submit_with(|input| write(self.ledger.unsent, input))?;
                self.ledger.send();
                due = self.ledger.due();
            } else {
                self.rest(now, due, limit);
            }
        }
    }

    /// The schedule's time, from when the first frame was due. `now` is the real time.
    fn time(&self, now: Instant) -> Duration {
        match &self.clock {
            Some(clock) => clock.now(),
            None => now.duration_since(self.start.unwrap_or(now)),
        }
    }

    /// Whether a frame is in flight, and the oldest has ended.
    fn has_result(&mut self, now: Instant) -> Result<bool> {
        if self.frames.in_flight() == 0 {
            return Ok(false);
        }
        let is_done = self.frames.is_done(now)?;
        match &self.clock {
            None => Ok(is_done),
            Some(clock) if clock.is_stalled() => Ok(false),
            // A frame takes no simulated time.
            Some(_) => self.frames.wait(None),
        }
    }

    /// Waits a little. The next frame is `due` later or has no slot, and the one that is awaited is
    /// given up after `limit`.
    fn rest(&mut self, now: Instant, due: Duration, limit: Duration) {
        let in_flight = self.frames.in_flight();
        if let Some(clock) = &self.clock {
            let past_limit = limit.saturating_add(Duration::from_nanos(1));
            let next = if self.frames.has_room() {
                due.min(past_limit)
            } else {
                past_limit
            };
            return clock.skip_to(next, in_flight > 0);
        }
        if in_flight == 0 {
            let left = due.saturating_sub(self.time(now));
            if left > 2 * WAKE {
                return thread::sleep(left - WAKE);
            }
            self.frames.engine.rest(now);
        }
        self.frames.pause();
    }
}

impl<E: Engine> fmt::Debug for Paced<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Paced")
            .field("schedule", &self.ledger.schedule)
            .field("report", self.report())
            .finish_non_exhaustive()
    }
}

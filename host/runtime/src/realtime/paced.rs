//! Frames at a fixed rate, each on time or late.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::engine::Lent;
use super::resident::zeros;
use super::{Engine, Frame, FrameLoop, Report, Schedule};
use crate::Result;

/// A sleep ends this long before a frame is due, since it may overrun.
const WAKE: Duration = Duration::from_millis(2);

/// What a frame does if its result is not there by its deadline.
pub enum Late<'a, I, O> {
    /// It is waited for. The frames that fall due meanwhile follow it as soon as they can.
    Wait,
    /// It has no result.
    Skip,
    /// This function makes its output from its input, on the host. It finds an earlier frame's output
    /// there.
    ///
    /// If the host has fallen so far behind that a frame is late before it starts, and a slot is free,
    /// the device first gets as long again for it. So a slow fallback hands back to the device.
    #[allow(clippy::type_complexity)]
    Fallback(&'a mut dyn FnMut(&[I], &mut [O])),
}

/// What became of a frame.
#[derive(Debug)]
pub enum Outcome<'a, O> {
    /// The device's result was there by the deadline.
    OnTime(Frame<'a, O>),
    /// The device's result was waited for.
    Late(Frame<'a, O>),
    /// The frame with this number was late, and has no result.
    Skipped(u64),
    /// The frame was late, and the fallback made this result.
    Fallback(Frame<'a, O>),
}

impl<'a, O> Outcome<'a, O> {
    /// The result, wherever it came from.
    pub fn frame(&self) -> Option<&Frame<'a, O>> {
        match self {
            Self::OnTime(frame) | Self::Late(frame) | Self::Fallback(frame) => Some(frame),
            Self::Skipped(_) => None,
        }
    }
}

/// A [`FrameLoop`] that keeps a [`Schedule`].
///
/// A frame that is given up keeps its slot until its work has ended. One that finds no free slot
/// before its deadline never reaches the device. If this is dropped, the frames that are in flight
/// stay in the loop.
pub struct Paced<'a, E: Engine> {
    pub(super) frames: &'a mut FrameLoop<E>,
    schedule: Schedule,
    /// When the first frame was due.
    start: Option<Instant>,
    /// The next frame to submit.
    unsent: u64,
    /// The frames in flight, oldest first.
    flying: VecDeque<u64>,
    /// Frames that were never submitted, since a result last came.
    dropped: Vec<Range<u64>>,
    /// Its count of frames is the number of the next.
    report: Report,
    spare_input: Vec<E::Input>,
    spare_output: Vec<E::Output>,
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
            schedule,
            start: None,
            unsent: 0,
            flying: VecDeque::with_capacity(layout.in_flight),
            dropped: Vec::with_capacity(layout.in_flight + 1),
            report: Report::default(),
            spare_input: zeros(layout.input_len)?,
            spare_output: zeros(layout.output_len)?,
        })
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
        let (number, start) = (
            self.report.frames,
            *self.start.get_or_insert_with(Instant::now),
        );
        if number == self.schedule.frames {
            return Ok(None);
        }
        let (deadline, waits) = (self.schedule.late(number), matches!(late, Late::Wait));
        let (mut due, mut limit) = (self.schedule.due(self.unsent), deadline);
        // Without this, a fallback that is slower than the period would never let the device take over again.
        let is_behind = matches!(late, Late::Fallback(_))
            && number == self.unsent
            && start.elapsed() > deadline;
        // The loop's own number for the frame if it was submitted, and when its result came.
        let (own, came) = loop {
            let now = Instant::now();
            let time = now.duration_since(start);
            let has_room = self.flying.len() < self.frames.layout.in_flight;
            if let Some(&oldest) = self.flying.front()
                && self.frames.is_done(now)?
            {
                let time = start.elapsed();
                self.land(time);
                if oldest == number {
                    self.count(time > deadline);
                    break (Some(self.frames.retire()?), Some(time));
                }
                self.frames.retire()?;
            } else if is_behind && limit == deadline && has_room {
                limit = time.saturating_add(self.schedule.late(0));
            } else if time > limit && !waits {
                self.count(true);
                break (self.give_up(number), None);
            } else if time < due || self.unsent == self.schedule.frames {
                self.rest(now, due.saturating_sub(time));
            } else if !has_room {
                self.frames.pause();
            } else {
                self.frames.submit_with(|input| write(self.unsent, input))?;
                self.flying.push_back(self.unsent);
                self.unsent += 1;
                due = self.schedule.due(self.unsent);
            }
        };

        let (engine, frame) = (&self.frames.engine, |output| Frame { number, output });
        Ok(Some(match (own, late) {
            (Some(own), _) if came.is_some_and(|came| came <= deadline) => {
                Outcome::OnTime(frame(engine.output(own)?))
            }
            (Some(own), _) if came.is_some() && (waits || is_behind) => {
                Outcome::Late(frame(engine.output(own)?))
            }
            (_, Late::Wait | Late::Skip) => Outcome::Skipped(number),
            (own, Late::Fallback(fallback)) => {
                let input = match own {
                    Some(own) => engine.input(own)?,
                    None => {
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
        &self.report
    }

    /// Waits for the frames that are in flight, and gives the whole report. Those that
    /// [`next`](Self::next) has not yet come to are left out.
    pub fn finish(mut self) -> Result<Report> {
        let start = self.start.unwrap_or_else(Instant::now);
        self.flying.retain(|&number| number < self.report.frames);
        while self.frames.in_flight() > 0 {
            self.frames.receive()?;
            self.land(start.elapsed());
        }
        self.land(start.elapsed());
        Ok(self.report)
    }

    fn count(&mut self, is_late: bool) {
        self.report.frames += 1;
        self.report.misses += u64::from(is_late);
    }

    /// Notes that the oldest frame's result came at this time. Those that were dropped meanwhile could
    /// have had theirs no sooner, and leaving them out would hide the worst of a stall.
    fn land(&mut self, time: Duration) {
        for number in self
            .dropped
            .drain(..)
            .flatten()
            .chain(self.flying.pop_front())
        {
            (self.report.latencies).record(time.saturating_sub(self.schedule.due(number)));
        }
    }

    /// Returns the loop's own number for the frame, if it is in flight.
    fn give_up(&mut self, number: u64) -> Option<u64> {
        if let Ok(place) = self.flying.binary_search(&number) {
            return Some(self.frames.received + place as u64);
        }
        match self.dropped.last_mut() {
            Some(last) if last.end == number => last.end += 1,
            _ => self.dropped.push(number..number + 1),
        }
        self.unsent += 1;
        self.report.dropped += 1;
        None
    }

    /// One turn of the wait for a frame that is due after `left`.
    fn rest(&mut self, now: Instant, left: Duration) {
        match self.flying.is_empty() {
            true if left > 2 * WAKE => return thread::sleep(left - WAKE),
            true => self.frames.engine.rest(now),
            false => {}
        }
        self.frames.pause();
    }
}

impl<E: Engine> fmt::Debug for Paced<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Paced")
            .field("schedule", &self.schedule)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}

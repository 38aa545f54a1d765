//! A run of the closed loop, in which the gain changes and the matrix is swapped, and its check.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use warpsmith::realtime::{Late, Outcome, Report, Schedule};
use warpsmith::{Buffer, Device, Event, Pinned, Stream};

use crate::controller::{self, Law};
use crate::reference::{self, Estimate};
use crate::{Calibration, Size, Telescope};

/// The aberration is fixed for this many frames. Then it moves, so that a wrong gain or matrix shows.
pub const STILL_FRAMES: usize = 100;
/// How far its phase then moves in a frame.
const PHASE_STEP: f32 = 0.05;
/// After the still frames, the gain goes round these.
const GAINS: [f32; 4] = [0.3, 0.5, 0.4, 0.6];
const FRAMES_PER_GAIN: usize = 10;
/// The actuators that are checked in an ordinary frame. They take turns.
const CHECKED: usize = 48;

/// A telescope and its two matrices, for any number of runs.
pub struct Trial {
    telescope: Telescope,
    calibration: Buffer<Calibration>,
    first: Buffer<f32>,
    /// Both matrices, on the host.
    matrices: (Vec<f32>, Pinned<f32>),
}

/// What happened in a run.
pub struct Log {
    /// The frames' latencies.
    pub report: Report,
    /// The first frame that had the second matrix.
    pub swapped: usize,
    /// How many of the late frames were the first with a new gain or matrix.
    pub late_changes: usize,
    /// The commands before the first frame, and then those of each frame.
    pub commands: Vec<Vec<f32>>,
}

impl Trial {
    /// How many frames there are in a second.
    pub const RATE: u32 = 2000;
    /// How long after its image a frame's commands are late.
    pub const DEADLINE: Duration = Duration::from_micros(250);

    /// Makes the telescope, and puts its first matrix on the device.
    pub fn new(device: &Device, size: Size) -> Result<Self> {
        let (stream, telescope) = (device.stream()?, Telescope::new(size));
        let (exact, damped) = (telescope.matrix(0.0), telescope.matrix(0.5));
        let mut second = device.pinned(damped.len())?;
        second.write()?.copy_from_slice(&damped);
        Ok(Self {
            calibration: stream.upload(telescope.calibration())?,
            first: stream.upload(&exact)?,
            matrices: (exact, second),
            telescope,
        })
    }

    /// Runs the loop in `stream`. A late frame is waited for, so none is lost.
    pub fn run(&self, stream: Stream, frames: usize) -> Result<Log> {
        let least = STILL_FRAMES + 2 * FRAMES_PER_GAIN;
        ensure!(
            frames >= least,
            "a run needs at least {least} frames, and not {frames}"
        );
        let (size, uploads) = (self.telescope.size(), stream.device().stream()?);
        let mut second = uploads.zeros(self.first.len())?;
        let mut controller =
            controller::new(stream, size, &self.calibration, &self.first, self.law(0))?;
        // An image with no light warms the caches, and moves nothing.
        let mut image = vec![0; size.pixels()];
        for _ in 0..10 {
            controller.exchange(&image)?;
        }
        // Not zeros, or their pages would be mapped during the run.
        let mut commands = vec![vec![f32::NAN; size.actuators]; frames + 1];
        commands[0].fill(0.0);

        let (upload_at, mut upload, mut swapped) = (frames.midpoint(STILL_FRAMES), None, None);
        let mut late_changes = 0;
        let schedule = Schedule::hz(Self::RATE).deadline(Self::DEADLINE);
        let mut paced = controller.pace(schedule.frames(frames as u64))?;
        for frame in 0..frames {
            self.telescope
                .expose(phase(frame), &commands[frame], &mut image);
            // The matrix comes over the bus while frames go on, and is used once it is all there.
            if frame == upload_at {
                uploads.copy(&mut second, &self.matrices.1)?;
                upload = Some(uploads.record()?);
            } else if swapped.is_none()
                && (frame + 1 == frames || upload.as_ref().map_or(Ok(false), Event::is_done)?)
            {
                swapped = Some(frame);
            }
            let law = self.law(frame);
            let changes = swapped == Some(frame) || law != self.law(frame.saturating_sub(1));
            if changes {
                let matrix = swapped.map_or(&self.first, |_| &second);
                paced.update(controller::set(matrix, law))?;
            }

            let outcome = paced.next(|_, slot| slot.copy_from_slice(&image), Late::Wait)?;
            late_changes += usize::from(changes && matches!(outcome, Some(Outcome::Late(_))));
            match outcome.as_ref().and_then(Outcome::frame) {
                Some(result) if result.number() == frame as u64 => {
                    commands[frame + 1].copy_from_slice(result)
                }
                _ => bail!("frame {frame} was lost"),
            }
        }
        Ok(Log {
            report: paced.finish()?,
            swapped: swapped.context("the matrix was never swapped")?,
            late_changes,
            commands,
        })
    }

    /// What is left of the fixed aberration before the first frame, and after each still one.
    pub fn residuals(&self, log: &Log) -> Vec<f32> {
        let still = log.commands.iter().take(STILL_FRAMES + 1);
        still
            .map(|commands| self.telescope.residual(0.0, commands))
            .collect()
    }

    /// Checks every frame against the reference: all actuators in the first and on both sides of
    /// the first new gain and of the swap, and otherwise some in turn.
    pub fn check(&self, log: &Log) -> Result<()> {
        let second = self.matrices.1.read()?;
        let matrices = [&self.matrices.0[..], &second];
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        thread::scope(|scope| {
            let check_from = |first| {
                let mut frames = (first..log.commands.len() - 1).step_by(threads);
                frames.try_for_each(|frame| {
                    self.check_frame(log, frame, matrices[usize::from(frame >= log.swapped)])
                })
            };
            let jobs =
                Vec::from_iter((0..threads).map(|first| scope.spawn(move || check_from(first))));
            jobs.into_iter()
                .try_for_each(|job| job.join().expect("a check does not panic"))
        })
    }

    fn check_frame(&self, log: &Log, frame: usize, matrix: &[f32]) -> Result<()> {
        let (size, previous, found) = (
            self.telescope.size(),
            &log.commands[frame],
            &log.commands[frame + 1],
        );
        // The image follows from the commands, so the run need not keep it.
        let mut image = vec![0; size.pixels()];
        self.telescope.expose(phase(frame), previous, &mut image);
        let slopes = reference::slopes(size, &image, self.telescope.calibration());

        let changes = [0, STILL_FRAMES + FRAMES_PER_GAIN, log.swapped];
        let count = match changes.contains(&frame) || changes.contains(&(frame + 1)) {
            true => size.actuators,
            false => CHECKED.min(size.actuators),
        };
        (0..count).try_for_each(|turn| {
            let actuator = (frame * CHECKED + turn) % size.actuators;
            Estimate::new(
                &matrix[actuator * size.slopes()..][..size.slopes()],
                &slopes,
            )
            .check(self.law(frame), previous[actuator], found[actuator])
            .with_context(|| format!("frame {frame} is wrong at actuator {actuator}"))
        })
    }

    fn law(&self, frame: usize) -> Law {
        let turn = frame.saturating_sub(STILL_FRAMES) / FRAMES_PER_GAIN;
        Law {
            gain: GAINS[turn % GAINS.len()],
            limit: self.telescope.limit(),
        }
    }
}

fn phase(frame: usize) -> f32 {
    frame.saturating_sub(STILL_FRAMES) as f32 * PHASE_STEP
}

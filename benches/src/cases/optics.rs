//! The adaptive-optics loop, from an image in host memory to commands there.

use std::f32::consts::TAU;
use std::time::Instant;

use anyhow::{Context, Result};

use warpsmith::{Pinned, Priority};
use warpsmith_optics::controller::{self, Controller, Law};
use warpsmith_optics::reference::{self, Estimate};
use warpsmith_optics::{Size, Telescope};

use super::Case;
use crate::peers::cuda;

use crate::report::Outcome;
use crate::rig::Rig;
use crate::rounds::{ROUNDS, Rounds, from_micros};

/// The frames go round this many, whose aberrations cancel, so the commands keep moving.
const IMAGES: usize = 4;
const GAIN: f32 = 0.5;

pub fn cases() -> Vec<Case> {
    let case = Case::new(
        "optics_p999",
        cuda!("optics", "C++: a graph with cuBLAS"),
        race,
    );
    vec![case.at_most(1.00).on_a_quiet_host()]
}

/// The sides take turns. Both read the same images and matrix, and every command is checked.
fn race(rig: &Rig<'_>) -> Result<Outcome> {
    let (device, mut outcome) = (rig.stream.device(), Outcome::default());
    let (size, count, rounds) = match device.is_gpu() {
        true => (Size::FULL, 4000, ROUNDS),
        false => (Size::SMALL, 2 * IMAGES, 1),
    };
    let telescope = Telescope::new(size);
    // Low enough that some commands are clamped.
    let law = Law {
        gain: GAIN,
        limit: telescope.limit() / 2.0,
    };
    let (matrix, flat) = (telescope.matrix(0.0), vec![0.0; size.actuators()]);
    let (mut images, mut estimates) = (device.pinned(IMAGES * size.pixels())?, Vec::new());
    for (turn, image) in images.write()?.chunks_mut(size.pixels()).enumerate() {
        telescope.expose(TAU * turn as f32 / IMAGES as f32, &flat, image);
        let slopes = reference::slopes(size, image, telescope.calibration());
        let rows = matrix.chunks(size.slopes());
        estimates.push(Vec::from_iter(rows.map(|row| Estimate::new(row, &slopes))));
    }
    let (calibration, matrix) = (
        rig.stream.upload(telescope.calibration())?,
        rig.stream.upload(&matrix)?,
    );
    let mut has_peer = device.is_gpu()
        && outcome.note(rig.has_peer()) == Some(true)
        && (outcome.note(rig.cuda("prepare", (&calibration, &matrix, law.limit)))).is_some();

    let (mut log, mut times) = (
        device.pinned(count * size.actuators())?,
        device.pinned(count)?,
    );
    let mut tails = Rounds::new(99.9);
    for side in Rounds::turns(rounds) {
        log.write()?.fill(f32::NAN);
        if side == 0 {
            let stream = device.stream_with(Priority::Highest)?;
            let controller = controller::new(stream, size, &calibration, &matrix, law)?;
            run(
                controller,
                &images.read()?,
                &mut log.write()?,
                &mut times.write()?,
            )?;
            check(&estimates, law, &log).context("warpsmith")?;
        } else if has_peer {
            let ran = rig.cuda("run", (&images, count, &mut log, &mut times));
            has_peer = (outcome.note(ran.and_then(|()| check(&estimates, law, &log)))).is_some();
        }
        if side == 0 || has_peer {
            tails.add(side, &from_micros(&times.read()?));
        }
    }
    if !device.is_gpu() {
        return Ok(outcome);
    }
    Ok(outcome.timed(&tails.medians(has_peer), &[rig.case.peer.label()]))
}

/// As the peer's function of this name.
fn run(
    mut controller: Controller,
    images: &[u16],
    log: &mut [f32],
    times: &mut [f32],
) -> Result<()> {
    let images = images.chunks(images.len() / IMAGES).cycle();
    let frames = log.chunks_mut(log.len() / times.len());
    for ((image, logged), time) in images.zip(frames).zip(times) {
        let start = Instant::now();
        let commands = controller.exchange(image)?;
        *time = start.elapsed().as_secs_f32() * 1e6;
        logged.copy_from_slice(&commands);
    }
    Ok(())
}

fn check(estimates: &[Vec<Estimate>], law: Law, log: &Pinned<f32>) -> Result<()> {
    let (log, flat) = (log.read()?, vec![0.0; estimates[0].len()]);
    let mut previous = &flat[..];
    for (frame, found) in log.chunks(flat.len()).enumerate() {
        for (actuator, estimate) in estimates[frame % IMAGES].iter().enumerate() {
            (estimate.check(law, previous[actuator], found[actuator]))
                .with_context(|| format!("frame {frame} is wrong at actuator {actuator}"))?;
        }
        previous = found;
    }
    Ok(())
}

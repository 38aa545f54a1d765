//! The loop at a small size, on the emulator.

#![forbid(unsafe_code)]

use anyhow::Result;
use warpsmith::{Buffer, Device, Stream};
use warpsmith_optics::controller::{self, Controller, Law, set};
use warpsmith_optics::reference::{self, Estimate};
use warpsmith_optics::{Calibration, STILL_FRAMES, Size, Telescope, Trial, beside_telemetry};

const SIZE: Size = Size::SMALL;
const LAW: Law = Law {
    gain: 0.5,
    limit: 1.0,
};

/// A matrix by which actuator `i` takes slope `i + shift` as its error.
fn picking(stream: &Stream, shift: usize) -> Result<Buffer<f32>> {
    let mut matrix = vec![0.0; SIZE.actuators() * SIZE.slopes()];
    for (i, row) in matrix.chunks_mut(SIZE.slopes()).enumerate() {
        row[i + shift] = 1.0;
    }
    Ok(stream.upload(&matrix)?)
}

/// A controller with a perfect sensor.
fn bare(stream: &Stream, matrix: &Buffer<f32>) -> Result<Controller> {
    let perfect = Calibration {
        dark: [10.0; 8],
        flat: [1.0; 8],
    };
    let calibration = stream.upload(&vec![perfect; SIZE.pixels() / 8])?;
    let own = stream.device().stream()?;
    Ok(controller::new(own, SIZE, &calibration, matrix, LAW)?)
}

/// Only the second sub-aperture has light, at the right of its second line.
fn one_spot() -> Vec<u16> {
    let mut image = vec![0; SIZE.pixels()];
    image[32 + 7] = 74;
    image
}

#[test]
fn a_spot_is_integrated_up_to_the_limit_and_darkness_moves_nothing() -> Result<()> {
    let stream = Device::emulator()?.stream()?;
    let matrices = [picking(&stream, 0)?, picking(&stream, 1)?];
    let mut controller = bare(&stream, &matrices[0])?;
    let mut expected = vec![0.0; SIZE.actuators()];
    for (shift, gain, moved) in [
        (0, 0.5, [0.0, -0.75, 0.25]),
        (0, 0.5, [0.0, -1.0, 0.5]),
        (0, 2.0, [0.0, -1.0, 1.0]),
        (0, -0.5, [0.0, -0.25, 0.75]),
        (1, 0.5, [-0.75, 0.0, 0.75]),
    ] {
        controller.update(set(&matrices[shift], Law { gain, ..LAW }))?;
        expected[1..4].copy_from_slice(&moved);
        assert_eq!(*controller.exchange(&one_spot())?, expected);
    }
    Ok(())
}

#[test]
fn bad_input_is_refused_and_changes_nothing() -> Result<()> {
    let stream = Device::emulator()?.stream()?;
    let (matrix, other) = (picking(&stream, 0)?, picking(&stream, 1)?);
    let mut controller = bare(&stream, &matrix)?;
    let mut law = |gain, limit| controller.update(set(&other, Law { gain, limit }));
    let refusals = [
        (law(f32::NAN, 1.0), "gain.is_finite()"),
        (law(0.5, -1.0), "limit >= 0.0"),
        (law(0.5, f32::NAN), "limit >= 0.0"),
        (controller.update(set(&stream.zeros(1001)?, LAW)), "1001"),
        (controller.exchange(&one_spot()[1..]).map(drop), "1023"),
    ];
    for (outcome, cause) in refusals {
        let message = outcome.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(controller.exchange(&one_spot())?[2..4], [-0.75, 0.25]);
    Ok(())
}

#[test]
fn the_loop_converges_and_loses_no_frame_through_new_gains_and_a_new_matrix() -> Result<()> {
    let device = Device::emulator()?;
    let trial = Trial::new(&device, SIZE)?;
    let idle = trial.run(device.stream()?, 140)?;
    let (busy, passes) = beside_telemetry(&device.stream()?, &idle, || {
        trial.run(device.stream()?, 140)
    })?;
    assert!(passes > 1);
    let limit = Telescope::new(SIZE).limit();
    for mut log in [idle, busy] {
        trial.check(&log)?;
        assert_eq!((log.report.frames, log.report.dropped), (140, 0));
        let residuals = trial.residuals(&log);
        assert!(
            residuals[0] == 1.0 && residuals[STILL_FRAMES] < 0.01,
            "{residuals:?}"
        );
        assert!(
            log.commands.concat().contains(&-limit),
            "nothing was clamped"
        );

        // The check sees a swap that is one frame out, and one command that is slightly wrong.
        log.swapped -= 1;
        assert!(trial.check(&log).is_err());
        log.swapped += 1;
        log.commands[140][3] += 1e-4;
        assert_eq!(
            trial.check(&log).unwrap_err().to_string(),
            "frame 139 is wrong at actuator 3"
        );
    }
    Ok(())
}

/// The reference stands in for the kernels, which would take the emulator too long.
#[test]
fn the_full_telescope_is_sensed_as_it_is() -> Result<()> {
    let (size, telescope) = (Size::FULL, Telescope::new(Size::FULL));
    let (mut image, flat) = (vec![0; size.pixels()], vec![0.0; size.actuators()]);
    telescope.expose(0.0, &flat, &mut image);
    let slopes = reference::slopes(size, &image, telescope.calibration());
    let law = Law {
        gain: 1.0,
        limit: telescope.limit(),
    };
    let mut commands = Vec::new();
    for row in telescope.matrix(0.0).chunks(size.slopes()) {
        let terms = row.iter().zip(&slopes);
        let command = -terms
            .map(|(weight, slope)| f64::from(*weight) * slope)
            .sum::<f64>() as f32;
        Estimate::new(row, &slopes).check(law, 0.0, command)?;
        commands.push(command);
    }
    assert!(telescope.residual(0.0, &commands) < 0.001);
    Ok(())
}

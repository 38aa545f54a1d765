//! Background work: how the actuators' commands vary together.

use anyhow::{Context, Result, ensure};
use warpsmith::Stream;
use warpsmith_kernels::{tiled_matmul, transpose};

use crate::{Log, keep_busy};

/// The most frames in the matrix of products. A block's time grows with it.
const WINDOW: usize = 256;

/// Runs `work` while another thread keeps `stream` busy with the products of every two actuators'
/// commands, summed over the end of an earlier run. It also returns how often they were computed.
pub fn beside_telemetry<T>(
    stream: &Stream,
    earlier: &Log,
    work: impl FnOnce() -> Result<T>,
) -> Result<(T, u64)> {
    let window = earlier
        .commands
        .rchunks(WINDOW)
        .next()
        .context("the log is empty")?;
    let (frames, actuators) = (window.len(), window[0].len());
    let by_frame = stream.upload(&window.concat())?;
    let (mut by_actuator, mut products) = (
        stream.zeros(by_frame.len())?,
        stream.zeros(actuators * actuators)?,
    );
    let launch = || {
        let history = by_frame.matrix(frames, actuators)?;
        stream.launch(transpose(
            history,
            by_actuator.matrix_mut(actuators, frames)?,
        ))?;
        let out = products.matrix_mut(actuators, actuators)?;
        stream.launch(tiled_matmul(
            by_actuator.matrix(actuators, frames)?,
            history,
            out,
        ))
    };
    let (outcome, passes) = keep_busy(stream, launch, work)?;

    let middle = actuators / 2;
    let row = stream.download(&products.view(middle * actuators..(middle + 1) * actuators)?)?;
    for (other, found) in row.into_iter().enumerate() {
        let terms = || {
            window
                .iter()
                .map(|frame| f64::from(frame[middle]) * f64::from(frame[other]))
        };
        let slack = frames as f64 * f64::from(f32::EPSILON) * terms().map(f64::abs).sum::<f64>();
        ensure!(
            (f64::from(found) - terms().sum::<f64>()).abs() <= slack,
            "the telemetry is wrong for actuators {middle} and {other}"
        );
    }
    Ok((outcome, passes))
}

//! The kernels of the adaptive-optics loop, from a Shack-Hartmann image to a mirror's commands.
//!
//! None of them can panic, so a frame carries no work for reporting that.

#![no_std]
#![forbid(unsafe_code)]

use bytemuck::{Pod, Zeroable};
use warpsmith_std::prelude::*;

/// The pixels along each side of a sub-aperture.
pub const PIXELS: usize = 4;

/// Adjacent pixels of one line, which cross two sub-apertures. Its alignment makes it one access.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Strip([u16; 2 * PIXELS]);

/// What turns eight adjacent pixels' counts into light.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Calibration {
    /// Each pixel's count in the dark.
    pub dark: [f32; 2 * PIXELS],
    /// The light for each of its counts above that.
    pub flat: [f32; 2 * PIXELS],
}

/// A value for each slope of two adjacent sub-apertures: x and y of the left, then of the right.
pub type Pair = [f32; 4];

/// Calibrates the image, and finds how many pixels each spot lies from the middle of its
/// sub-aperture. One with no light gives 0.
// Small blocks spread the reads of host memory over many multiprocessors. Without `min_blocks`, ptxas
// saves registers by putting off some of those reads, which costs a second trip over the bus.
#[kernel(block = 32, min_blocks = 1, require(
    image.rows().is_multiple_of(PIXELS),
    image.rows() * image.cols() == PIXELS * slopes.len(),
    calibration.rows() == image.rows(),
    calibration.cols() == image.cols(),
))]
pub fn centroids(image: Matrix<Strip>, calibration: Matrix<Calibration>, slopes: Out<Pair>) {
    let find = |index: usize| {
        // A division of 64 bits would hold up the loads.
        let (index, cols) = (index as u32, image.cols() as u32);
        let (row, col) = (index.checked_div(cols)? as usize, (index % cols) as usize);
        let (strips, calibration) = (lines(image, row, col)?, lines(calibration, row, col)?);
        let [[x0, y0], [x1, y1]] = [
            centroid(&strips, &calibration, 0),
            centroid(&strips, &calibration, PIXELS),
        ];
        Some([x0, y0, x1, y1])
    };
    (slopes.indices())
        .map(|index| find(index).unwrap_or_default())
        .store(slopes);
}

/// All the tests of bounds come first, so that the loads are in flight together.
#[inline(always)]
fn lines<T: Pod>(matrix: Matrix<T>, row: usize, col: usize) -> Option<[T; PIXELS]> {
    let line = |y| matrix.get(row * PIXELS + y, col);
    let [a, b, c, d] = [line(0)?, line(1)?, line(2)?, line(3)?];
    Some([*a, *b, *c, *d])
}

#[inline(always)]
fn centroid(
    strips: &[Strip; PIXELS],
    calibration: &[Calibration; PIXELS],
    left: usize,
) -> [f32; 2] {
    const MIDDLE: f32 = (PIXELS - 1) as f32 / 2.0;
    let (mut total, mut along_x, mut along_y) = (0.0, 0.0, 0.0);
    unroll(PIXELS * PIXELS, |pixel| {
        let (y, x) = (pixel / PIXELS, pixel % PIXELS);
        let Calibration { dark, flat } = &calibration[y];
        let light = ((f32::from(strips[y].0[left + x]) - dark[left + x]) * flat[left + x]).max(0.0);
        total += light;
        along_x += light * (x as f32 - MIDDLE);
        along_y += light * (y as f32 - MIDDLE);
    });
    let scale = if total > 0.0 { 1.0 / total } else { 0.0 };
    [along_x * scale, along_y * scale]
}

/// Multiplies the slopes by the matrix, which gives the wavefront's error at each actuator, and moves
/// each against its error as far as the limit. The clamped command is kept, so it cannot wind up.
#[kernel(require(gain.is_finite(), limit >= 0.0))]
pub fn steer(
    matrix: InRows<f32>,
    slopes: InPerColumn<f32>,
    gain: f32,
    limit: f32,
    commands: InOutPerRow<f32>,
) {
    let errors = matrix.map(|row| row.zip(slopes).map(|(weight, slope)| weight * slope).sum());
    commands.update_with(errors, |command, error| {
        (command - gain * error).max(-limit).min(limit)
    });
}

/// Writes the commands to host memory.
///
/// As a part of [`steer`], it would send each over the bus in a write of its own.
#[kernel]
pub fn send(commands: In<f32>, to_host: Out<f32>) {
    commands.store(to_host);
}

//! The kernel's tables and settings, for one sensor and one size of tensor.

use anyhow::Result;
use half::f16;
use warpsmith::{Buffer, Call, Stream};
use warpsmith_camera_kernels as kernels;
pub use warpsmith_camera_kernels::BINS;
use warpsmith_camera_kernels::{Extent, LEVELS, Settings, Shape, Strip};

use crate::tiling::Axis;
use crate::{DEVIATION, Exposure, MEAN, Sensor, Size, srgb};

/// Develops frames that are on the device.
#[derive(Debug)]
pub struct Pipeline {
    sensor: Sensor,
    output: Size,
    /// The colours in the kernel's order.
    order: [usize; 3],
    grid: (u32, u32),
    gamma: Buffer<u128>,
    strips: Buffer<Strip>,
    extents: Buffer<Extent>,
}

impl Pipeline {
    /// Checks the sensor and the size, and uploads the tables.
    pub fn new(stream: &Stream, sensor: Sensor, output: Size) -> Result<Self> {
        sensor.check()?;
        output.check("the output")?;
        // A pattern that starts with green is another's, one row on.
        let phase = usize::from(sensor.pattern.colour(0, 0) == 1);
        let first = sensor.pattern.colour(phase, 0);
        let across = Axis {
            from: sensor.size.width,
            to: output.width,
            tile: kernels::TILE_WIDTH,
            step: kernels::GROUP,
            phase: 0,
        };
        let down = Axis {
            from: sensor.size.height,
            to: output.height,
            tile: kernels::TILE_HEIGHT,
            step: 2,
            phase,
        };
        let ((across, cols), (down, rows)) = (across.divide()?, down.divide()?);
        let gamma = (0..LEVELS).map(|level| srgb::encode(level as f64 / (LEVELS - 1) as f64));
        let gamma = Vec::from_iter(gamma);
        let gamma = (gamma.as_chunks().0.iter().copied()).map(u128::from_le_bytes);
        Ok(Self {
            sensor,
            output,
            order: [first, 1, 2 - first],
            grid: (across.len() as u32, down.len() as u32),
            gamma: stream.upload(&Vec::from_iter(gamma))?,
            strips: stream.upload(&[across, down].concat())?,
            extents: stream.upload(&[cols, rows].concat())?,
        })
    }

    /// The sensor that it was made for.
    pub fn sensor(&self) -> &Sensor {
        &self.sensor
    }

    /// The size of each of the tensor's planes.
    pub fn output(&self) -> Size {
        self.output
    }

    /// The words that hold a frame's bytes.
    pub fn raw_len(&self) -> usize {
        self.sensor.frame_bytes().div_ceil(4)
    }

    /// The elements of the tensor: a plane each of red, green and blue.
    pub fn tensor_len(&self) -> usize {
        3 * self.output.area()
    }

    /// The launch for one frame. The buffers have [`raw_len`](Self::raw_len),
    /// [`tensor_len`](Self::tensor_len) and [`BINS`] elements.
    pub fn develop<'a>(
        &'a self,
        raw: &'a Buffer<u32>,
        exposure: Exposure,
        tensor: &'a mut Buffer<f16>,
        counts: &'a mut Buffer<u32>,
    ) -> Call<'a> {
        let Self { sensor, order, .. } = self;
        let gains = sensor.gains(exposure);
        let settings = Settings {
            shape: Shape {
                groups: (sensor.size.width / kernels::GROUP) as u32,
                rows: sensor.size.height as u32,
                stride: sensor.row_bytes() as u32,
                width: self.output.width as u32,
                height: self.output.height as u32,
            },
            black: sensor.black,
            white: sensor.white(exposure),
            gains: order.map(|colour| gains[colour]),
            matrix: (sensor.fixed_matrix()).map(|row| order.map(|colour| row[colour])),
            scale: DEVIATION.map(|deviation| 1.0 / (255.0 * deviation)),
            offset: [0, 1, 2].map(|colour| -MEAN[colour] / DEVIATION[colour]),
        };
        let (gamma, strips, extents) = (&self.gamma, &self.strips, &self.extents);
        kernels::develop(raw, settings, gamma, strips, extents, tensor, counts).grid(self.grid)
    }
}

//! What a sensor's frames are like, and how its colours are calibrated.

use anyhow::{Result, ensure};
use warpsmith_camera_kernels::{FRACTION, GROUP, LEVELS};

use crate::size::LONGEST_SIDE;
use crate::{Exposure, Size};

/// The greatest sample.
pub const FULL: u32 = 1023;
const ONE: f64 = (1 << FRACTION) as f64;

/// The colours of a frame's top left square of four pixels, row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[allow(missing_docs)]
pub enum Pattern {
    Rggb,
    Bggr,
    Grbg,
    Gbrg,
}

impl Pattern {
    /// A pixel's colour: 0 for red, 1 for green and 2 for blue.
    pub(crate) fn colour(self, row: usize, col: usize) -> usize {
        let square = match self {
            Self::Rggb => [[0, 1], [1, 2]],
            Self::Bggr => [[2, 1], [1, 0]],
            Self::Grbg => [[1, 0], [2, 1]],
            Self::Gbrg => [[1, 2], [0, 1]],
        };
        square[row % 2][col % 2]
    }
}

/// A RAW10 sensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sensor {
    /// The size of a frame.
    pub size: Size,
    /// The bytes from one row to the next, if rows are padded.
    pub stride: Option<usize>,
    /// The order of its colours.
    pub pattern: Pattern,
    /// The sample that stands for no light.
    pub black: u32,
    /// The gains of red, green and blue that make white white.
    pub balance: [f64; 3],
    /// From its balanced colours to sRGB's, with a row for each of those.
    pub matrix: [[f64; 3]; 3],
}

impl Sensor {
    /// An RGGB sensor with a made-up calibration, like a small one's in daylight.
    pub fn new(size: Size) -> Self {
        Self {
            size,
            stride: None,
            pattern: Pattern::Rggb,
            black: 64,
            balance: [1.9, 1.0, 1.6],
            matrix: [[1.6, -0.4, -0.2], [-0.3, 1.5, -0.2], [0.0, -0.5, 1.5]],
        }
    }

    /// Says what is wrong with it, if anything.
    pub fn check(&self) -> Result<()> {
        let Self { size, black, .. } = *self;
        size.check("the frame")?;
        ensure!(
            size.width.is_multiple_of(GROUP),
            "the frame is {size}, but RAW10 packs {GROUP} pixels at a time, so its width must be a multiple of {GROUP}"
        );
        ensure!(
            size.height.is_multiple_of(2),
            "the frame is {size}, but a Bayer pattern has 2 rows, so its height must be even"
        );
        let (stride, least, most) = (self.row_bytes(), self.packed_bytes(), 4 * LONGEST_SIDE);
        ensure!(
            (least..=most).contains(&stride),
            "the stride is {stride} bytes, but for a width of {} it must be from {least} to {most}",
            size.width
        );
        ensure!(
            black <= FULL / 2,
            "the black level is {black}, but must be at most {}",
            FULL / 2
        );
        ensure!(
            self.balance.iter().all(|gain| (0.125..=8.0).contains(gain)),
            "the white balance is {:?}, but each gain must be from 0.125 to 8",
            self.balance
        );
        ensure!(
            self.matrix.as_flattened().iter().all(|x| x.abs() <= 16.0),
            "the colour matrix is {:?}, but each entry must be from -16 to 16",
            self.matrix
        );
        Ok(())
    }

    /// The bytes in a frame.
    pub fn frame_bytes(&self) -> usize {
        self.row_bytes() * self.size.height
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.stride.unwrap_or(self.packed_bytes())
    }

    fn packed_bytes(&self) -> usize {
        self.size.width / GROUP * 5
    }

    /// From samples to levels, in fixed point. The checks keep a sample times one within 32 bits.
    /// They are rounded up, so that a saturated sample reaches white.
    pub(crate) fn gains(&self, exposure: Exposure) -> [u32; 3] {
        let range = (LEVELS - 1) as f64 / f64::from(FULL - self.black);
        (self.balance).map(|gain| (ONE * range * gain * exposure.gain()).ceil() as u32)
    }

    /// Where levels are clipped. A saturated pixel then stays white when it is darkened.
    pub(crate) fn white(&self, exposure: Exposure) -> u32 {
        let least = self.balance.into_iter().fold(f64::INFINITY, f64::min);
        ((LEVELS - 1) as f64 * (least * exposure.gain()).min(1.0)).round() as u32
    }

    /// The diagonal takes up each row's rounding, so that grey stays grey.
    pub(crate) fn fixed_matrix(&self) -> [[i32; 3]; 3] {
        let fixed = |x: f64| (ONE * x).round() as i32;
        [0, 1, 2].map(|colour| {
            let mut row = self.matrix[colour].map(fixed);
            row[colour] += fixed(self.matrix[colour].iter().sum()) - row.iter().sum::<i32>();
            row
        })
    }
}

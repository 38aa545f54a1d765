//! A simulated Shack-Hartmann sensor, whose pixels differ in dark level and in response.

use std::array;

use warpsmith_optics_kernels::Pair;

use crate::{Calibration, PIXELS, Size};

/// The light in each spot.
const FLUX: f32 = 60_000.0;

pub struct Sensor {
    /// The strips in a line.
    width: usize,
    pub calibration: Vec<Calibration>,
}

impl Sensor {
    pub fn new(size: Size) -> Self {
        // From 0 to 1, and unlike for neighbours.
        let spread = |pixel: usize, step: f64| (pixel as f64 * step).fract() as f32;
        let strip = |strip| Calibration {
            dark: array::from_fn(|x| 200.0 + 800.0 * spread(2 * PIXELS * strip + x, 0.618_034)),
            flat: array::from_fn(|x| 0.8 + 0.4 * spread(2 * PIXELS * strip + x, 0.414_214)),
        };
        Self {
            width: size.across / 2,
            calibration: (0..size.pixels() / (2 * PIXELS)).map(strip).collect(),
        }
    }

    /// Takes the image of these slopes. It runs between frames, so it is written to be vectorised.
    pub fn expose(&self, slopes: &[Pair], image: &mut [u16]) {
        let (image, _) = image.as_chunks_mut::<{ 2 * PIXELS }>();
        for (index, pair) in slopes.iter().enumerate() {
            let [x0, y0, x1, y1] = pair.map(spot);
            let first = index / self.width * PIXELS * self.width + index % self.width;
            for y in 0..PIXELS {
                let strip = first + y * self.width;
                let Calibration { dark, flat } = &self.calibration[strip];
                let light = [x0.map(|x| x * y0[y]), x1.map(|x| x * y1[y])];
                let light = light.as_flattened();
                image[strip] = array::from_fn(|x| count(dark[x] + FLUX * light[x] / flat[x]));
            }
        }
    }
}

/// A spot's share of light in each pixel along one axis: a quadratic B-spline, whose centroid is
/// exactly its place. It stops at the edge of its sub-aperture.
fn spot(slope: f32) -> [f32; PIXELS] {
    let middle = (PIXELS - 1) as f32 / 2.0 + slope.clamp(-1.0, 1.0);
    array::from_fn(|pixel| {
        let distance = (pixel as f32 - middle).abs();
        let (outer, inner) = ((1.5 - distance).max(0.0), (0.5 - distance).max(0.0));
        (outer * outer - 3.0 * inner * inner) / 2.0
    })
}

/// Rounds a level from 0 to 65,535, which the sum leaves in the low bits. `round` is a call on x86.
fn count(level: f32) -> u16 {
    (level + 8_388_608.0).to_bits() as u16
}

//! The controller's arithmetic in `f64`, pixel by pixel. It shares no code with the kernels.

use anyhow::{Result, ensure};

use crate::controller::Law;
use crate::{Calibration, PIXELS, Size};

/// What `f32` may lose: of a slope in pixels, of a sum as a part of its terms, and of a command.
const ROUNDING: f64 = 8.0 * f32::EPSILON as f64;

/// The x and y slopes of each sub-aperture.
pub fn slopes(size: Size, image: &[u16], calibration: &[Calibration]) -> Vec<f64> {
    let levels = calibration
        .iter()
        .flat_map(|strip| strip.dark.into_iter().zip(strip.flat));
    let light = Vec::from_iter(image.iter().zip(levels).map(|(&count, (dark, flat))| {
        ((f64::from(count) - f64::from(dark)) * f64::from(flat)).max(0.0)
    }));
    let mut moments = vec![[0.0; 3]; size.across * size.across];
    for (y, line) in light.chunks(size.across * PIXELS).enumerate() {
        for (x, light) in line.iter().enumerate() {
            let [total, along_x, along_y] = &mut moments[y / PIXELS * size.across + x / PIXELS];
            *total += light;
            *along_x += light * ((x % PIXELS) as f64 + 0.5);
            *along_y += light * ((y % PIXELS) as f64 + 0.5);
        }
    }
    let centroid = |[total, x, y]: [f64; 3]| match total > 0.0 {
        true => [x, y].map(|moment| moment / total - PIXELS as f64 / 2.0),
        false => [0.0; 2],
    };
    moments.into_iter().flat_map(centroid).collect()
}

/// The wavefront's error at one actuator.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    value: f64,
    /// How far from that `f32` may come.
    slack: f64,
}

impl Estimate {
    /// From the actuator's row of the matrix.
    pub fn new(row: &[f32], slopes: &[f64]) -> Self {
        let (mut value, mut size) = (0.0, 0.0);
        for (&weight, slope) in row.iter().zip(slopes) {
            value += f64::from(weight) * slope;
            size += f64::from(weight.abs()) * (1.0 + slope.abs());
        }
        Self {
            value,
            slack: ROUNDING * size,
        }
    }

    /// Fails unless `found` is the command that follows `previous`.
    pub fn check(self, law: Law, previous: f32, found: f32) -> Result<()> {
        let [gain, limit, previous] = [law.gain, law.limit, previous].map(f64::from);
        let expected = (previous - gain * self.value).clamp(-limit, limit);
        let slack = gain.abs() * self.slack + ROUNDING * previous.abs();
        ensure!(
            (f64::from(found) - expected).abs() <= slack,
            "the command is {found}, and not within {slack:.1e} of {expected}"
        );
        Ok(())
    }
}

//! Automatic exposure.

use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Error, Result, ensure};

use crate::{BINS, srgb};

/// The mean light that is aimed for.
const MIDDLE_GREY: f64 = 0.18;
const LEAST: f64 = 1.0 / 16.0;
const MOST: f64 = 32.0;
/// The most that one frame changes it by, as a histogram that is all black says little.
const STEP: f64 = 4.0;

/// A gain on all of a frame's light, from 1/16 to 32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exposure(f64);

impl Exposure {
    /// A gain of 1.
    pub const UNIT: Self = Self(1.0);

    /// That gain, if it is in range.
    pub fn new(gain: f64) -> Result<Self> {
        ensure!(
            (LEAST..=MOST).contains(&gain),
            "the exposure is {gain}, but must be from {LEAST} to {MOST}"
        );
        Ok(Self(gain))
    }

    /// The gain.
    pub fn gain(self) -> f64 {
        self.0
    }

    /// What would have made a frame middle grey, from the histogram that it had with this.
    ///
    /// It starts from that frame's own gain and not the latest, so frames in flight cause no swing.
    #[must_use]
    pub fn corrected(self, counts: &[u32; BINS]) -> Self {
        static LIGHT: LazyLock<[f64; BINS]> =
            LazyLock::new(|| std::array::from_fn(|bin| srgb::decode(bin as u8)));
        let counts = counts.map(f64::from);
        let light: f64 = counts.iter().zip(&*LIGHT).map(|(n, light)| n * light).sum();
        let mean = light / counts.iter().sum::<f64>().max(1.0);
        let step = (MIDDLE_GREY / mean).clamp(1.0 / STEP, STEP);
        Self((self.0 * step).clamp(LEAST, MOST))
    }
}

impl FromStr for Exposure {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text.parse()?)
    }
}

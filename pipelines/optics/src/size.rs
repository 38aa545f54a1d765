//! How large an instrument is.

use crate::PIXELS;

/// The numbers of sub-apertures and of actuators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub(crate) across: usize,
    pub(crate) actuators: usize,
}

impl Size {
    /// 64 x 64 sub-apertures, and 3,368 actuators.
    pub const FULL: Self = Self {
        across: 64,
        actuators: 3368,
    };
    /// 8 x 8 sub-apertures and 37 actuators, for the emulator.
    pub const SMALL: Self = Self {
        across: 8,
        actuators: 37,
    };

    /// The rows of the matrix.
    pub fn actuators(self) -> usize {
        self.actuators
    }

    /// The columns of the matrix.
    pub fn slopes(self) -> usize {
        2 * self.across * self.across
    }

    /// The pixels of an image.
    pub fn pixels(self) -> usize {
        (PIXELS * self.across).pow(2)
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { across, actuators } = self;
        write!(
            f,
            "{across} x {across} sub-apertures, a matrix of {actuators} x {}",
            self.slopes()
        )
    }
}

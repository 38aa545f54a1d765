//! The size of a frame or a picture.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

/// It keeps every index within 32 bits.
pub const LONGEST_SIDE: usize = 16_384;

/// A width and a height in pixels, written as `3840x2160`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// The columns.
    pub width: usize,
    /// The rows.
    pub height: usize,
}

impl Size {
    /// That width and height.
    pub const fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    /// The number of pixels.
    pub fn area(self) -> usize {
        self.width * self.height
    }

    pub(crate) fn check(self, what: &str) -> Result<()> {
        let fits = |side| (1..=LONGEST_SIDE).contains(&side);
        ensure!(
            fits(self.width) && fits(self.height),
            "{what} is {self}, but each side must be from 1 to {LONGEST_SIDE}"
        );
        Ok(())
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(width, height): (&str, &str)| {
            Some(Self::new(width.parse().ok()?, height.parse().ok()?))
        };
        (text.split_once(['x', 'X', '×']).and_then(parse)).context("a size is written as 3840x2160")
    }
}

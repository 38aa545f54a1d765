//! Shares the tensor out among tiles of the frame, one axis at a time.

use anyhow::{Result, ensure};
use warpsmith_camera_kernels::{Extent, LONGEST_BOX, Strip};

/// One axis of the frame and of the tensor.
pub struct Axis {
    /// The frame's pixels.
    pub from: usize,
    /// The tensor's.
    pub to: usize,
    /// A tile's.
    pub tile: usize,
    /// A tile starts at a multiple of this, less `phase`.
    pub step: usize,
    pub phase: usize,
}

impl Axis {
    /// Each output averages every pixel that it touches. A strip takes as many as fit its tile.
    pub fn divide(&self) -> Result<(Vec<Strip>, Vec<Extent>)> {
        let Self { from, to, .. } = *self;
        let (mut strips, mut extents) = (Vec::<Strip>::new(), Vec::new());
        for output in 0..to {
            let (start, end) = (output * from / to, ((output + 1) * from).div_ceil(to));
            ensure!(
                end - start <= LONGEST_BOX,
                "shrinking {from} pixels to {to} would average more than {LONGEST_BOX} at a time: ask for {} or more",
                from.div_ceil(LONGEST_BOX - 1)
            );
            let fits = |strip: &Strip| end as i32 - strip.origin <= self.tile as i32;
            if !strips.last().is_some_and(fits) {
                let origin = (start + self.phase) / self.step * self.step;
                strips.push(Strip {
                    origin: origin as i32 - self.phase as i32,
                    first: output as u32,
                    len: 0,
                });
            }
            let strip = strips.last_mut().expect("there is one now");
            strip.len += 1;
            extents.push(Extent {
                start: (start as i32 - strip.origin) as u16,
                len: (end - start) as u16,
            });
        }
        Ok((strips, extents))
    }
}

//! A softmax over rows that arrive a fragment at a time. It uses only what any user can.

#![forbid(unsafe_code)]

use core::f32::consts::{LN_2, LOG2_E};

use super::{Fragment, PerRow, RowSums};
use crate::GpuFloat;
use crate::math::approx;
use crate::op::Max;

/// From this size on, rounding a scaled score can change its weight by more than 2^8 times, and soon overflows `f16`.
const HUGE: f32 = (1 << 28) as f32;

/// The softmax of `scale` times some scores, by Milakov and Gimelshein's method. It uses the GPU's approximate `exp2`.
#[derive(Clone, Copy)]
pub struct OnlineSoftmax {
    scale: f32,
    /// The greatest score so far.
    greatest: PerRow<f32>,
    /// The binary logarithm of its weight, which would be 0 but for rounding.
    excess: PerRow<f32>,
    sums: RowSums,
}

/// Turns a score into the binary logarithm of its weight, in one instruction.
#[derive(Clone, Copy)]
struct Line {
    slope: f32,
    shift: f32,
}

impl Line {
    #[inline(always)]
    fn through(greatest: f32, slope: f32) -> Self {
        // A product with a power of two is exact. Among huge scores, any but the greatest has next to no weight either way.
        let slope = match GpuFloat::abs(greatest * slope) < HUGE {
            true => slope,
            false => power_of_two(slope),
        };
        let shift = greatest * slope;
        Self { slope, shift }
    }

    #[inline(always)]
    fn at(self, score: f32) -> f32 {
        GpuFloat::mul_add(score, self.slope, -self.shift)
    }
}

/// The greatest that is no more than a positive number.
#[inline(always)]
fn power_of_two(number: f32) -> f32 {
    f32::from_bits(number.to_bits() & f32::INFINITY.to_bits()).max(f32::MIN_POSITIVE)
}

impl OnlineSoftmax {
    /// `scale` must be positive.
    #[inline(always)]
    pub fn new(scale: f32) -> Self {
        // With a finite start, a row that is all masked so far does not take infinity from infinity.
        let least = f32::MIN * approx::recip(power_of_two(scale * LOG2_E).max(1.0));
        Self {
            scale,
            greatest: PerRow::splat(least),
            excess: PerRow::splat(0.0),
            sums: RowSums::default(),
        }
    }

    /// Takes more scores, of which minus infinity is masked. It gives their weights, which are not yet divided by
    /// [the sums](Self::sums), and the factor by which each row's earlier weights must now shrink.
    #[inline(always)]
    pub fn step<const COLS: usize>(
        &mut self,
        scores: Fragment<f32, COLS>,
    ) -> (Fragment<f32, COLS>, PerRow<f32>) {
        let (slope, earlier) = (self.scale * LOG2_E, self.greatest);
        self.greatest = earlier.zip(scores.reduce_rows(Max), f32::max);
        let lines = self.greatest.map(|greatest| Line::through(greatest, slope));
        let shrink =
            (lines.zip(earlier, Line::at)).zip(self.excess, |new, old| approx::exp2(new - old));
        let weights = scores.zip_rows(lines, |score, line| approx::exp2(line.at(score)));
        self.sums.scale_and_add(shrink, &weights);
        self.excess = lines.zip(self.greatest, Line::at);
        (weights, shrink)
    }

    /// The sum of each row's weights.
    #[inline(always)]
    pub fn sums(&self) -> PerRow<f32> {
        self.sums.get()
    }

    /// The logarithm of the sum of the exponentials of each row's scaled scores.
    #[inline(always)]
    pub fn log_sum_exp(&self) -> PerRow<f32> {
        let (scale, sums) = (self.scale, self.sums());
        let rest = sums.zip(self.excess, |sum, excess| {
            (approx::log2(sum) - excess) * LN_2
        });
        (self.greatest).zip(rest, |greatest, rest| {
            GpuFloat::mul_add(greatest, scale, rest)
        })
    }
}

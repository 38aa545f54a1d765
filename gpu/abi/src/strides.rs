//! How a kernel finds the elements of a view that is not dense.
//!
//! The host merges the view's axes as far as it can. The last is then a *run* of evenly spaced
//! elements, and the others number the runs. An element lies at its index times the step, plus a *jump*
//! for each run before it, and one more for each time that an axis has come round. So a thread needs
//! quotients and no remainders, and each is a multiplication by a [`Divisor`] that the host has prepared.

#![allow(unsafe_code)]

use crate::{Axes, MAX_RANK};
#[cfg(not(target_os = "cuda"))]
use crate::{Layout, Param, WIDE_ACCESS};

/// A divisor with its reciprocal, by the method of Granlund and Montgomery. It divides numbers whose
/// top bit is clear.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Divisor<W> {
    divisor: W,
    multiplier: W,
    shift: W,
}

macro_rules! divisors {
    ($($word:ty, $double:ty, $ptx:literal, $register:ident;)*) => {$(
        impl Divisor<$word> {
            /// The divisor is at most half the range of its type. With zero, no quotient means anything.
            #[inline]
            pub fn new(divisor: $word) -> Self {
                let shift = <$word>::BITS - divisor.saturating_sub(1).leading_zeros();
                let scale: $double = 1 << (<$word>::BITS - 1 + shift);
                Self { divisor, multiplier: scale.div_ceil(divisor.max(1).into()) as $word, shift: shift.into() }
            }

            /// The divisor itself.
            #[inline(always)]
            pub fn get(self) -> $word {
                self.divisor
            }

            /// How often it goes into a number.
            #[inline(always)]
            pub fn quotient(self, number: $word) -> $word {
                let quotient: $word;
                cfg_select! {
                    // SAFETY: it only computes. As Rust it would be a wider product, with a guard on each shift.
                    target_os = "cuda" => unsafe {
                        core::arch::asm!(
                            concat!("mul.hi.", $ptx, " {0}, {1}, {2}; shr.", $ptx, " {0}, {0}, {3};"),
                            out($register) quotient, in($register) number << 1, in($register) self.multiplier,
                            in(reg32) self.shift as u32,
                            options(pure, nomem, nostack),
                        );
                    }
                    _ => {
                        let product = <$double>::from(number << 1) * <$double>::from(self.multiplier);
                        quotient = (product >> <$word>::BITS >> self.shift) as $word;
                    }
                }
                quotient
            }
        }

        // SAFETY: it is three integers of one type.
        #[cfg(not(target_os = "cuda"))]
        unsafe impl bytemuck::NoUninit for Divisor<$word> {}
    )*};
}

divisors! {
    u32, u64, "u32", reg32;
    u64, u128, "u64", reg64;
}

/// The most runs that a view may have if they are not evenly spaced. Their numbers are divided in 32 bits.
pub const MAX_NESTED_RUNS: usize = 1 << 31;

/// A map from the index of an element to its distance from the first, in elements. Jumps wrap.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Strides {
    /// The elements from the first to the last, gaps included. Only the emulator reads it.
    span: usize,
    is_dense: u32,
    is_wide: u32,
    /// The distance between the elements of a run.
    pub step: usize,
    /// The distance between runs, along the fastest axis that numbers them.
    pitch: usize,
    /// From the end of a run to the start of the next.
    jump: usize,
    run_len: Divisor<u64>,
    /// For each axis that numbers the runs, but the slowest: the runs after which it comes round.
    /// It is zero for an axis that the view does not have.
    periods: [Divisor<u32>; MAX_RANK - 2],
    /// The jump when it does.
    jumps: [usize; MAX_RANK - 2],
    /// Its strides along the axes of the launch's [`Slots`](crate::Slots), if it shares those.
    pub axes: Axes,
}

// SAFETY: it is `repr(C)`, and each field is integers that fill whole 64-bit words.
#[cfg(not(target_os = "cuda"))]
unsafe impl bytemuck::Pod for Strides {}
// SAFETY: as above.
#[cfg(not(target_os = "cuda"))]
unsafe impl bytemuck::Zeroable for Strides {}

impl Strides {
    /// Where the strides of this number lie in a launch's bytes, after parameters that end at `end`.
    /// Their first word is the view's span.
    pub const fn offset(end: usize, number: usize) -> usize {
        end.next_multiple_of(align_of::<Self>()) + number * size_of::<Self>()
    }

    /// Whether each element lies at its index.
    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.is_dense != 0
    }

    /// Whether each vector of an aligned launch is adjacent elements, from the boundary of a wide access.
    #[inline(always)]
    pub fn is_wide(&self) -> bool {
        self.is_wide != 0
    }

    /// Where a run begins. For a matrix, the runs are its rows.
    #[inline(always)]
    pub fn run(&self, number: usize) -> usize {
        self.with_jumps(number.wrapping_mul(self.pitch), number)
    }

    /// Where an element lies, by its index in row-major order.
    #[inline(always)]
    pub fn element(&self, index: usize) -> usize {
        let run = self.run_len.quotient(index as u64) as usize;
        self.with_jumps(
            index
                .wrapping_mul(self.step)
                .wrapping_add(run.wrapping_mul(self.jump)),
            run,
        )
    }

    /// Adds the jumps of the axes that have come round before this run.
    #[inline(always)]
    fn with_jumps(&self, offset: usize, run: usize) -> usize {
        if self.periods[0].get() == 0 {
            return offset;
        }
        let add = |offset: usize, period: Divisor<u32>, jump: usize| {
            offset.wrapping_add(jump.wrapping_mul(period.quotient(run as u32) as usize))
        };
        let ([a, b, c, d], jumps) = (self.periods, self.jumps);
        add(
            add(add(add(offset, a, jumps[0]), b, jumps[1]), c, jumps[2]),
            d,
            jumps[3],
        )
    }

    /// Whether the view's `len` elements are all in one run.
    pub fn is_one_run(&self, len: usize) -> bool {
        len <= self.run_len.get() as usize
    }
}

#[cfg(not(target_os = "cuda"))]
impl Strides {
    /// For the argument of `param` that starts at `address`. A matrix's runs are its rows, and any
    /// other's are as long as can be. It is `None` if there are [too many](MAX_NESTED_RUNS).
    pub fn new(param: &Param, address: u64, layout: Layout) -> Option<Self> {
        let merged = |layout| {
            let mut layouts = [layout];
            Layout::coalesce(&mut layouts);
            layouts[0]
        };
        let (span, is_dense) = (layout.span(), layout.is_dense().into());
        let layout = if param.is_matrix() {
            layout
        } else {
            merged(layout)
        };
        let (run_len, step) = layout.axes().next_back()?;
        let step = if run_len > 1 && span > 0 { step } else { 1 };
        let runs = match layout.select(layout.rank() - 1, 0) {
            Ok((_, runs)) => merged(runs),
            Err(_) => Layout::vector(0),
        };
        if runs.rank() > 1 && runs.len() > MAX_NESTED_RUNS {
            return None;
        }
        // The stride of a lone run means nothing.
        let axes = (runs.axes().rev())
            .map(|(extent, stride)| (extent, if extent > 1 { stride } else { 0 }));
        let is_aligned =
            |(_, stride): (_, usize)| stride.wrapping_mul(param.size).is_multiple_of(WIDE_ACCESS);
        let is_wide =
            step == 1 && address.is_multiple_of(WIDE_ACCESS as u64) && axes.clone().all(is_aligned);
        let pitch = axes.clone().next()?.1;
        let mut strides = Self {
            span,
            is_dense,
            is_wide: is_wide.into(),
            step,
            pitch,
            jump: pitch.wrapping_sub(run_len.wrapping_mul(step)),
            run_len: Divisor::<u64>::new(run_len as u64),
            periods: [Divisor::<u32>::new(0); _],
            jumps: [0; _],
            axes: Axes::default(),
        };
        let mut period = 1;
        for (axis, ((extent, stride), (_, next))) in axes.clone().zip(axes.skip(1)).enumerate() {
            period *= extent;
            strides.periods[axis] = Divisor::<u32>::new(period as u32);
            strides.jumps[axis] = next.wrapping_sub(extent.wrapping_mul(stride));
        }
        Some(strides)
    }

    /// Makes it one of the views that share a launch's slots.
    pub(crate) fn share(&mut self, axes: Axes, is_wide: bool) {
        (self.axes, self.is_wide) = (axes, is_wide.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Access, Sharing};

    #[test]
    fn a_divisor_agrees_with_division_at_the_edges() {
        macro_rules! check {
            ($word:ty) => {
                let top = <$word>::MAX / 2;
                let powers = (1..<$word>::BITS).map(|bit| (1 as $word) << bit);
                let near = powers.flat_map(|power| [power - 1, power, power + 1, power / 3 + 1]);
                for divisor in near.chain(1..200).filter(|divisor| *divisor <= top + 1) {
                    let last = top / divisor * divisor;
                    let numbers = [0, divisor - 1, divisor, last.max(1) - 1, last, top];
                    for number in numbers.map(|number| number.min(top)) {
                        let found = Divisor::<$word>::new(divisor).quotient(number);
                        assert_eq!(found, number / divisor, "{number} / {divisor}");
                    }
                }
            };
        }
        check!(u32);
        check!(u64);
    }

    #[test]
    fn indices_beyond_32_bits_find_their_elements() {
        let param = Param::of::<f32>(1, Access::Read, Sharing::Elements);
        let of = |shape: &[usize], strides: &[usize]| {
            Strides::new(&param, 0, Layout::new(shape, strides).unwrap())
        };

        let nested = of(&[3, 1 << 29, 1000], &[5, 1 << 20, 2]).unwrap();
        let index = (2 * (1 << 29) + 123_456_789) * 1000 + 999;
        assert_eq!(nested.element(index), 2 * 5 + (123_456_789 << 20) + 999 * 2);

        let pitched = of(&[1 << 40, 3], &[4, 1]).unwrap();
        assert_eq!(pitched.element((3 << 39) + 2), (4 << 39) + 2);

        assert!(of(&[5, 1 << 29, 1000], &[5, 1 << 20, 2]).is_none());
    }
}

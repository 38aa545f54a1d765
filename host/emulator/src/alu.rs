//! The shape of an instruction that only computes: a function from rows of lanes to one row.
//!
//! A register's bits above its type's width are unspecified. Whatever reads them masks them off,
//! so the commonest operations never need to know their width.

use warpsmith_ptx::Type;

use crate::softfloat::{Format, Rounding};
use crate::values::Values;

pub const WARP: usize = 32;

/// One register across a warp.
pub type Row = [u64; WARP];

/// A row that starts on a line of the CPU's cache.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Aligned(pub Row);

/// Copies the lanes in `mask`, with no branch for each.
#[inline(always)]
pub fn blend(to: &mut Row, mask: u32, from: &Row) {
    if mask == u32::MAX {
        *to = *from;
        return;
    }
    for lane in 0..WARP {
        let is_set = u64::from(mask) & 1 << lane != 0;
        to[lane] = std::hint::select_unpredictable(is_set, from[lane], to[lane]);
    }
}

/// The lanes in which a predicate holds.
#[inline(always)]
pub fn holds(predicate: &Row) -> u32 {
    let mut mask = 0;
    for (lane, value) in predicate.iter().enumerate() {
        mask |= (value & 1) << lane;
    }
    mask as u32
}

/// The lanes whose bits are set in `mask`, from the lowest.
#[inline(always)]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lanes that pass `test`.
#[inline(always)]
pub fn mask_of(test: impl Fn(usize) -> bool) -> u32 {
    (0..WARP).fold(0, |mask, lane| mask | u32::from(test(lane)) << lane)
}

/// What an instruction's modifiers say.
#[derive(Clone, Copy)]
pub struct Mode {
    /// The operands' type.
    pub ty: Type,
    /// The result's type, which differs in `cvt`.
    pub to: Type,
    pub rounding: Rounding,
    pub ftz: bool,
    pub sat: bool,
    pub relu: bool,
    /// A choice that only this instruction has, such as the orderings that `setp` accepts.
    pub variant: u8,
    /// It is a `mov` between registers, which `ptxas` does without where it can.
    pub is_move: bool,
}

impl Mode {
    pub fn of(ty: Type) -> Self {
        Self {
            ty,
            to: ty,
            rounding: Rounding::Nearest,
            ftz: false,
            sat: false,
            relu: false,
            variant: 0,
            is_move: false,
        }
    }

    /// The format of the result.
    #[inline]
    pub fn format(&self) -> Format {
        self.to.format().unwrap_or(Format::F64)
    }

    /// A floating-point operand's value, after `.ftz`.
    #[inline]
    pub fn read(&self, bits: u64) -> f64 {
        let format = self.ty.format().unwrap_or(Format::F64);
        format.value(if self.flushes(format) {
            format.flush(bits)
        } else {
            bits
        })
    }

    /// The finished result of an exact operation, which `round` gives in any format.
    pub fn rounded(&self, round: impl Fn(Format) -> u64) -> u64 {
        self.finish(match self.format() {
            format if format != Format::F64 && self.flushes(format) => {
                format.round_and_flush(round)
            }
            format => round(format),
        })
    }

    /// Applies `.ftz`, `.sat` and `.relu` to a floating-point result.
    pub fn finish(&self, bits: u64) -> u64 {
        let format = self.format();
        let bits = if self.flushes(format) {
            format.flush(bits)
        } else {
            bits
        };
        if !(self.sat || self.relu) {
            return bits;
        }
        match format.value(bits) {
            x if x.is_nan() && self.relu => bits,
            x if x > 1.0 && self.sat => format.round(1.0, Rounding::Nearest),
            x if x > 0.0 => bits,
            _ => 0,
        }
    }

    /// In a conversion, `.ftz` applies to the `f32` side only.
    fn flushes(&self, format: Format) -> bool {
        self.ftz && (format == Format::F32 || self.ty == self.to)
    }
}

pub struct Inputs<'a> {
    pub mode: &'a Mode,
    pub rows: [&'a Row; 4],
    /// The lanes whose results are used.
    pub active: u32,
}

pub type Operation = fn(&Inputs, &mut Row);

/// One lane's share of an [`Operation`].
pub type Scalar = fn(&Mode, [u64; 4]) -> u64;

impl Inputs<'_> {
    #[inline(always)]
    pub fn lane(&self, lane: usize) -> [u64; 4] {
        [
            self.rows[0][lane],
            self.rows[1][lane],
            self.rows[2][lane],
            self.rows[3][lane],
        ]
    }

    /// Kept out of line: one copy of this loop serves every rare operation.
    #[inline(never)]
    pub fn each_active(&self, out: &mut Row, scalar: Scalar) {
        let is_packed = self.mode.ty.is_packed();
        for lane in lanes(self.active) {
            out[lane] = match is_packed {
                true => on_elements(scalar, self.mode, self.lane(lane)),
                false => scalar(self.mode, self.lane(lane)),
            };
        }
    }
}

/// Applies `scalar` once, or to each half of a packed type.
#[inline]
pub fn on_elements(scalar: Scalar, mode: &Mode, operands: [u64; 4]) -> u64 {
    let low = scalar(mode, operands);
    if mode.ty.is_packed() {
        low & 0xffff | scalar(mode, operands.map(|x| x >> 16)) << 16
    } else {
        low
    }
}

/// An operation cheap enough to compute for all lanes, in a loop that vectorises.
macro_rules! all_lanes {
    (|$mode:pat_param, $operands:pat_param| $result:expr) => {
        (|inputs: &$crate::alu::Inputs, out: &mut $crate::alu::Row| {
            $crate::simd::vectorised(
                out,
                #[inline(always)]
                |out| {
                    let (mode, [a, b, c, d]) = (*inputs.mode, inputs.rows);
                    let $mode = &mode;
                    for (lane, out) in out.iter_mut().enumerate() {
                        let $operands = [a[lane], b[lane], c[lane], d[lane]];
                        *out = $result;
                    }
                },
            )
        }) as $crate::alu::Operation
    };
}

/// An operation that is computed for active lanes only.
macro_rules! active_lanes {
    ($scalar:expr) => {
        (|inputs: &$crate::alu::Inputs, out: &mut $crate::alu::Row| {
            inputs.each_active(out, $scalar)
        }) as $crate::alu::Operation
    };
}

pub(crate) use {active_lanes, all_lanes};

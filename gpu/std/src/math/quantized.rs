//! Integers of 8 and 4 bits, several to a word.

#![allow(unsafe_code)]

use core::ops::Sub;

use bytemuck::{Pod, cast};
use half::{bf16, f16};
use warpsmith_abi::reflect::architecture;

use crate::model;
use crate::sealed::Sealed;
use crate::unroll::unrolled;

/// `i8` or `u8`: an operand of [`dp4a`].
#[diagnostic::on_unimplemented(message = "`dp4a` multiplies `i8` and `u8`, and not `{Self}`")]
pub trait Byte: Pod + Into<i32> + Sealed {
    #[doc(hidden)]
    const IS_SIGNED: bool;
}

impl Byte for i8 {
    const IS_SIGNED: bool = true;
}

impl Byte for u8 {
    const IS_SIGNED: bool = false;
}

/// `sum` plus the dot product of `a` and `b`, in one instruction. The sum wraps.
///
/// ```
/// # use warpsmith_std::math::dp4a;
/// assert_eq!(dp4a([1_i8, -2, 3, 0], [200_u8, 10, 1, 7], 1000), 1183);
/// ```
#[doc(alias = "__dp4a")]
#[inline(always)]
pub fn dp4a<A: Byte, B: Byte>(a: [A; 4], b: [B; 4], sum: i32) -> i32 {
    let plain = || {
        let [p, q, r, s] = unrolled(|i| a[i].into() * b[i].into());
        sum.wrapping_add(p + q + r + s)
    };
    macro_rules! instruction {
        ($types:literal) => {
            // SAFETY: the instruction only computes with registers.
            unsafe {
                asm_or!(
                    plain(), concat!("dp4a.", $types, " {}, {}, {}, {};"), out(reg32),
                    in(reg32) cast::<_, u32>(a), in(reg32) cast::<_, u32>(b), in(reg32) sum,
                    options(pure, nomem, nostack)
                )
            }
        };
    }
    // The builder's rules for a thread's part of a sum apply only to an addition that it can see.
    if model::is_on() {
        return plain();
    }
    match (A::IS_SIGNED, B::IS_SIGNED) {
        (true, true) => instruction!("s32.s32"),
        (true, false) => instruction!("s32.u32"),
        (false, true) => instruction!("u32.s32"),
        (false, false) => instruction!("u32.u32"),
    }
}

/// `f32`, `f16`, `bf16` or `i8`: what [`unpack_u4`] and [`unpack_i4`] give.
#[diagnostic::on_unimplemented(
    message = "4-bit integers unpack to `f32`, `f16`, `bf16` or `i8`, and not to `{Self}`"
)]
pub trait Unpacked: Pod + Sealed {
    /// `zero_point` is below 16.
    #[doc(hidden)]
    fn unpack(word: u32, zero_point: u32) -> [Self; 8];
}

/// The eight unsigned 4-bit integers of a word, from its low bits up, each less `zero_point`.
///
/// Only the low four bits of `zero_point` count, so a word of zero points needs only a shift. Each result is exact.
///
/// ```
/// # use warpsmith_std::math::unpack_u4;
/// assert_eq!(unpack_u4::<f32>(0xf000_0a98, 8), [0.0, 1.0, 2.0, -8.0, -8.0, -8.0, -8.0, 7.0]);
/// ```
#[doc(alias = "int4", alias = "dequantize", alias = "nibble")]
#[inline(always)]
pub fn unpack_u4<T: Unpacked>(word: u32, zero_point: u32) -> [T; 8] {
    T::unpack(word, zero_point & 15)
}

/// The eight 4-bit integers of a word in two's complement, from its low bits up.
///
/// ```
/// # use warpsmith_std::math::unpack_i4;
/// assert_eq!(unpack_i4::<i8>(0x0000_f871), [1, 7, -8, -1, 0, 0, 0, 0]);
/// ```
#[doc(alias = "int4")]
#[inline(always)]
pub fn unpack_i4<T: Unpacked>(word: u32) -> [T; 8] {
    T::unpack(word ^ 0x8888_8888, 8)
}

/// `word & mask | bits`. Given two constants, `ptxas` would make two instructions of that.
#[inline(always)]
fn insert(word: u32, mask: u32, bits: u32) -> u32 {
    // SAFETY: the instruction only computes with registers.
    unsafe {
        asm_or!(
            word & mask | bits, "lop3.b32 {}, {}, {}, {}, 0xea;", out(reg32),
            in(reg32) word, in(reg32) mask, in(reg32) bits, options(pure, nomem, nostack)
        )
    }
}

/// Four bytes whose low halves are the word's 4-bit integers at `places`.
#[inline(always)]
fn gather(word: u32, places: [usize; 4]) -> u32 {
    // `prmt` numbers the bytes of the word from 0, and those of the shifted word from 4.
    #[cfg(target_os = "cuda")]
    let [a, b, c, d] = unrolled(|i| ((places[i] / 2 + places[i] % 2 * 4) as u32) << (4 * i));
    // SAFETY: the instruction only computes with registers.
    unsafe {
        asm_or!(
            u32::from_le_bytes(places.map(|place| (word >> (4 * place)) as u8)),
            "prmt.b32 {}, {}, {}, {};", out(reg32),
            in(reg32) word, in(reg32) word >> 4, in(reg32) a | b | c | d, options(pure, nomem, nostack)
        )
    }
}

/// An integer goes into the fraction of a power of two at which its lowest bit is worth 1, and that power is
/// then subtracted with the zero point. That is two instructions, and neither is a slow conversion.
impl Unpacked for f32 {
    #[inline(always)]
    fn unpack(word: u32, zero_point: u32) -> [Self; 8] {
        unrolled(|i| {
            let (half, shift) = (word >> (i / 4 * 16), i as u32 % 4 * 4);
            let power = (127 + 23 - shift) << 23;
            Self::from_bits(insert(half, 15 << shift, power))
                - Self::from_bits(power | zero_point << shift)
        })
    }
}

/// As for `f32`, and two at a time. `power` is the value whose last place is worth 1, and `subtract` takes pairs.
#[inline(always)]
fn unpack_pairs<T: Pod>(
    word: u32,
    zero_point: u32,
    power: T,
    subtract: impl Fn(u32, u32) -> u32,
) -> [T; 8] {
    let powers: u32 = cast([power; 2]);
    cast::<[u32; 4], _>(unrolled(|i| {
        let raised = insert(gather(word, [2 * i, 0, 2 * i + 1, 0]), 0x000f_000f, powers);
        subtract(raised, powers | (zero_point * 0x0001_0001))
    }))
}

#[inline(always)]
fn subtract_each<T: Pod + Sub<Output = T>>(a: u32, b: u32) -> u32 {
    let [a, b]: [[T; 2]; 2] = cast([a, b]);
    cast([a[0] - b[0], a[1] - b[1]])
}

impl Unpacked for f16 {
    #[inline(always)]
    fn unpack(word: u32, zero_point: u32) -> [Self; 8] {
        // SAFETY: the instruction only computes with registers.
        let subtract = |a: u32, b: u32| unsafe {
            asm_or!(
                subtract_each::<Self>(a, b), "sub.rn.f16x2 {}, {}, {};", out(reg32),
                in(reg32) a, in(reg32) b, options(pure, nomem, nostack)
            )
        };
        unpack_pairs(
            word,
            zero_point,
            const { Self::from_f32_const(1024.0) },
            subtract,
        )
    }
}

impl Unpacked for bf16 {
    #[inline(always)]
    fn unpack(word: u32, zero_point: u32) -> [Self; 8] {
        let subtract = |a: u32, b: u32| match architecture() {
            ..80 => subtract_each::<Self>(a, b),
            // SAFETY: the instruction only computes with registers, and this architecture has it.
            _ => unsafe {
                asm_or!(
                    subtract_each::<Self>(a, b), "fma.rn.bf16x2 {}, {}, {}, {};", out(reg32),
                    in(reg32) b, in(reg32) cast::<_, u32>([Self::NEG_ONE; 2]), in(reg32) a,
                    options(pure, nomem, nostack)
                )
            },
        };
        unpack_pairs(
            word,
            zero_point,
            const { Self::from_f32_const(128.0) },
            subtract,
        )
    }
}

/// Four at a time. The top bit of each byte is set meanwhile, so that none borrows from the next.
impl Unpacked for i8 {
    #[inline(always)]
    fn unpack(word: u32, zero_point: u32) -> [Self; 8] {
        const TOPS: u32 = 0x8080_8080;
        cast::<[u32; 2], _>(unrolled(|half| {
            let four = gather(word, unrolled(|i| 4 * half + i));
            (insert(four, 0x0f0f_0f0f, TOPS) - zero_point * 0x0101_0101) ^ TOPS
        }))
    }
}

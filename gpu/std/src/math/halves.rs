//! The hardware's instructions, as [stand-ins](warpsmith_abi::reflect::STAND_IN) for `half`'s software.
//!
//! `half` computes in `f32` and rounds again. That gives the correctly rounded result, as these do, since
//! an `f32` has over twice the digits. Its other functions, such as `/`, `max` and `+=`, call the ones here.
//!
//! Each instruction is on one element. `ptxas` pairs those on the two halves of a register.

#![allow(unsafe_code)]

use core::cmp::Ordering;
use core::hint::select_unpredictable;
use core::intrinsics::is_val_statically_known as is_constant;

use bytemuck::cast;
use half::{bf16, f16};
use warpsmith_abi::reflect::architecture;

use super::Float;
use crate::hint::opaque;
use crate::model;

/// Conversions that LLVM can evaluate, as it cannot assembly. With them `x.clamp(ZERO, ONE)` is seen not to
/// panic. They are used only of constants, so no instruction comes of them.
trait Constant: Float {
    fn widen_constant(self) -> f32;
    fn narrow_constant(value: f32) -> Self;
}

/// Here `half`'s type does not hide the language's own.
mod primitive {
    pub type F16 = f16;
}

impl Constant for f16 {
    #[inline(always)]
    fn widen_constant(self) -> f32 {
        primitive::F16::from_bits(self.to_bits()) as f32
    }

    #[inline(always)]
    fn narrow_constant(value: f32) -> Self {
        Self::from_bits((value as primitive::F16).to_bits())
    }
}

impl Constant for bf16 {
    #[inline(always)]
    fn widen_constant(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow_constant(value: f32) -> Self {
        super::element::round_to_bf16(value)
    }
}

#[inline(always)]
fn widen<T: Constant>(x: T) -> f32 {
    select_unpredictable(
        is_constant(cast::<T, u16>(x)),
        x.widen_constant(),
        x.widen(),
    )
}

#[inline(always)]
fn narrow<T: Constant>(x: f32) -> T {
    select_unpredictable(is_constant(x), T::narrow_constant(x), T::narrow(x))
}

/// An instruction of two 16-bit operands, `{a}` and `{b}`, that gives `{r}`.
macro_rules! compute {
    ($half:ident, $template:expr, $a:ident, $b:ident) => {
        // SAFETY: it only computes with registers, and each use is for an architecture that has it.
        $half::from_bits(unsafe {
            let bits;
            core::arch::asm!(
                $template, r = out(reg16) bits, a = in(reg16) $a.to_bits(), b = in(reg16) $b.to_bits(),
                options(pure, nomem, nostack),
            );
            bits
        })
    };
}

/// `setp`, whose result Rust's assembly has no register class for. `ptxas` drops the detour.
macro_rules! compare {
    ($test:ident, $ty:ident, $class:ident, $a:expr, $b:expr) => {{
        let holds: u32;
        // SAFETY: it only computes with registers, and each use is for an architecture that has it.
        unsafe {
            core::arch::asm!(
                concat!(
                    "{{ .reg .pred %holds; setp.", stringify!($test), ".", stringify!($ty),
                    " %holds, {a}, {b}; selp.u32 {r}, 1, 0, %holds; }}"
                ),
                r = out(reg32) holds, a = in($class) $a, b = in($class) $b, options(pure, nomem, nostack),
            );
        }
        holds != 0
    }};
}

/// Defines stand-ins for the methods of an `impl`, or the functions of a module. Each is named as a demangled
/// symbol has it.
macro_rules! stand_ins {
    (impl $owner:expr; $($functions:tt)*) => {
        stand_ins! { mod concat!("<", $owner, ">"); $($functions)* }
    };
    (mod $owner:expr; $(fn $method:ident $params:tt -> $result:ty $body:block)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!(warpsmith_abi::stand_in!(), $owner, "::", stringify!($method)))]
            fn $method $params -> $result $body
        };
    )*};
}

/// `$native` is the first architecture that compares the type.
macro_rules! conversions_and_comparisons {
    ($half:ident, $path:literal, $native:literal) => {
        stand_ins! {
            impl $path;
            fn to_f32(x: $half) -> f32 {
                widen(x)
            }
            fn to_f64(x: $half) -> f64 {
                widen(x).into()
            }
            fn from_f32(x: f32) -> $half {
                narrow(x)
            }
        }
        stand_ins! {
            impl concat!($path, " as core::cmp::PartialOrd");
            fn partial_cmp(a: &$half, b: &$half) -> Option<Ordering> {
                match (a <= b, a >= b) {
                    (false, false) => None,
                    (false, true) => Some(Ordering::Greater),
                    (true, false) => Some(Ordering::Less),
                    (true, true) => Some(Ordering::Equal),
                }
            }
        }
        conversions_and_comparisons!(@tests $half, $path, $native:
            PartialEq eq, PartialOrd lt, PartialOrd le, PartialOrd gt, PartialOrd ge);
    };
    (@tests $half:ident, $path:literal, $native:literal: $($trait:ident $test:ident),*) => {$(
        stand_ins! {
            impl concat!($path, " as core::cmp::", stringify!($trait));
            fn $test(a: &$half, b: &$half) -> bool {
                let holds = if $native <= 75 || architecture() >= $native {
                    compare!($test, $half, reg16, a.to_bits(), b.to_bits())
                } else {
                    compare!($test, f32, reg32, a.widen(), b.widen())
                };
                let are_constant = is_constant(a.to_bits()) & is_constant(b.to_bits());
                select_unpredictable(are_constant, a.widen_constant().$test(&b.widen_constant()), holds)
            }
        }
    )*};
}

conversions_and_comparisons!(f16, "half::binary16::f16", 75);
conversions_and_comparisons!(bf16, "half::bfloat::bf16", 90);

// The `/`, `%`, `sum` and `product` of `f16` go round its public conversions.
stand_ins! {
    mod "half::binary16::arch";
    fn f16_to_f32(bits: u16) -> f32 {
        widen(f16::from_bits(bits))
    }
    fn f32_to_f16(x: f32) -> u16 {
        narrow::<f16>(x).to_bits()
    }
}

/// The builder's rules for a thread's part of a sum apply only to an addition that it can see. This one has the
/// same identity. A sum of constants is hidden, so that LLVM concludes nothing from its value.
#[inline(always)]
fn visible_sum<T: Float>(a: T, b: T) -> T {
    let (a, b) = (cast::<T, u16>(a), cast::<T, u16>(b));
    if is_constant(a) && is_constant(b) {
        return cast(opaque(u32::from(a)) as u16);
    }
    cast(a.wrapping_add(b))
}

/// `.rn` keeps `ptxas` from contracting. `sm_80` has only `fma` for `bf16`, and on later GPUs that is as
/// quick as the others. So each operator is an `fma` with the constant `%k`.
macro_rules! operators {
    ($($trait:ident $method:ident: fma $operands:literal with $k:literal $(, in the model $in_model:ident)?;)*) => {$(
        stand_ins! {
            impl concat!("half::binary16::f16 as core::ops::arith::", stringify!($trait));
            fn $method(a: f16, b: f16) -> f16 {
                $(if model::is_on() { return $in_model(a, b) })?
                compute!(f16, concat!(stringify!($method), ".rn.f16 {r}, {a}, {b};"), a, b)
            }
        }
        stand_ins! {
            impl concat!("half::bfloat::bf16 as core::ops::arith::", stringify!($trait));
            fn $method(a: bf16, b: bf16) -> bf16 {
                $(if model::is_on() { return $in_model(a, b) })?
                if architecture() < 80 {
                    return bf16::narrow(core::ops::$trait::$method(a.widen(), b.widen()));
                }
                compute!(
                    bf16,
                    concat!("{{ .reg .b16 %k; mov.b16 %k, ", $k, "; fma.rn.bf16 {r}, ", $operands, "; }}"),
                    a,
                    b
                )
            }
        }
    )*};
}

operators! {
    // The constants are 1, -1, and the -0 that leaves a zero product its sign.
    Add add: fma "{a}, %k, {b}" with "0x3f80", in the model visible_sum;
    Sub sub: fma "{b}, %k, {a}" with "0xbf80", in the model visible_sum;
    Mul mul: fma "{a}, {b}, %k" with "0x8000";
}

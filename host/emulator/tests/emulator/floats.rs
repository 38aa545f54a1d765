//! Floating-point instructions. Directed rounding is checked against the host's rounding to nearest
//! and the sign of its exact error, which shares nothing with how the emulator rounds.

use half::{bf16, f16};
use proptest::prelude::*;

use crate::support::{assert_cases, evaluate, seeded};

fn triples(value: impl Strategy<Value = u64> + Clone) -> impl Strategy<Value = Vec<[u64; 3]>> {
    prop::collection::vec(prop::array::uniform3(value), 256)
}

fn any_f32() -> impl Strategy<Value = u64> + Clone {
    prop_oneof![prop::num::f32::ANY, -4f32..4.0].prop_map(|x| x.to_bits().into())
}

/// Far from overflow and underflow, so that the error of an operation is itself an `f64`.
fn moderate_f64() -> impl Strategy<Value = u64> + Clone {
    (1f64..2.0, -70..70, any::<bool>())
        .prop_map(|(x, power, minus)| (x * 2f64.powi(power)).to_bits() | u64::from(minus) << 63)
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn same(a: impl Into<f64>, b: impl Into<f64>) -> bool {
    let (a, b) = (a.into(), b.into());
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// The exact result is `$nearest` plus something with the sign of `$error`.
macro_rules! directed {
    ($mode:expr, $nearest:expr, $error:expr) => {
        match ($mode, $nearest) {
            ("rm", x) if $error < 0.0 => x.next_down(),
            ("rp", x) if $error > 0.0 => x.next_up(),
            ("rz", x) if $error < 0.0 && x > 0.0 => x.next_down(),
            ("rz", x) if $error > 0.0 && x < 0.0 => x.next_up(),
            (_, x) => x,
        }
    };
}

const MODES: [&str; 4] = ["rn", "rz", "rm", "rp"];

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, max_shrink_iters: 0, ..seeded() })]

    /// `.ftz` takes the emulator off the host's own instructions.
    #[test]
    fn f32_to_nearest_matches_the_host(inputs in triples(any_f32())) {
        type Reference = fn(f32, f32, f32) -> f32;
        let cases: [(&str, &str, Reference); 7] = [
            ("add", "a, b", |a, b, _| a + b),
            ("sub", "a, b", |a, b, _| a - b),
            ("mul", "a, b", |a, b, _| a * b),
            ("div", "a, b", |a, b, _| a / b),
            ("fma", "a, b, c", f32::mul_add),
            ("sqrt", "a", |a, _, _| a.sqrt()),
            ("rcp", "a", |a, _, _| 1.0 / a),
        ];
        for ((opcode, operands, reference), ftz) in cases.into_iter().flat_map(|case| [(case, ""), (case, ".ftz")]) {
            let flush = |x: f32| if x.is_subnormal() && !ftz.is_empty() { 0f32.copysign(x) } else { x };
            let code = format!("{opcode}.rn{ftz}.f32 d, {operands}");
            for (input, found) in inputs.iter().zip(evaluate(&code, [32; 2], &inputs)) {
                let [a, b, c] = input.map(single).map(flush);
                let expected = flush(reference(a, b, c));
                // A GPU flushes some results that round up to this. Its recorded answers say which.
                let may_flush = !ftz.is_empty() && expected.abs() == f32::MIN_POSITIVE;
                let is_flushed = may_flush && same(single(found), 0f32.copysign(expected));
                prop_assert!(same(single(found), expected) || is_flushed, "`{}` on {:?}", code, [a, b, c]);
            }
        }
    }

    #[test]
    fn f64_rounds_in_each_direction(inputs in triples(moderate_f64())) {
        type Reference = fn(f64, f64) -> (f64, f64);
        let cases: [(&str, Reference); 5] = [
            ("add.M.f64 d, a, b", |a, b| (a + b, if a.abs() > b.abs() { b - (a + b - a) } else { a - (a + b - b) })),
            ("mul.M.f64 d, a, b", |a, b| (a * b, a.mul_add(b, -(a * b)))),
            ("div.M.f64 d, a, b", |a, b| (a / b, (-a / b).mul_add(b, a) * b)),
            ("sqrt.M.f64 d, a", |a, _| (a.sqrt(), a.sqrt().mul_add(-a.sqrt(), a))),
            // The error of a product is exact, and so the same in every mode.
            ("mul.rn.f64 c, a, b; neg.f64 c, c; fma.M.f64 d, a, b, c", |a, b| (a.mul_add(b, -(a * b)), 0.0)),
        ];
        for ((code, reference), mode) in cases.into_iter().flat_map(|case| MODES.map(|mode| (case, mode))) {
            for (input, found) in inputs.iter().zip(evaluate(&code.replace('M', mode), [64; 2], &inputs)) {
                let (nearest, error) = reference(f64::from_bits(input[0]), f64::from_bits(input[1]));
                prop_assert!(same(f64::from_bits(found), directed!(mode, nearest, error)), "`{}`, {}", code, mode);
            }
        }
    }

    /// The product of two `f32`s is exact in `f64`, and reaches overflow and the subnormals.
    #[test]
    fn f32_rounds_in_each_direction(inputs in triples(any_f32())) {
        let narrowed = "cvt.f64.f32 %d1, a; cvt.f64.f32 %d2, b; mul.f64 %d1, %d1, %d2; cvt.M.f32.f64 d, %d1";
        for (code, mode) in ["mul.M.f32 d, a, b", narrowed].into_iter().flat_map(|code| MODES.map(|mode| (code, mode))) {
            for (input, found) in inputs.iter().zip(evaluate(&code.replace('M', mode), [32; 2], &inputs)) {
                let exact = f64::from(single(input[0])) * f64::from(single(input[1]));
                let expected = directed!(mode, exact as f32, exact - f64::from(exact as f32));
                prop_assert!(same(single(found), expected), "`{}`, {}, of {:e}", code, mode, exact);
            }
        }
    }

    #[test]
    fn integers_round_in_each_direction(inputs in triples((any::<i64>(), 0..64).prop_map(|(x, shift)| (x >> shift) as u64))) {
        for mode in MODES {
            for (input, found) in inputs.iter().zip(evaluate(&format!("cvt.{mode}.f32.s64 d, a"), [32, 64], &inputs)) {
                let (exact, nearest) = (i128::from(input[0] as i64), input[0] as i64 as f32);
                prop_assert_eq!(single(found), directed!(mode, nearest, (exact - nearest as i128) as f32));
            }
        }
    }

    #[test]
    fn halves_match_the_half_crate(inputs in triples(prop_oneof![any_f32(), any::<u32>().prop_map(u64::from)])) {
        type Reference = fn(u64, u64) -> f32;
        let cases: [(&str, Reference); 4] = [
            ("cvt.rn.f16.f32 %h0, a; cvt.f32.f16 d, %h0", |a, _| f16::from_f32(single(a)).into()),
            ("cvt.rn.bf16.f32 %h0, a; cvt.f32.bf16 d, %h0", |a, _| bf16::from_f32(single(a)).into()),
            ("mul.f16x2 a, a, b; mov.b32 {%h0, %h1}, a; cvt.f32.f16 d, %h1", |a, b| {
                (f16::from_bits((a >> 16) as u16) * f16::from_bits((b >> 16) as u16)).into()
            }),
            ("sub.bf16x2 a, a, b; mov.b32 {%h0, %h1}, a; cvt.f32.bf16 d, %h0", |a, b| {
                (bf16::from_bits(a as u16) - bf16::from_bits(b as u16)).into()
            }),
        ];
        for (code, reference) in cases {
            for (&[a, b, _], found) in inputs.iter().zip(evaluate(code, [32; 2], &inputs)) {
                prop_assert!(same(single(found), reference(a, b)), "`{}` on {:x?}", code, [a, b]);
            }
        }
    }
}

#[test]
fn nans_zeros_and_saturation_follow_ptx() {
    assert_cases(&[
        ("min.f32 %r0, 0f7FC00000, 1.0", 0x3f80_0000),
        ("max.f32 %r0, 1.0, 0f7FC00000", 0x3f80_0000),
        ("min.NaN.f32 %r0, 0f7FC00000, 1.0", 0x7fff_ffff),
        ("min.f32 %r0, 0f00000000, 0f80000000", 0x8000_0000),
        ("max.f32 %r0, 0f80000000, 0f00000000", 0),
        ("max.xorsign.abs.f32 %r0, -2.0, 1.0", 0xc000_0000),
        ("sub.rm.f32 %r0, 1.0, 1.0", 0x8000_0000),
        ("add.sat.f32 %r0, 0.75, 0.75", 0x3f80_0000),
        ("add.sat.f32 %r0, 0f7FC00000, 0.75", 0),
        ("neg.f32 %r0, 0f7fc00001", 0x7fff_ffff),
        (
            "abs.f64 %d0, 0dfff8000000000000; mov.b64 {_, %r0}, %d0",
            0xfff8_0000,
        ),
        ("abs.ftz.f32 %r0, 0f80000001", 0),
        ("copysign.f32 %r0, -1.0, 2.0", 0xc000_0000),
        ("set.ne.u32.f32 %r0, 0f7FC00000, 1.0", 0),
        ("set.neu.u32.f32 %r0, 0f7FC00000, 1.0", u32::MAX),
        ("set.eq.ftz.u32.f32 %r0, 0f00000001, 0f80000000", u32::MAX),
        (
            "testp.subnormal.f32 %p0, 0f00000001; selp.b32 %r0, 1, 0, %p0",
            1,
        ),
        (
            "testp.finite.f32 %p0, 0f7F800000; selp.b32 %r0, 1, 0, %p0",
            0,
        ),
        (
            "mov.b32 %r1, 0x3c004000; mov.b32 %r2, 0x40003c00; set.lt.u32.f16x2 %r0, %r1, %r2",
            0xffff_0000,
        ),
    ]);
}

#[test]
fn conversions_round_and_clamp() {
    assert_cases(&[
        ("cvt.rni.s32.f32 %r0, 2.5", 2),
        ("cvt.rmi.s32.f32 %r0, -0.5", u32::MAX),
        ("cvt.rzi.u32.f32 %r0, -3.0", 0),
        ("cvt.rzi.s32.f64 %r0, 1e+30", 0x7fff_ffff),
        ("cvt.rzi.s32.f32 %r0, 0f7FC00000", 0),
        ("cvt.rzi.s32.f64 %r0, 0d7FF8000000000000", 0x8000_0000),
        ("cvt.rpi.f32.f32 %r0, -0.5", 0x8000_0000),
        ("cvt.rn.f16x2.f32 %r0, 1.0, -2.0", 0x3c00_c000),
        ("cvt.rn.relu.bf16x2.f32 %r0, 1.0, -2.0", 0x3f80_0000),
        ("cvt.rn.satfinite.f16x2.f32 %r0, 1e9, -1e9", 0x7bff_fbff),
    ]);
}

#[test]
fn approximations_are_exact_at_easy_points() {
    assert_cases(&[
        ("ex2.approx.ftz.f32 %r0, 3.0", 8f32.to_bits()),
        ("lg2.approx.f32 %r0, 8.0", 3f32.to_bits()),
        ("rsqrt.approx.f32 %r0, 4.0", 0.5f32.to_bits()),
        ("sin.approx.f32 %r0, 1.5707963", 1f32.to_bits()),
        ("cos.approx.f32 %r0, 3.1415927", (-1f32).to_bits()),
        ("tanh.approx.f32 %r0, 0f7F800000", 1f32.to_bits()),
        ("div.full.f32 %r0, 1e38, 1e38", 1f32.to_bits()),
        ("div.approx.f32 %r0, 1e38, 1e38", 0),
        (
            "rcp.approx.ftz.f64 %d0, 3.0; mov.b64 {%r1, %r0}, %d0; xor.b32 %r0, %r0, %r1",
            0x3fd5_5555,
        ),
    ]);
}

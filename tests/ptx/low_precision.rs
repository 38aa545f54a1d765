//! Narrow elements get the hardware's instructions.
//!
//! A failure here may mean that a release of `half` or of rustc has hidden a function from its stand-in.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_fixtures_math::halves::{self, in_bf16, in_f16};
use warpsmith_fixtures_math::quantized;
use warpsmith_tests::assert_mentions;

use crate::{bodies, count, modules};

#[test]
fn a_product_and_a_sum_of_halves_are_two_instructions() -> Result<()> {
    let kernel = in_f16::multiply_add_f16(empty!(), empty!(), empty!()).kernel();
    for body in bodies(kernel, "multiply_add_f16$aligned") {
        // Without `.rn`, ptxas could fuse the two.
        let [products, sums] = ["mul.rn.f16", "add.rn.f16"].map(|opcode| count(body, &[opcode]));
        assert!(products >= 8 && sums == products, "{body}");
        assert_eq!(
            count(body, &["fma", "cvt.f32", "cvt.rn", "call"]),
            0,
            "{body}"
        );
    }
    let kernel = in_bf16::multiply_add_bf16(empty!(), empty!(), empty!()).kernel();
    let [old, new] = bodies(kernel, "multiply_add_bf16$aligned");
    assert!(
        !old.contains("fma") && new.matches("fma.rn.bf16").count() >= 16,
        "{new}"
    );
    assert!(!new.contains(".f32"), "{new}");
    Ok(())
}

#[test]
fn halves_convert_and_compare_in_hardware() -> Result<()> {
    let tests = |ty| ["eq", "lt", "le", "gt", "ge"].map(|test| format!("setp.{test}.{ty}"));
    for ptx in modules(in_f16::results_f16(empty!(), empty!(), empty!()).kernel()) {
        assert_mentions(
            ptx,
            &["cvt.f32.f16", "cvt.rn.f16.f32", "add.rn.f16", "sub.rn.f16"],
        );
        assert_mentions(ptx, &tests("f16").each_ref().map(String::as_str));
        // `half` widens a subnormal by counting its leading zeros.
        assert_eq!(count(ptx, &["clz"]), 0, "{ptx}");
    }
    let [_, ptx] = modules(in_bf16::results_bf16(empty!(), empty!(), empty!()).kernel());
    assert_mentions(ptx, &["cvt.rn.bf16.f32"]);
    assert_mentions(ptx, &tests("bf16").each_ref().map(String::as_str));
    assert_eq!(count(ptx, &["clz"]), 0, "{ptx}");
    Ok(())
}

#[test]
fn a_clamp_of_halves_between_constants_cannot_panic() -> Result<()> {
    let kernels = [
        in_f16::clamp_f16(empty!()).kernel(),
        in_bf16::clamp_bf16(empty!()).kernel(),
    ];
    for ptx in kernels.into_iter().flat_map(modules) {
        assert_eq!(count(ptx, &["call", "exit", "cvt.rn"]), 0, "{ptx}");
    }
    Ok(())
}

#[test]
fn an_atomic_sum_of_halves_is_one_instruction_where_there_is_one() -> Result<()> {
    let loops = |kernel| modules(kernel).map(|ptx| ptx.contains(".cas.b16"));
    let kernel = halves::add_each_f16(empty!(), empty!(), empty!()).kernel();
    assert_eq!(loops(kernel), [false, false]);
    let kernel = halves::add_each_bf16(empty!(), empty!(), empty!()).kernel();
    assert_eq!(loops(kernel), [true, false]);
    Ok(())
}

#[test]
fn bytes_convert_in_hardware_where_it_can() -> Result<()> {
    let kernels = [
        (
            quantized::widen_e4m3(empty!(), empty!()).kernel(),
            "cvt.rn.f16x2.e4m3x2",
        ),
        (
            quantized::narrow_e4m3(empty!(), empty!()).kernel(),
            "cvt.rn.satfinite.e4m3x2.f32",
        ),
        (
            quantized::narrow_e5m2(empty!(), empty!()).kernel(),
            "cvt.rn.satfinite.e5m2x2.f32",
        ),
    ];
    for (kernel, opcode) in kernels {
        assert_eq!(
            modules(kernel).map(|ptx| ptx.contains(opcode)),
            [false, true]
        );
    }
    for ptx in modules(quantized::dot_each(empty!(), empty!()).kernel()) {
        assert_mentions(
            ptx,
            &[
                "dp4a.s32.s32",
                "dp4a.s32.u32",
                "dp4a.u32.s32",
                "dp4a.u32.u32",
            ],
        );
    }
    Ok(())
}

//! The options for floats in `#[kernel(..)]`: what each changes, and what none may reach.

use anyhow::{Result, ensure};
use warpsmith::{Call, Device};
use warpsmith_fixtures_math::fast;
use warpsmith_std::bf16;
use warpsmith_testing::prelude::*;
use warpsmith_testing::proptest::array::{uniform2, uniform3, uniform6};
use warpsmith_testing::{Element, expect, expect_near};

crate::cases! {
    contraction_rounds_once_in_its_own_kernel_alone,
    a_contracted_sum_takes_each_product_unrounded,
    a_kept_value_is_rounded_alike_in_every_pass,
    no_option_reaches_the_float_methods,
    no_option_reaches_a_quotient_of_halves,
    ftz_flushes_operands_and_results,
    approximations_keep_their_bounds_and_leave_the_other_exact,
    each_option_has_its_instructions_and_ptxas_may_fuse_none: crate::Needs::Emulator,
}

fn runner(device: &Device) -> Runner {
    Runner::on(device).cases(12)
}

fn fused([a, b, c, d, e, f]: [f32; 6]) -> [f32; 12] {
    let (wide_a, wide_b) = (f64::from(a), f64::from(b));
    [
        a.mul_add(b, c),
        a.mul_add(c, -b),
        (-a).mul_add(d, c),
        a.mul_add(e, b * c),
        (-c).mul_add(d, e),
        a.mul_add(f, b),
        [c, d, e].iter().fold(1.0, |sum, &k| b.mul_add(sum, k)),
        b.mul_add(e, d * f),
        (wide_a / 3.0).mul_add(wide_b, -(wide_a * wide_b / 3.0)) as f32,
        // These count on each rounding, and so keep the host's bits.
        fast::sum_error(c, e, f),
        fast::upper_half(d),
        f - warpsmith_std::GpuFloat::exp(d * e),
    ]
}

fn contraction_rounds_once_in_its_own_kernel_alone(device: &Device) -> Result<()> {
    let rows = prop_oneof![uniform6(-4.0..4.0_f32), uniform6(values::<f32>())];
    runner(device).check(elements(rows), |case, x| {
        let (input, mut out) = (case.input(&x)?, case.output(x.len())?);
        case.launch(fast::fused_sums(&input, &mut out))?;
        out.expect(x.iter().copied().map(fused))?;
        case.launch(fast::plain_sums(&input, &mut out))?;
        out.expect(x.iter().copied().map(fast::sums))
    })
}

fn a_contracted_sum_takes_each_product_unrounded(device: &Device) -> Result<()> {
    // One thread has all four. The third product rounds to 1, and the sum would then be 0.
    let (a, b) = (1.0 + f32::EPSILON, 1.0 - f32::EPSILON);
    let stream = device.stream()?;
    let (a, b) = ([-1.0, 0.0, a, 0.0], [1.0, 0.0, b, 0.0]);
    let (a, b, mut total) = (stream.upload(&a)?, stream.upload(&b)?, stream.zeros(1)?);
    stream.launch(fast::fused_dot(&a, &b, &mut total).grid(1).block(1))?;
    expect(&stream.download(&total)?, [-f32::EPSILON * f32::EPSILON])
}

fn a_kept_value_is_rounded_alike_in_every_pass(device: &Device) -> Result<()> {
    // A warp holds only 1,024 of the row's values.
    const COLS: usize = 3000;
    let mut random = fastrand::Rng::with_seed(0);
    let x = Vec::from_iter((0..COLS).map(|_| random.f32()));
    let stream = device.stream()?;
    let (input, mut out) = (stream.upload(&x)?, stream.zeros(COLS)?);
    let call = fast::below_greatest(input.matrix(1, COLS)?, 0.7, out.matrix_mut(1, COLS)?);
    stream.launch(call.block((32, 1)))?;
    let greatest = x.iter().map(|x| x * 0.7).fold(0.0, f32::max);
    expect(
        &stream.download(&out)?,
        x.iter().map(|x| x * 0.7 - greatest),
    )
}

fn no_option_reaches_the_float_methods(device: &Device) -> Result<()> {
    runner(device).check(elements(uniform2(values::<f32>())), |case, x| {
        let (mut out, mut products) = (case.output(x.len())?, case.output(x.len())?);
        case.launch(fast::fast_methods(
            &case.input(&x)?,
            &mut out,
            &mut products,
        ))?;
        out.expect(x.iter().copied().map(fast::methods))?;
        let fused = |[a, b]: [f32; 2]| flush(a).mul_add(flush(b), flush(a));
        expect_flushed(&products.read()?, x.iter().copied().map(fused))
    })
}

fn flush(x: f32) -> f32 {
    if x.is_subnormal() {
        0.0_f32.copysign(x)
    } else {
        x
    }
}

fn expect_flushed(found: &[f32], unflushed: impl Iterator<Item = f32>) -> Result<()> {
    let expected = found.iter().zip(unflushed).map(|(found, result)| {
        // The hardware flushes some results that the host rounds up to the least normal number.
        let zero = 0.0_f32.copysign(result);
        match result.abs() == f32::MIN_POSITIVE && found.is_same(&zero) {
            true => zero,
            false => flush(result),
        }
    });
    expect(found, expected)
}

fn no_option_reaches_a_quotient_of_halves(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // The subnormals, and the least normal numbers.
    let small = Vec::from_iter((0..512).map(bf16::from_bits));
    for divisor in [1.0, 3.0, 0.3].map(bf16::from_f32) {
        let (divisors, mut out) = (stream.upload(&[divisor; 512])?, stream.zeros(512)?);
        stream.launch(fast::quotient_of_halves(
            &stream.upload(&small)?,
            &divisors,
            &mut out,
        ))?;
        ensure!(
            stream
                .download(&out)?
                .into_iter()
                .eq(small.iter().map(|&x| x / divisor))
        );
    }
    Ok(())
}

fn ftz_flushes_operands_and_results(device: &Device) -> Result<()> {
    runner(device).check(elements(uniform3(values::<f32>())), |case, x| {
        let mut out = case.output(x.len())?;
        case.launch(fast::flushed(&case.input(&x)?, &mut out))?;
        let results = x.iter().flat_map(|x| fast::operations(x.map(flush)));
        expect_flushed(out.read()?.as_flattened(), results)
    })
}

fn approximations_keep_their_bounds_and_leave_the_other_exact(device: &Device) -> Result<()> {
    // The largest divisors are those for which `div.approx` gives zero.
    let pairs = prop_oneof![uniform2(0.01..100.0_f32), uniform2(1e38..3e38_f32)];
    runner(device).check(elements(pairs), |case, x| {
        let (input, mut out) = (case.input(&x)?, case.output(x.len())?);
        let wide = || x.iter().map(|pair| pair.map(f64::from));

        case.launch(fast::quick_quotient(&input, &mut out))?;
        let near = wide().flat_map(|[a, b]| [Near::ulps(a / b, 2.5), Near::exactly(a.sqrt())]);
        expect_near(out.read()?.as_flattened(), near)?;

        case.launch(fast::quick_root(&input, &mut out))?;
        let root = |a: f64| Near::relative(a.sqrt(), f32::EPSILON.into());
        let near = wide().flat_map(|[a, b]| [Near::exactly(a / b), root(a)]);
        expect_near(out.read()?.as_flattened(), near)
    })
}

fn each_option_has_its_instructions_and_ptxas_may_fuse_none(device: &Device) -> Result<()> {
    let check = |call: Call<'_>, present: &[&str], absent: &[&str]| {
        let kernel = call.kernel();
        let (name, ptx) = (kernel.name(), kernel.ptx().unwrap());
        let has = |opcode: &&str| ptx.contains(&format!("\t{opcode}"));
        ensure!(present.iter().all(has), "`{name}` lacks one of {present:?}");
        let unrounded = ["add.f", "sub.f", "mul.f", "add.ftz", "sub.ftz", "mul.ftz"];
        let wrong = absent.iter().chain(&unrounded).find(|opcode| has(opcode));
        ensure!(wrong.is_none(), "`{name}` has {wrong:?}");
        Ok(())
    };
    let stream = device.stream()?;
    let (x, pairs) = (stream.zeros(0)?, stream.zeros(0)?);
    let (mut total, mut out) = (stream.zeros(1)?, stream.zeros(0)?);
    check(fast::fused_dot(&x, &x, &mut total), &["fma.rn.f32"], &[])?;
    check(
        fast::fused_sums(&stream.zeros(0)?, &mut stream.zeros(0)?),
        &["fma.rn.f64", "div.rn.f64"],
        &["fma.rn.ftz"],
    )?;
    check(
        fast::fast_methods(&pairs, &mut stream.zeros(0)?, &mut total),
        &["fma.rn.ftz.f32"],
        &["div.full", "sqrt.approx"],
    )?;
    let [exact, quick] = [["div.rn", "sqrt.rn"], ["div.full.f32", "sqrt.approx.f32"]];
    let [first, second] = [[quick[0], exact[1]], [exact[0], quick[1]]];
    check(fast::quick_quotient(&pairs, &mut out), &first, &second)?;
    check(fast::quick_root(&pairs, &mut out), &second, &first)
}

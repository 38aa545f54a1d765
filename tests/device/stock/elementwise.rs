//! The elementwise kernels.

use std::f64::consts::FRAC_2_PI;

use anyhow::Result;
use proptest::prelude::*;
use warpsmith::{Arg, Device, Kernel, LaunchConfig};
use warpsmith_kernels as kernels;
use warpsmith_testing::{Case, Layout, Near, Number, Runner, elements, layouts, lengths, values};

use super::support::EPSILON;
use crate::arithmetic::{add, multiply};
use crate::cases;

cases! {
    vector_add_matches_the_cpu,
    increment_matches_the_cpu,
    realtime_fused_matches_the_cpu,
    fused_chain_is_near_the_cpu,
    every_pair_of_awkward_values_works,
    every_short_length_works_at_every_offset,
    the_bulk_entry_points_work,
}

fn vector_add(case: &Case<'_>, pairs: &[(f32, f32)], layout: Layout) -> Result<()> {
    let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let (a, b) = (case.input(&a)?, case.input(&b)?);
    let mut sum = case.output(pairs.len())?;
    case.launch(layout.shape(kernels::vector_add(&a, &b, &mut sum)))?;
    sum.expect(pairs.iter().map(|&(a, b)| add(a, b)))
}

fn increment(case: &Case<'_>, old: &[f32], offset: f32, layout: Layout) -> Result<()> {
    let mut data = case.input(old)?;
    case.launch(layout.shape(kernels::increment(&mut data, offset)))?;
    data.expect(old.iter().map(|&x| add(x, offset)))
}

fn realtime_fused(case: &Case<'_>, len: usize, layout: Layout) -> Result<()> {
    let mut out = case.output(len)?;
    case.launch(layout.shape(kernels::realtime_fused(&mut out)))?;
    out.expect((0..len).map(ramp))
}

pub fn ramp(i: usize) -> f32 {
    multiply(multiply(i as f64 as f32, 0.001), 2.0)
}

fn fused_chain(case: &Case<'_>, pairs: &[(f32, f32)], layout: Layout) -> Result<()> {
    let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let a = case.input(&a)?;
    let b = case.input(&b)?;
    let mut out = case.output(pairs.len())?;
    case.launch(layout.shape(kernels::fused_chain(&a, &b, &mut out)))?;
    let expected = pairs.iter().map(|&(a, b)| {
        let (x, a) = (f64::from(add(multiply(add(a, b), 0.5), 1.0)), f64::from(a));
        let gelu = 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh());
        // `1 + tanh` cancels for a negative `x`, so the error goes with `x`, not with the result.
        Near::within(gelu * a, 4.0 * EPSILON * (x * a).abs())
    });
    out.expect_near(expected)
}

fn fused_chain_is_near_the_cpu(device: &Device) -> Result<()> {
    // Scaled, the ordinary values reach both ends of the curve.
    let pair = (values::<f32>(), values::<f32>().prop_map(|b| b * 4.0));
    Runner::on(device)
        .cases(48)
        .check((elements(pair), layouts()), |case, (pairs, layout)| {
            fused_chain(case, &pairs, layout)
        })
}

fn vector_add_matches_the_cpu(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (elements((values::<f32>(), values::<f32>())), layouts()),
        |case, (pairs, layout)| vector_add(case, &pairs, layout),
    )
}

fn increment_matches_the_cpu(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (elements(values::<f32>()), values::<f32>(), layouts()),
        |case, (data, offset, layout)| increment(case, &data, offset, layout),
    )
}

fn realtime_fused_matches_the_cpu(device: &Device) -> Result<()> {
    Runner::on(device).check((lengths(), layouts()), |case, (len, layout)| {
        realtime_fused(case, len, layout)
    })
}

fn every_pair_of_awkward_values_works(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let case = &Case::new(&stream, &[]);
    let pairs: Vec<_> = f32::AWKWARD
        .iter()
        .flat_map(|&a| f32::AWKWARD.iter().map(move |&b| (a, b)))
        .collect();
    vector_add(case, &pairs, Layout::default())?;
    fused_chain(case, &pairs, Layout::default())?;
    f32::AWKWARD
        .iter()
        .try_for_each(|&offset| increment(case, f32::AWKWARD, offset, Layout::default()))
}

fn every_short_length_works_at_every_offset(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for len in (0..=9).chain([33, 127, 129, 1025]) {
        for offset in 0..4 {
            let (offsets, layout) = ([offset, 0, 0], Layout::default());
            let case = || Case::new(&stream, &offsets);
            let data: Vec<_> = (0..len).map(|i| i as f32 + 0.25).collect();
            let pairs: Vec<_> = data.iter().map(|&x| (x, x * 3.0)).collect();
            vector_add(&case(), &pairs, layout)?;
            fused_chain(&case(), &pairs, layout)?;
            increment(&case(), &data, 1.5, layout)?;
            realtime_fused(&case(), len, layout)?;
        }
    }
    Ok(())
}

/// The runtime takes it only for inputs that are too long for the emulator.
#[allow(unsafe_code)]
fn the_bulk_entry_points_work(device: &Device) -> Result<()> {
    let (stream, a) = (device.stream()?, Vec::from_iter((0..1027).map(ramp)));
    let (both, mut sum) = (stream.upload(&a)?, stream.zeros(a.len())?);
    let (major, minor) = device.info().compute_capability.unwrap_or((9, 0));
    let streaming = |kernel: &Kernel| {
        let ptx = kernel.ptx_for(10 * major + minor).expect("it is embedded");
        device
            .load(ptx)?
            .function(&format!("{}$streaming", kernel.name()))
    };
    let adding = streaming(kernels::vector_add(&both, &both, &mut sum).kernel())?;
    let incrementing = streaming(kernels::increment(&mut sum, 0.0).kernel())?;
    // SAFETY: both launches are aligned, the second with two vectors a thread. The hints check the length for themselves.
    unsafe {
        let args = [
            Arg::slice(&both),
            Arg::slice(&both),
            Arg::slice_mut(&mut sum),
        ];
        stream.launch_raw(&adding, LaunchConfig::new(3, 96), &args)?;
        let args = [Arg::slice_mut(&mut sum), Arg::value(1.0_f32)];
        stream.launch_raw(&incrementing, LaunchConfig::new(5, 32), &args)?;
    }
    assert_eq!(
        stream.download(&sum)?,
        Vec::from_iter(a.iter().map(|&a| add(add(a, a), 1.0)))
    );
    Ok(())
}

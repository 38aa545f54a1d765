//! Chains with several outputs, reductions and scans.

use anyhow::{Result, ensure};
use proptest::prelude::*;
use warpsmith::{Device, Error};
use warpsmith_fixtures_cooperative::fusion as kernels;
use warpsmith_std::f16;
use warpsmith_testing::{Case, Runner, elements, layouts};
use warpsmith_tests::assert_mentions;

use super::{composed, random};
use crate::cases;

cases! {
    a_chain_has_mixed_inputs_outputs_and_totals,
    a_reduction_takes_an_operation_of_the_users,
    a_for_loop_feeds_a_total,
    a_total_has_one_element,
    scans_keep_their_order,
    a_scan_refuses_a_shape_that_could_hang,
    a_stage_comes_from_another_crate,
    several_buffers_are_changed_in_one_pass,
    halves_have_a_least_and_a_greatest,
}

fn a_chain_has_mixed_inputs_outputs_and_totals(device: &Device) -> Result<()> {
    let element = (any::<u8>(), any::<i16>(), -1e6_f32..1e6);
    Runner::on(device).check((elements(element), layouts()), |case, (values, layout)| {
        let (a, b, c): (Vec<_>, Vec<_>, Vec<_>) = values.iter().copied().collect();
        let inputs = (case.input(&a)?, case.input(&b)?, case.input(&c)?);
        let (mut sums, mut halves) = (case.output(a.len())?, case.output(a.len())?);
        let (mut total, mut least) = (case.stream().upload(&[7])?, case.output(1)?);
        case.launch(layout.shape(kernels::mixed(
            &inputs.0,
            &inputs.1,
            &inputs.2,
            &mut sums,
            &mut halves,
            &mut total,
            &mut least,
        )))?;
        let expected = || values.iter().map(|&(a, b, _)| i32::from(a) + i32::from(b));
        sums.expect(expected())?;
        halves.expect(c.iter().map(|c| c / 2.0))?;
        ensure!(case.stream().download(&total)? == [expected().map(i64::from).sum::<i64>()]);
        least.expect([c.iter().copied().fold(f32::INFINITY, f32::min)])
    })
}

fn a_reduction_takes_an_operation_of_the_users(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // More blocks than the last one has threads, too.
    for (len, grid) in [(1, 1), (777, 3), (40_000, 300)] {
        let values = random(len, |r| r.u32(1..500));
        let mut best = stream.zeros(1)?;
        stream.launch(
            kernels::argmax(&stream.upload(&values)?, &mut best)
                .grid(grid)
                .block(32),
        )?;
        let greatest = *values.iter().max().unwrap();
        let first = values.iter().position(|&x| x == greatest).unwrap();
        assert_eq!(stream.download(&best)?, [[greatest.into(), first as u64]]);
    }
    Ok(())
}

fn a_for_loop_feeds_a_total(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (elements(any::<u32>()), layouts()),
        |case, (values, layout)| {
            let (mut x, mut total) = (case.input(&values)?, case.stream().zeros(1)?);
            case.launch(layout.shape(kernels::count_in_a_loop(&mut x, &mut total)))?;
            ensure!(case.stream().download(&total)? == [values.iter().map(|x| x % 2).sum::<u32>()]);
            x.expect(values.iter().map(|x| x / 2))
        },
    )
}

fn a_total_has_one_element(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for len in [0, 2] {
        let error = stream
            .launch(kernels::argmax(&stream.zeros(4)?, &mut stream.zeros(len)?))
            .unwrap_err();
        assert_mentions(
            error,
            &["`argmax`", "`best`", "one element", &format!("not {len}")],
        );
    }
    Ok(())
}

fn scans_keep_their_order(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // A block of 32 takes 512 elements, so the last length has three levels.
    let lengths = [
        (0, 256),
        (1, 256),
        (4099, 256),
        (20_000, 96),
        (17_000, 32),
        (512 * 1024 + 2000, 32),
    ];
    for ((len, block), offset) in lengths.into_iter().zip([0, 1, 0, 1, 0, 0]) {
        let values = random(len, |r| {
            [
                r.u32(..) % 1000 * 2 + 1 - u32::from(r.u32(..9000) == 0),
                r.u32(..),
            ]
        });
        let x = stream.upload(&[&vec![[0; 2]; offset][..], &values].concat())?;
        let (mut functions, mut positions) = (stream.zeros(len)?, stream.zeros(len)?);
        stream.launch(
            kernels::two_scans(&x.view(offset..)?, &mut functions, &mut positions).block(block),
        )?;

        let (mut function, mut position) = ([1, 0], 0_u16);
        let found = stream
            .download(&functions)?
            .into_iter()
            .zip(stream.download(&positions)?);
        for (i, (found, value)) in found.zip(&values).enumerate() {
            function = composed([&function, value]);
            assert_eq!(found, (function, position), "element {i} of {len}");
            position = position.wrapping_add((value[0] % 2) as u16);
        }
    }
    Ok(())
}

fn a_scan_refuses_a_shape_that_could_hang(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut a, mut b) = (
        stream.zeros(10_000)?,
        stream.zeros(10_000)?,
        stream.zeros(10_000)?,
    );
    let error = stream
        .launch(kernels::two_scans(&x, &mut a, &mut b).grid(1))
        .unwrap_err();
    assert!(
        matches!(error, Error::WrongGrid { blocks: 3, .. }),
        "{error}"
    );
    for block in [(48, 1), (32, 2)] {
        let error = stream
            .launch(kernels::two_scans(&x, &mut a, &mut b).block(block))
            .unwrap_err();
        assert_mentions(error, &["`two_scans`", "whole warps"]);
    }
    Ok(())
}

fn a_stage_comes_from_another_crate(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let values = random(1000, |r| r.f32() * 8.0 - 4.0);
    let mut out = Case::new(&stream, &[]).output(values.len())?;
    stream.launch(kernels::borrowed_stage(&stream.upload(&values)?, &mut out))?;
    out.expect(
        values
            .iter()
            .map(|x| warpsmith_fixtures_math::common::gelu(x * 2.0)),
    )
}

fn several_buffers_are_changed_in_one_pass(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (elements((-99..99, -99..99, -99..99)), layouts()),
        |case, (values, layout)| {
            let (position, speed, force): (Vec<_>, Vec<_>, Vec<_>) =
                values.iter().copied().collect();
            let mut old = [case.input(&position)?, case.input(&speed)?];
            let ([a, b], mut sums) = (&mut old, case.stream().zeros(1)?);
            case.launch(layout.shape(kernels::momentum(
                a,
                b,
                &case.stream().upload(&force)?,
                &mut sums,
            )))?;
            a.expect(
                values
                    .iter()
                    .map(|(position, speed, force)| position + speed + force),
            )?;
            b.expect(values.iter().map(|(_, speed, force)| speed + force))?;
            let sum = |values: &[i32]| values.iter().sum::<i32>();
            ensure!(
                case.stream().download(&sums)? == [[sum(&position), sum(&speed) + sum(&force)]]
            );
            Ok(())
        },
    )
}

fn halves_have_a_least_and_a_greatest(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut values = random(3000, |r| f16::from_f32(r.f32()));
    [values[7], values[1500], values[2999]] = [-2.5, f32::NAN, 9.0].map(f16::from_f32);
    let (mut least, mut greatest) = (stream.zeros(1)?, stream.zeros(1)?);
    stream.launch(kernels::half_range(
        &stream.upload(&values)?,
        &mut least,
        &mut greatest,
    ))?;
    assert_eq!(
        [stream.download(&least)?, stream.download(&greatest)?],
        [[values[7]], [values[2999]]]
    );
    Ok(())
}

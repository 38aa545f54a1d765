//! Users' own pipelines, and all the ways in which one can go wrong as it runs.

use anyhow::{Context, Result};
use fastrand::Rng;
use half::{bf16, f16};
use warpsmith::{Device, Error, emulator};
use warpsmith_abi::e4m3;
use warpsmith_fixtures_products::pipelines::{Fault, block_scaled, faulty, greatest, sparse};
use warpsmith_tests::assert_mentions;

use super::on_each_back_end;
use super::scattered::{SHORT_SUMS, SUMS, Scattered, Way, dot};
use crate::{Needs, cases};

cases! {
    transposed_tiles_multiply_and_rows_reduce,
    each_block_of_terms_takes_its_scale,
    a_local_table_and_a_choice_of_operands_steer_the_loads,
    each_fault_is_a_panic_and_no_hang: Needs::Quiet,
    each_fault_is_the_same_panic_in_any_order: Needs::Emulator,
}

fn transposed_tiles_multiply_and_rows_reduce(device: &Device) -> Result<()> {
    on_each_back_end(device, |device, sm| {
        let (stream, random) = (device.stream()?, &mut Rng::with_seed(7));
        for [m, k, n] in [[135, if sm > 75 { 300 } else { 70 }, 70], [5, 0, 8]] {
            let a = Scattered::<f16, 2>::random(&stream, random, [k, m], Way::Rows)?;
            let b = Scattered::<f16, 2>::random(&stream, random, [k, n], Way::Columns)?;
            let mut c = Scattered::<f16, 2>::blank(&stream, random, [m, n], Way::Rows)?;
            let mut tops = Scattered::blank(&stream, random, [m, n.div_ceil(64)], Way::Any)?;
            stream
                .launch(greatest(a.view()?, b.view()?, c.view_mut()?, tops.view_mut()?).grid(3))?;
            let sum = |[row, col]: [usize; 2]| {
                dot(k, SUMS, |term| a.get([term, row]) * b.get([term, col]))
            };
            c.check(&stream, sum)?;
            tops.check(&stream, |[row, tile]| {
                let sums = (64 * tile..n.min(64 * tile + 64)).map(|col| sum([row, col]));
                sums.fold((f64::MIN, 0.0), |most, (sum, error)| {
                    (sum.max(most.0), error.max(most.1))
                })
            })?;
        }
        Ok(())
    })
}

fn each_block_of_terms_takes_its_scale(device: &Device) -> Result<()> {
    on_each_back_end(device, |device, _| {
        let (stream, random, scales) = (device.stream()?, &mut Rng::with_seed(8), [2.0, -0.5]);
        let a = Scattered::<e4m3, 2>::random(&stream, random, [70, 200], Way::Rows)?;
        let b = Scattered::<e4m3, 2>::random(&stream, random, [20, 200], Way::Unaligned)?;
        let mut c = Scattered::<f32, 2>::blank(&stream, random, [70, 20], Way::Rows)?;
        stream.launch(block_scaled(
            a.view()?,
            b.view()?,
            &stream.upload(&scales)?,
            c.view_mut()?,
        ))?;
        c.check(&stream, |[row, col]| {
            let (sum, error) = dot(200, SHORT_SUMS, |term| {
                f64::from(scales[term / 128]) * a.get([row, term]) * b.get([col, term])
            });
            (sum + 1.0, error)
        })
    })
}

fn a_local_table_and_a_choice_of_operands_steer_the_loads(device: &Device) -> Result<()> {
    on_each_back_end(device, |device, _| {
        let (stream, random, is_kept) =
            (device.stream()?, &mut Rng::with_seed(10), [1, 0, 0, 1, 1]);
        let [even, odd, w] = [(9, Way::Rows), (9, Way::Columns), (12, Way::Rows)]
            .map(|(rows, way)| Scattered::<f16, 2>::random(&stream, random, [rows, 300], way));
        let (x, w, marks) = ([even?, odd?], w?, stream.upload(&is_kept)?);
        let mut c = Scattered::<f32, 2>::blank(&stream, random, [9, 12], Way::Rows)?;
        stream.launch(sparse(
            x[0].view()?,
            x[1].view()?,
            w.view()?,
            &marks,
            c.view_mut()?,
        ))?;
        c.check(&stream, |[row, col]| {
            dot(300, SUMS, |term| {
                f64::from(is_kept[term / 64])
                    * x[term / 64 % 2].get([row, term])
                    * w.get([col, term])
            })
        })
    })
}

const DISAGREE: Option<&str> = Some("the roles of this pipeline disagree");

/// Each fault and its message. The right ones come last, to show that the device and the output recover.
const FAULTS: [(Fault, Option<&str>); 12] = [
    (Fault::TooFewPushes, DISAGREE),
    (Fault::OnePushMore, DISAGREE),
    (Fault::EndlessPushes, DISAGREE),
    (Fault::WrongOrder, DISAGREE),
    (Fault::Forgotten, DISAGREE),
    (Fault::PanicBefore, Some("before")),
    (Fault::ProducerPanics, Some("producer")),
    (Fault::ConsumersPanic, Some("consumers")),
    (
        Fault::ElementPanics,
        Some("the len is 1 but the index is 1090"),
    ),
    (Fault::LoopPanics, Some("the len is 1 but the index is 4")),
    (Fault::DroppedProduct, None),
    (Fault::Nothing, None),
];

fn try_each_fault(device: &Device, rows: usize) -> Result<()> {
    let (stream, random) = (device.stream()?, &mut Rng::with_seed(9));
    let a = Scattered::<bf16, 2>::random(&stream, random, [rows, 384], Way::Rows)?;
    let (zeros, mut c) = (
        stream.zeros(1)?,
        Scattered::<f32, 2>::blank(&stream, random, [rows, 64], Way::Rows)?,
    );
    for (fault, message) in FAULTS {
        stream.launch(faulty(a.view()?, fault, &zeros, c.view_mut()?))?;
        match (stream.synchronize(), message) {
            (Err(error @ Error::Panic(_)), Some(message)) => {
                assert_mentions(error, &[message, "pipelines.rs"])
            }
            (result, Some(_)) => panic!("{fault:?} gave {result:?}"),
            (result, None) => {
                result.with_context(|| format!("{fault:?}"))?;
                c.check(&stream, |[row, col]| {
                    dot(384, SUMS, |term| {
                        2.0 * a.get([row, term]) * a.get([col, term])
                    })
                })?;
            }
        }
    }
    Ok(())
}

fn each_fault_is_a_panic_and_no_hang(device: &Device) -> Result<()> {
    on_each_back_end(device, |device, _| {
        try_each_fault(device, if device.is_gpu() { 20_000 } else { 128 })
    })
}

fn each_fault_is_the_same_panic_in_any_order(_: &Device) -> Result<()> {
    (1..4).try_for_each(|seed| {
        try_each_fault(
            &Device::emulator_with(emulator::Config::default().seed(seed))?,
            128,
        )
    })
}

//! Parameters that are `bool`, enums, `Option`s and structs.

use std::num::NonZeroU32;

use anyhow::Result;
use warpsmith::{Device, Error};
use warpsmith_fixtures::parameters::*;
use warpsmith_testing::prelude::{Runner, elements};
use warpsmith_tests::assert_mentions;

use crate::support::{LEN, fails, holding, on_each_schedule, slow_copy, value_of};
use crate::{Needs, cases};

cases! {
    a_bool_an_enum_and_optional_values_arrive,
    every_field_of_nested_structs_arrives,
    each_buffer_may_be_absent,
    views_keep_their_strides_beside_an_absent_one,
    rows_take_an_optional_bias,
    fields_get_their_workspace_shared_memory_and_zeros,
    errors_name_the_field,
    streams_are_ordered_by_the_buffers_inside,
    a_graph_node_can_gain_and_lose_a_buffer,
    poison_follows_the_buffers_inside: Needs::Quiet,
}

const SETTINGS: Settings = Settings {
    flips: false,
    by: 0,
    rule: Rule::Add,
    extra: 0,
};

fn a_bool_an_enum_and_optional_values_arrive(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut out) = (holding(&stream, 100)?, holding(&stream, 0)?);
    for (flips, rule, by, shift, expected) in [
        (false, Rule::Add, None, 0, 110),
        (false, Rule::Subtract, Some(3), 0, 97),
        (false, Rule::Multiply, Some(0), 0, 0),
        (false, Rule::Multiply, Some(3), 1, 600),
        (true, Rule::Add, Some(1), 0, 100_u32.wrapping_neg()),
    ] {
        stream.launch(combine(
            flips,
            &x,
            rule,
            by,
            NonZeroU32::new(shift),
            &mut out,
        ))?;
        assert_eq!(value_of(&stream, &out)?, expected, "{rule:?}");
    }
    Ok(())
}

fn every_field_of_nested_structs_arrives(device: &Device) -> Result<()> {
    let inputs = (elements(0..4_u32), 0..4);
    Runner::on(device)
        .cases(24)
        .check(inputs, |case, (x, bits)| {
            let (enabled, flips, table) = (bits & 1 != 0, bits & 2 != 0, [10, 20, 30, 40]);
            let mut out = case.output(x.len())?;
            let stage = StageArgs {
                enabled,
                table: &case.input(&table)?,
                data: PairArgs(&case.input(&x)?, &mut out),
                settings: Settings {
                    flips,
                    by: 500 << 32,
                    rule: Rule::Subtract,
                    extra: 60,
                },
            };
            case.launch(run_stage(7, stage))?;
            let found = x.iter().map(|&x| if enabled { 10 * (x + 1) } else { x });
            out.expect(found.map(|x| if flips { !x } else { x }.wrapping_sub(567)))
        })
}

fn each_buffer_may_be_absent(device: &Device) -> Result<()> {
    let inputs = (elements((0..1000_u32, 0..1000_u32)), 0..8);
    Runner::on(device)
        .cases(48)
        .check(inputs, |case, (pairs, bits)| {
            let [has_bias, has_copy, has_table] = [1, 2, 4].map(|bit| bits & bit != 0);
            let (x, bias): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let (bias, table) = (case.input(&bias)?, case.input(&[0; 3])?);
            let (mut copy, mut out) = (case.input(&vec![5000; x.len()])?, case.output(x.len())?);
            case.launch(biased(
                has_bias.then_some(&bias),
                &case.input(&x)?,
                has_copy.then_some(&mut copy),
                has_table.then_some(&table),
                &mut out,
            ))?;
            let offset = if has_table { 3 } else { 1000 };
            out.expect((pairs.iter()).map(|(x, bias)| x + bias * u32::from(has_bias) + offset))?;
            copy.expect(x.iter().map(|&x| if has_copy { x } else { 5000 }))
        })
}

fn views_keep_their_strides_beside_an_absent_one(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let numbers = stream.upload(&Vec::from_iter(0..48_u32))?;
    // Runs of 4 are whole vectors, and runs of 3 are not.
    for cols in [4, 3] {
        let x = numbers.tensor_with_strides([2, cols], [8, 1])?;
        let bias = numbers.tensor_with_strides([2, cols], [12, 1])?;
        for has_bias in [false, true] {
            let mut all = stream.zeros(32)?;
            let mut out = all.tensor_with_strides_mut([2, cols], [16, 1])?;
            stream.launch(biased(has_bias.then_some(&bias), &x, None, None, &mut out))?;
            let expected = (0..32).map(|at| match (at / 16, at % 16) {
                (_, col) if col >= cols as u32 => 0,
                (row, col) => 8 * row + col + (12 * row + col) * u32::from(has_bias) + 1000,
            });
            assert_eq!(stream.download(&all)?, Vec::from_iter(expected));
        }
    }
    Ok(())
}

fn rows_take_an_optional_bias(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (rows, cols) in [(3, 128), (5, 37)] {
        let x = stream.upload(&Vec::from_iter(0..(rows * cols) as u32))?;
        let bias = stream.upload(&Vec::from_iter(1..=cols as u32))?;
        for has_bias in [false, true] {
            let mut out = stream.zeros(rows * cols)?;
            let (x, matrix) = (x.matrix(rows, cols)?, out.matrix_mut(rows, cols)?);
            stream.launch(shift_rows(x, has_bias.then_some(&bias), matrix))?;
            let expected = (0..rows * cols).map(|at| at + (at % cols + 1) * usize::from(has_bias));
            assert_eq!(
                stream.download(&out)?,
                Vec::from_iter(expected.map(|x| x as u32))
            );
        }
    }
    Ok(())
}

fn fields_get_their_workspace_shared_memory_and_zeros(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let x = stream.upload(&Vec::from_iter(0..5000_u32))?;
    for (has_counts, has_first, expected) in [
        (false, true, [9, 9]),
        (true, false, [9, 2500]),
        (true, true, [12, 2500]),
    ] {
        let [mut first, mut odd, mut sum] = [(); 3].map(|()| stream.upload(&[9_u32]).unwrap());
        let counts = CountsArgs {
            first: has_first.then_some(&mut first),
            odd: &mut odd,
        };
        let summary = SummaryArgs {
            scratch: 12,
            counts: has_counts.then_some(counts),
            sum: &mut sum,
        };
        stream.launch(summarize(&x, summary))?;
        assert_eq!(
            [value_of(&stream, &first)?, value_of(&stream, &odd)?],
            expected
        );
        assert_eq!(value_of(&stream, &sum)?, 4999 * 2500);
    }
    Ok(())
}

fn errors_name_the_field(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (short, x, mut out) = (stream.zeros(3)?, holding(&stream, 0)?, holding(&stream, 0)?);
    let mut launch = |input, extra| {
        let stage = StageArgs {
            enabled: false,
            table: &short,
            data: PairArgs(input, &mut out),
            settings: Settings { extra, ..SETTINGS },
        };
        stream.launch(run_stage(0, stage))
    };
    let error = fails!(launch(&short, 0), Error::LengthMismatch { .. });
    assert_mentions(error, &["`stage.data.0`", "`stage.data.1`"]);
    let error = fails!(launch(&x, 200), Error::Requirement { .. });
    assert_mentions(error, &["stage.settings.extra < 200"]);

    let result = stream.launch(biased(Some(&short), &x, None, None, &mut out));
    assert_mentions(
        fails!(result, Error::LengthMismatch { .. }),
        &["`bias`", "`x`"],
    );
    Ok(())
}

fn streams_are_ordered_by_the_buffers_inside(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [first, second, third]| {
        let [source, mut late, mut flipped, mut copy, mut out] =
            [5, 0, 0, 0, 0].map(|value| holding(&first, value).unwrap());
        first.launch(slow_copy(device, &source, &mut late))?;
        second.launch(flip_pair(PairArgs(&late, &mut flipped)))?;
        third.launch(biased(None, &flipped, Some(&mut copy), None, &mut out))?;
        assert_eq!(value_of(&first, &copy)?, !5);
        Ok(())
    })
}

fn a_graph_node_can_gain_and_lose_a_buffer(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut out) = (holding(&stream, 1)?, holding(&stream, 0)?);
    let (mut graph, node) = device.record(|g| g.launch(biased(None, &x, None, None, &mut out)))?;
    for bias in [Some(20), None, Some(30)] {
        let buffer = holding(&stream, bias.unwrap_or(0))?;
        graph.set(
            node,
            biased(bias.and(Some(&buffer)), &x, None, None, &mut out),
        )?;
        drop(buffer);
        stream.replay(&mut graph)?;
        assert_eq!(value_of(&stream, &out)?, 1001 + bias.unwrap_or(0));
    }
    Ok(())
}

fn poison_follows_the_buffers_inside(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let [x, mut spoiled, mut copy, mut out] =
        [LEN as u32, 0, 0, 0].map(|value| holding(&stream, value).unwrap());
    let stage = StageArgs {
        enabled: true,
        table: &x,
        data: PairArgs(&x, &mut spoiled),
        settings: SETTINGS,
    };
    stream.launch(run_stage(0, stage))?;
    fails!(stream.synchronize(), Error::Panic(_));

    stream.launch(biased(Some(&spoiled), &x, Some(&mut copy), None, &mut out))?;
    let error = fails!(stream.download(&copy), Error::Panic(_));
    assert_mentions(error, &["`stage.data.1`", "`copy`"]);
    fails!(stream.download(&out), Error::Panic(_));

    // An output that is always written becomes sound again, and one that is absent does not.
    stream.launch(biased(None, &x, None, None, &mut out))?;
    assert_eq!(value_of(&stream, &out)?, LEN as u32 + 1000);
    fails!(stream.download(&copy), Error::Panic(_));
    stream.launch(flip_pair(PairArgs(&x, &mut copy)))?;
    assert_eq!(value_of(&stream, &copy)?, !(LEN as u32));
    Ok(())
}

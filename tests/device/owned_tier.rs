//! Chains, loops and parameters of safe kernels.

use anyhow::Result;
use proptest::prelude::any;
use warpsmith::Device;
use warpsmith_fixtures::owned::{self, Pair};
use warpsmith_testing::{Runner, elements, layouts, lengths, values};

use crate::arithmetic::{add, multiply};
use crate::cases;

cases! {
    update_with_rounds_twice_as_the_host_does,
    a_for_loop_visits_every_element,
    elements_of_different_widths_line_up,
    elements_may_have_any_size,
    an_element_has_one_owner_in_every_loop_and_grid,
    an_input_can_be_read_at_other_indices,
    a_slice_may_have_another_length,
    values_of_every_alignment_arrive,
    kernels_share_a_static,
}

fn update_with_rounds_twice_as_the_host_does(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (
            values::<f32>(),
            elements((values::<f32>(), values::<f32>())),
            layouts(),
        ),
        |case, (a, pairs, layout)| {
            let (x, y): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let (x, mut y) = (case.input(&x)?, case.input(&y)?);
            case.launch(layout.shape(owned::saxpy(a, &x, &mut y)))?;
            y.expect(pairs.iter().map(|&(x, y)| add(multiply(a, x), y)))
        },
    )
}

fn a_for_loop_visits_every_element(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (elements(values::<f32>()), layouts()),
        |case, (data, layout)| {
            let x = case.input(&data)?;
            let mut sum = case.output(data.len())?;
            case.launch(layout.shape(owned::add_in_a_loop(&x, &x, &mut sum)))?;
            sum.expect(data.iter().map(|&x| add(x, x)))?;
            case.launch(layout.shape(owned::increment_in_a_loop(&mut sum, 0.5)))?;
            sum.expect(data.iter().map(|&x| add(add(x, x), 0.5)))
        },
    )
}

fn elements_of_different_widths_line_up(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (elements(any::<(u8, u16)>()), layouts()),
        |case, (pairs, layout)| {
            let (bytes, halves): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let bytes = case.input(&bytes)?;
            let halves = case.input(&halves)?;
            let mut out = case.output(pairs.len())?;
            case.launch(layout.shape(owned::widen(&bytes, &halves, &mut out)))?;
            let expected = (0..)
                .zip(&pairs)
                .map(|(i, &(byte, half))| i * (1 << 32) + u64::from(half) * 256 + u64::from(byte));
            out.expect(expected)
        },
    )
}

fn elements_may_have_any_size(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (elements(any::<([u8; 3], [u32; 5])>()), layouts()),
        |case, (pairs, layout)| {
            let (small, large): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let small = case.input(&small)?;
            let large = case.input(&large)?;
            let mut out = case.output(pairs.len())?;
            case.launch(layout.shape(owned::odd_sizes(&small, &large, &mut out)))?;
            let expected = pairs.iter().map(|(s, l)| {
                [
                    s[0] as u32 ^ l[0],
                    s[1] as u32 ^ l[1] ^ l[2],
                    s[2] as u32 ^ l[3] ^ l[4],
                ]
            });
            out.expect(expected)
        },
    )
}

fn an_element_has_one_owner_in_every_loop_and_grid(device: &Device) -> Result<()> {
    Runner::on(device).check((lengths(), layouts()), |case, (len, layout)| {
        let mut words = case.input(&vec![0; len])?;
        let mut bytes = case.input(&vec![0; len])?;
        case.launch(layout.shape(owned::count_visits(&mut words, &mut bytes)))?;
        words.expect(vec![1; len])?;
        bytes.expect(vec![1; len])
    })
}

fn an_input_can_be_read_at_other_indices(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut out = stream.zeros(6)?;
    stream.launch(owned::differences(
        &stream.upload(&[1, 4, 9, 16, 25, 0])?,
        &mut out,
    ))?;
    assert_eq!(stream.download(&out)?, [1, 3, 5, 7, 9, -25]);
    Ok(())
}

fn a_slice_may_have_another_length(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, indices) = (
        stream.upload(&[0.5, 1.5])?,
        stream.upload(&[1, 0, 0, 1, 1])?,
    );
    let mut out = stream.zeros(5)?;
    stream.launch(owned::gather(&table, &indices, &mut out))?;
    assert_eq!(stream.download(&out)?, [1.5, 0.5, 0.5, 1.5, 1.5]);
    Ok(())
}

fn values_of_every_alignment_arrive(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut out = stream.zeros(9)?;
    stream.launch(owned::echo(
        200,
        3 << 64 | 2,
        -4,
        [],
        [5, 0, 6],
        Pair { low: 7, high: 1.0 },
        2.0,
        &mut out,
    ))?;
    assert_eq!(
        stream.download(&out)?,
        [
            200,
            2,
            3,
            u64::MAX - 3,
            5,
            6,
            7,
            0x3f80_0000,
            0x4000_0000_0000_0000
        ]
    );
    Ok(())
}

fn kernels_share_a_static(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut total = stream.zeros(1)?;
    stream.launch(owned::add_to_total(5).grid(3).block(7))?;
    stream.launch(owned::read_total(&mut total))?;
    assert_eq!(stream.download(&total)?, [[105, 121]]);
    Ok(())
}

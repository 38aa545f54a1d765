//! How many elements a thread takes, elements that are one access, and slices in chains.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_cooperative::drafts as kernels;
use warpsmith_tests::assert_mentions;

use super::random;
use crate::{Needs, cases};

cases! {
    a_heavy_element_has_a_thread_of_its_own,
    a_thread_takes_the_items_that_the_kernel_names,
    large_elements_are_read_at_any_alignment,
    a_slice_is_zipped_at_any_alignment,
    a_row_that_the_device_picks_is_zipped,
    a_slice_that_does_not_fit_is_a_panic: Needs::Quiet,
    choices_and_casts_of_floats_give_the_hosts_values,
    casts_to_few_bits_saturate_as_the_hosts_do,
    a_costly_element_has_a_thread_of_its_own_if_there_are_few,
    arrays_and_copies_give_the_hosts_values,
    rows_that_a_team_does_not_hold_are_summed_whole,
}

const LENGTHS: [usize; 6] = [0, 1, 31, 257, 2048, 4099];

/// The most elements that any thread had.
fn most_of_a_thread(found: &[[u32; 4]]) -> usize {
    let mut counts = BTreeMap::new();
    (found.iter()).for_each(|each| *counts.entry(each[1]).or_insert(0) += 1);
    counts.into_values().max().unwrap_or(0)
}

fn a_heavy_element_has_a_thread_of_its_own(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for len in LENGTHS {
        let values = random(2 * len + 1, |random| random.u8(..));
        let memory = stream.upload(&values)?;
        // Aligned, unaligned and strided.
        for (start, step) in [(0, 1), (1, 1), (1, 2)] {
            let x = memory.view(start..)?.tensor_with_strides([len], [step])?;
            let (mut out, mut total) = (stream.zeros(len)?, stream.zeros(1)?);
            stream.launch(kernels::collatz(&x, &mut out, &mut total))?;
            let steps = (0..len).map(|i| kernels::steps(values[start + step * i]));
            let found = stream.download(&out)?;
            ensure!(found.iter().map(|each| each[0]).eq(steps.clone()));
            ensure!(stream.download(&total)? == [steps.sum()]);
            ensure!(
                most_of_a_thread(&found) == len.min(1),
                "{len}, {start}, {step}"
            );
        }
    }
    Ok(())
}

fn a_thread_takes_the_items_that_the_kernel_names(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (len, items) in LENGTHS
        .into_iter()
        .flat_map(|len| [1, 4, 16, 64].map(|items| (len, items)))
    {
        let values = random(2 * len + 1, |random| random.u8(..));
        let memory = stream.upload(&values)?;
        for (start, step, grid) in [
            (0, 1, None),
            (1, 1, None),
            (0, 2, None),
            (0, 1, Some((1, 2))),
        ] {
            let x = memory.view(start..)?.tensor_with_strides([len], [step])?;
            let mut out = stream.zeros(len)?;
            let call = match items {
                1 => kernels::items_1(&x, &mut out),
                4 => kernels::items_4(&x, &mut out),
                16 => kernels::items_16(&x, &mut out),
                _ => kernels::items_64(&x, &mut out),
            };
            stream.launch(
                grid.into_iter()
                    .fold(call, |call, grid: (u32, u32)| call.grid(grid)),
            )?;
            let found = stream.download(&out)?;
            for (i, &[value, _, index, named]) in found.iter().enumerate() {
                ensure!(
                    [value, index, named] == [values[start + step * i].into(), i as u32, items]
                );
            }
            if grid.is_none() && len >= 2048 {
                ensure!(
                    most_of_a_thread(&found) == items as usize,
                    "{len}, {items}, {start}, {step}"
                );
            }
        }
    }
    Ok(())
}

fn large_elements_are_read_at_any_alignment(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let words = random(4 * 300 + 3, |random| random.u32(..1 << 20));
    let places = random(1001, |random| random.u32(..300));
    let (memory, uploaded) = (stream.upload(&words)?, stream.upload(&places)?);
    for start in 0..4 {
        let (entries, view) = (&words[start..][..1200], memory.view(start..start + 1200)?);
        let sums = Vec::from_iter(entries.chunks(4).map(|entry| entry.iter().sum::<u32>()));
        let table = view.cast::<[u32; 4]>()?;

        let mut out = stream.zeros(places.len())?;
        stream.launch(kernels::sum_entries(&table, &uploaded, &mut out))?;
        ensure!(
            stream
                .download(&out)?
                .into_iter()
                .eq(places.iter().map(|&at| sums[at as usize]))
        );

        let mut out = stream.zeros(sums.len())?;
        stream.launch(kernels::sum_own_entry(&table, &mut out).grid(4).block(96))?;
        ensure!(stream.download(&out)? == sums);

        let swapped = Vec::from_iter(entries.chunks(2).map(|pair| [pair[1], pair[0]]));
        let pairs = memory.view(start..start + 1200)?.cast::<[u32; 2]>()?;
        for (blocks, height) in [(4, 8), (3, 8), (4, 3)] {
            let mut out = stream.zeros(600)?;
            let call = kernels::swap_pairs(pairs.matrix(15, 40)?, out.matrix_mut(15, 40)?);
            stream.launch(call.grid(blocks).block((32, height)))?;
            ensure!(stream.download(&out)? == swapped, "{start}, {blocks}");
        }
    }
    Ok(())
}

fn a_slice_is_zipped_at_any_alignment(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (rows, cols, pitch) in [
        (0, 8, 8),
        (1, 1, 1),
        (33, 64, 64),
        (7, 101, 101),
        (9, 43, 48),
    ] {
        let len = rows * cols;
        let x = random(rows * pitch, |random| random.u16(..));
        let table = random(len + 5, |random| random.u32(..1 << 30));
        let (memory, entries) = (stream.upload(&x)?, stream.upload(&table)?);
        for start in 0..=5 {
            let (ends, mut out) = (
                stream.upload(&[start as u32, (start + len) as u32])?,
                stream.zeros(len)?,
            );
            let view = memory.tensor_with_strides([rows, cols], [pitch, 1])?;
            stream.launch(kernels::add_part(&view, &entries, &ends, &mut out))?;
            let expected =
                (0..len).map(|i| u32::from(x[i / cols * pitch + i % cols]) + table[start + i]);
            ensure!(
                stream.download(&out)?.into_iter().eq(expected),
                "{cols}, {start}"
            );
        }
    }
    Ok(())
}

fn a_row_that_the_device_picks_is_zipped(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (rows, cols, pitch) in [
        (5, 64, 64),
        (9, 2048, 2048),
        (6, 64, 67),
        (3, 37, 37),
        (4, 0, 1),
    ] {
        let weights = random(3 * rows * pitch, |random| random.u16(..100));
        let (x, biases) = (
            random(cols, |random| random.u16(..100)),
            random(3 * rows, |random| random.u32(..99)),
        );
        let (all, vector, added) = (
            stream.upload(&weights)?,
            stream.upload(&x)?,
            stream.upload(&biases)?,
        );
        for choice in 0..3 {
            let experts = all.tensor_with_strides([3, rows, cols], [rows * pitch, pitch, 1])?;
            let (chosen, mut y) = (stream.upload(&[choice as u32])?, stream.zeros(rows)?);
            stream.launch(kernels::expert(
                experts,
                added.matrix(3, rows)?,
                &chosen,
                &vector,
                &mut y,
            ))?;
            let expected = (choice * rows..).take(rows).map(|row| {
                let pairs = x.iter().zip(&weights[row * pitch..]);
                biases[row]
                    + pairs
                        .map(|(&x, &w)| u32::from(x) * u32::from(w))
                        .sum::<u32>()
            });
            ensure!(
                stream.download(&y)?.into_iter().eq(expected),
                "{cols}, {pitch}"
            );
        }
    }
    Ok(())
}

fn a_slice_that_does_not_fit_is_a_panic(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let fails = |words: &str| {
        assert_mentions(
            stream.synchronize().unwrap_err().to_string(),
            &[words, "drafts.rs"],
        )
    };
    let (x, table) = (stream.zeros::<u16>(8)?, stream.zeros::<u32>(20)?);
    stream.launch(kernels::add_part(
        &x,
        &table,
        &stream.upload(&[1, 8])?,
        &mut stream.zeros(8)?,
    ))?;
    fails("a slice of 7 elements was zipped with a chain of 8");

    let weights = stream.zeros(2 * 4 * 16)?;
    for (choice, cols, step, words) in [
        (
            5,
            8,
            1,
            "the shape is [2, 4] but the index of the first axis is 5",
        ),
        (
            1,
            9,
            1,
            "a slice of 9 elements was zipped with a chain of 8",
        ),
        (1, 8, 2, "`as_slice` needs adjacent elements"),
    ] {
        let experts = weights.tensor_with_strides([2, 4, cols], [64, 16, step])?;
        let (biases, choice) = (table.view(..8)?, stream.upload(&[choice])?);
        stream.launch(kernels::expert(
            experts,
            biases.matrix(2, 4)?,
            &choice,
            &x,
            &mut stream.zeros(4)?,
        ))?;
        fails(words);
    }
    Ok(())
}

fn choices_and_casts_of_floats_give_the_hosts_values(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let edges = [
        0.0,
        0.999,
        1.0,
        2.147_483_5e9,
        2.147_483_6e9,
        4.294_967e9,
        4.294_967_3e9,
        f32::INFINITY,
        f32::NAN,
    ];
    let mut values = random(2000, |random| f32::from_bits(random.u32(..)));
    values.extend(random(2000, |random| 40.0 * random.f32() - 20.0));
    values.extend(edges.into_iter().flat_map(|x| [x, -x]));
    let x = stream.upload(&values)?;
    for len in [10.0, f32::INFINITY, f32::NAN] {
        let (mut unsigned, mut signed) = (stream.zeros(x.len())?, stream.zeros(x.len())?);
        stream.launch(kernels::wrap(&x, len, &mut unsigned, &mut signed))?;
        let found = stream
            .download(&unsigned)?
            .into_iter()
            .zip(stream.download(&signed)?);
        ensure!(
            found.eq(values.iter().map(|&d| kernels::nearest(d, len))),
            "{len}"
        );
    }
    Ok(())
}

fn casts_to_few_bits_saturate_as_the_hosts_do(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut values = random(2000, |random| f32::from_bits(random.u32(..)));
    let ends = [
        0.0,
        127.0,
        255.0,
        32_767.0,
        65_535.0,
        f32::INFINITY,
        f32::NAN,
    ];
    let near = |end: f32| [-0.5, 0.0, 0.5, 1.0, 1.5, 2.0].map(|step| end + step);
    values.extend(ends.into_iter().flat_map(near).flat_map(|x| [x, -x]));
    let mut out = stream.zeros(values.len())?;
    stream.launch(kernels::narrow(&stream.upload(&values)?, &mut out))?;
    assert_eq!(
        stream.download(&out)?,
        Vec::from_iter(values.into_iter().map(kernels::narrowed))
    );
    Ok(())
}

fn a_costly_element_has_a_thread_of_its_own_if_there_are_few(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (len, items) in [(1, 1), (4099, 1), ((1 << 18) + 1, 4)] {
        let values = random(len, |random| random.u32(..));
        let [mut hashes, mut threads] = [stream.zeros(len)?, stream.zeros(len)?];
        stream.launch(kernels::scramble(
            &stream.upload(&values)?,
            &mut hashes,
            &mut threads,
        ))?;
        ensure!(
            stream
                .download(&hashes)?
                .into_iter()
                .eq(values.into_iter().map(kernels::scrambled))
        );
        ensure!(
            stream
                .download(&threads)?
                .into_iter()
                .eq((0..len as u32).map(|i| i / items)),
            "{len}"
        );
    }
    Ok(())
}

fn arrays_and_copies_give_the_hosts_values(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (values, mut out) = (random(40, |random| random.f32()), stream.zeros(40)?);
    stream.launch(kernels::smooth(&stream.upload(&values)?, 3, &mut out))?;
    ensure!(
        stream
            .download(&out)?
            .into_iter()
            .eq(values.iter().map(|&x| kernels::smoothed(x, 3)))
    );

    let (choices, mut rows) = (random(40, |random| random.u32(..8)), stream.zeros(40)?);
    stream.launch(kernels::copy_rows(&stream.upload(&choices)?, &mut rows))?;
    ensure!(
        stream
            .download(&rows)?
            .into_iter()
            .eq(choices.iter().map(|&at| kernels::ROWS[at as usize]))
    );

    let (table, mut hashes) = (random(203, |random| random.u32(..)), stream.zeros(204)?);
    stream.launch(kernels::weigh_copies(
        &stream.upload(&table)?,
        0xa7,
        &mut hashes,
    ))?;
    ensure!(
        stream
            .download(&hashes)?
            .into_iter()
            .eq((0..204).map(|len| kernels::weighed_copy(&table, len, 0xa7)))
    );
    Ok(())
}

fn rows_that_a_team_does_not_hold_are_summed_whole(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (rows, cols, block) in [
        (11, 1028, (32, 8)),
        (3, 5000, (64, 1)),
        (2, 33_796, (1024, 1)),
    ] {
        let (values, mut sums) = (
            random(rows * cols, |random| random.u32(..1000)),
            stream.zeros(rows)?,
        );
        let x = stream.upload(&values)?;
        stream.launch(kernels::sum_rows(x.matrix(rows, cols)?, &mut sums).block(block))?;
        let expected = values.chunks(cols).map(|row| row.iter().sum::<u32>());
        ensure!(
            stream.download(&sums)?.into_iter().eq(expected),
            "{rows} x {cols}"
        );
    }
    Ok(())
}

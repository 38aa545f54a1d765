//! `take`, scans by row, and the views that a kernel makes of tensors and of a `Global`.

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpsmith::{Device, Error};
use warpsmith_fixtures_cooperative::views::*;
use warpsmith_tests::assert_mentions;

use super::{composed, length, random, trials};
use crate::{Needs, cases};

cases! {
    take_ends_a_chain_and_leaves_later_elements,
    take_ends_a_scan,
    take_ends_rows_and_each_row,
    a_replay_follows_a_count_on_the_device,
    what_take_leaves_stays_spoiled: Needs::Quiet,
    a_row_is_scanned_in_order,
    the_rows_of_a_chosen_matrix_are_chains,
    a_long_row_is_kept_with_no_matrix_among_the_parameters,
    a_view_of_a_global_is_read_and_written_at_any_start,
    a_cast_global_has_the_same_bytes,
    a_view_that_does_not_fit_is_a_panic: Needs::Quiet,
}

const OLD: u32 = 0xdead_beef;

/// Rows and columns. Half of the rows are whole vectors, and some are longer than a warp holds.
fn shape(random: &mut Rng) -> (usize, usize) {
    let cols = length(random, 12);
    let cols = if random.bool() { cols & !7 } else { cols };
    (random.usize(..=(4096 / cols.max(1)).clamp(2, 20)), cols)
}

fn take_ends_a_chain_and_leaves_later_elements(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(90) {
        let (rows, cols) = shape(&mut draw);
        let (len, start) = (rows * cols, draw.choice([0, 0, 1]).unwrap());
        let (count, pitch) = (
            draw.usize(..len + 3),
            cols + draw.choice([0, 0, 16]).unwrap(),
        );
        let values = random(start + rows * pitch, |random| random.u8(..));
        let (memory, counts) = (stream.upload(&values)?, stream.upload(&[count as u32])?);
        let x = (memory.view(start..)?).tensor_with_strides([rows, cols], [pitch, 1])?;
        let value = |i: usize| u32::from(values[start + i / cols * pitch + i % cols]) + i as u32;
        let expected = Vec::from_iter((0..len).map(|i| if i < count { value(i) } else { OLD }));

        let mut total = stream.upload(&[OLD])?;
        for number in 0..3 {
            let mut out = stream.upload(&vec![OLD; len])?;
            stream.launch(layout.shape(match number {
                0 => first_values(&x, &counts, &mut out, &mut total),
                1 => first_values_zipped(&x, &counts, &mut out),
                _ => first_values_by_loop(&x, &counts, &mut out),
            }))?;
            ensure!(
                stream.download(&out)? == expected,
                "kernel {number}, {count} of {x:?} from {start}, in {layout:?}"
            );
        }
        ensure!(stream.download(&total)? == [expected.iter().take(count).sum()]);

        let (mut a, mut b) = (
            stream.upload(&vec![OLD; len])?,
            stream.upload(&vec![OLD; len])?,
        );
        stream.launch(layout.shape(update_first(&x, &counts, &mut a, &mut b)))?;
        let taken = count.min(len);
        let added = (0..len).map(|i| OLD + if i < taken { taken as u32 } else { 0 });
        ensure!(stream.download(&a)?.into_iter().eq(added));
        let added = (0..len).map(|i| {
            OLD + if i < taken / 2 {
                value(i) - i as u32
            } else {
                0
            }
        });
        ensure!(stream.download(&b)?.into_iter().eq(added));
    }
    Ok(())
}

fn take_ends_a_scan(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(24) {
        let len = length(&mut draw, 15);
        let (values, count) = (random(len, |random| random.u8(..)), draw.usize(..len + 3));
        let (x, counts) = (stream.upload(&values)?, stream.upload(&[count as u32])?);
        let mut out = stream.upload(&vec![OLD; len])?;
        stream.launch(layout.shape(first_sums(&x, &counts, &mut out)))?;
        let (mut expected, mut sum) = (vec![OLD; len], 0);
        for (expected, &value) in expected.iter_mut().zip(&values).take(count) {
            sum += u32::from(value);
            *expected = sum;
        }
        ensure!(stream.download(&out)? == expected, "{count} of {len}");
    }
    Ok(())
}

fn take_ends_rows_and_each_row(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(90) {
        let (rows, cols) = shape(&mut draw);
        let (count, pitch) = (
            draw.usize(..rows + 2),
            cols + draw.choice([0, 0, 3, 8]).unwrap(),
        );
        let values = random(rows * pitch, |random| random.u16(..));
        let lens = Vec::from_iter((0..rows).map(|_| draw.u32(..cols as u32 + 3)));

        let (mut added, mut scanned) = (values.clone(), values.clone());
        for (row, &len) in lens.iter().enumerate() {
            let first = row * pitch..row * pitch + cols.min(len as usize);
            let mut sum = 0_u16;
            for x in &mut scanned[first.clone()] {
                sum = sum.wrapping_add(*x);
                *x = sum;
            }
            for x in added[first].iter_mut().filter(|_| row < count) {
                *x = x.wrapping_add(sum);
            }
        }

        let (lens, counts) = (stream.upload(&lens)?, stream.upload(&[count as u32])?);
        for (number, expected) in [added, scanned].into_iter().enumerate() {
            let mut memory = stream.upload(&values)?;
            let x = memory.tensor_with_strides_mut([rows, cols], [pitch.max(1), 1])?;
            stream.launch(layout.shape(match number {
                0 => first_of_rows(x, &lens, &counts),
                _ => first_sums_of_rows(x, &lens),
            }))?;
            ensure!(
                stream.download(&memory)? == expected,
                "kernel {number}, {count} of {rows} x {cols}, {pitch} apart, in {layout:?}"
            );
        }
    }
    Ok(())
}

fn a_replay_follows_a_count_on_the_device(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut count) = (stream.upload(&[1_u8; 5000])?, stream.zeros::<u32>(1)?);
    let (mut out, mut total) = (stream.zeros(5000)?, stream.zeros(1)?);
    let (mut graph, _) =
        device.record(|graph| graph.launch(first_values(&x, &count, &mut out, &mut total)))?;
    for len in [4001, 0, 17, 5000] {
        stream.write(&mut count, &[len])?;
        stream.replay(&mut graph)?;
        ensure!(stream.download(&total)? == [(1..=len).sum()], "{len}");
    }
    Ok(())
}

fn what_take_leaves_stays_spoiled(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, count) = (stream.zeros::<u8>(8)?, stream.upload(&[3_u32])?);
    let (nothing, mut total) = (stream.zeros::<u32>(0)?, stream.zeros(1)?);
    for number in 0..4 {
        let mut out = stream.zeros(8)?;
        stream.launch(first_values(&x, &nothing, &mut out, &mut total))?;
        ensure!(stream.synchronize().is_err());
        stream.launch(match number {
            0 => first_values(&x, &count, &mut out, &mut total),
            1 => first_values_zipped(&x, &count, &mut out),
            2 => first_values_by_loop(&x, &count, &mut out),
            _ => first_sums(&x, &count, &mut out),
        })?;
        let result = stream.download(&out);
        ensure!(
            matches!(result, Err(Error::Panic(_))),
            "{number}: {result:?}"
        );
        ensure!(stream.download(&total).is_ok() == (number == 0));
    }
    Ok(())
}

fn a_row_is_scanned_in_order(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(60) {
        let (rows, cols) = shape(&mut draw);
        let values = random(rows * cols, |random| [random.u32(..) | 1, random.u32(..)]);
        let x = stream.upload(&values)?;
        let (mut up_to, mut before) = (stream.zeros(rows * cols)?, stream.zeros(rows * cols)?);
        stream.launch(layout.shape(compose_rows(
            x.matrix(rows, cols)?,
            up_to.matrix_mut(rows, cols)?,
            before.matrix_mut(rows, cols)?,
        )))?;
        let (up_to, before) = (stream.download(&up_to)?, stream.download(&before)?);
        let mut earlier = composed([]);
        for (i, value) in values.iter().enumerate() {
            if i % cols == 0 {
                earlier = composed([]);
            }
            let expected = (earlier, composed([&earlier, value]));
            ensure!(
                (before[i], up_to[i]) == expected,
                "{i} of {rows} x {cols}, in {layout:?}"
            );
            earlier = expected.1;
        }
    }
    Ok(())
}

fn the_rows_of_a_chosen_matrix_are_chains(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(40) {
        let (rows, cols) = shape(&mut draw);
        let (choice, pitch) = (draw.usize(..3), cols + draw.choice([0, 0, 3, 8]).unwrap());
        let weights = random(3 * rows * pitch, |random| random.u16(..100));
        let x = random(cols, |random| random.u16(..100));
        let (memory, vector) = (stream.upload(&weights)?, stream.upload(&x)?);
        let all = memory.tensor_with_strides([3, rows, cols], [rows * pitch, pitch, 1])?;
        let (chosen, mut y) = (stream.upload(&[choice as u32])?, stream.zeros(rows)?);
        let call = chosen_product(all, all.select(0, 0)?, &chosen, &vector, &mut y);
        stream.launch(layout.shape(call))?;
        let row = |number: usize| {
            weights[number * pitch..][..cols]
                .iter()
                .map(|&w| u32::from(w))
        };
        let expected = (0..rows).map(|r| {
            let products = row(choice * rows + r)
                .zip(&x)
                .map(|(w, &x)| w * u32::from(x));
            products.sum::<u32>() + row(r).max().unwrap_or(0)
        });
        ensure!(
            stream.download(&y)?.into_iter().eq(expected),
            "{all:?} in {layout:?}"
        );
    }
    Ok(())
}

fn a_long_row_is_kept_with_no_matrix_among_the_parameters(device: &Device) -> Result<()> {
    let (stream, (rows, cols)) = (device.stream()?, (3, 2500));
    let values = random(rows * cols, |random| random.u32(..1000));
    let (x, mut data) = (stream.upload(&vec![1; cols])?, stream.upload(&values)?);
    let mut y = stream.zeros(rows)?;
    stream.launch(kept_without_a_matrix(&x, &mut data, &mut y).block(32))?;
    let expected = (values.chunks(cols)).map(|row| row.iter().map(|x| x + 1).sum::<u32>());
    ensure!(stream.download(&y)?.into_iter().eq(expected));
    ensure!(stream.download(&data)? == vec![0; rows * cols]);
    Ok(())
}

fn a_view_of_a_global_is_read_and_written_at_any_start(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(40) {
        let (len, start) = (
            length(&mut draw, 12),
            draw.choice([0, 1, 4, 8, 24]).unwrap(),
        );
        let (x, mut expected) = (
            random(len, |random| random.u16(..)),
            random(len + 30, |random| random.u16(..)),
        );
        let (added, mut cache) = (stream.upload(&x)?, stream.upload(&expected)?);
        let starts = stream.upload(&[start as u32])?;
        stream.launch(layout.shape(add_at(&added, &starts, &mut cache)))?;
        for (old, x) in expected[start..].iter_mut().zip(x) {
            *old = old.wrapping_add(x);
        }
        ensure!(
            stream.download(&cache)? == expected,
            "{len} from {start}, in {layout:?}"
        );
    }
    Ok(())
}

fn a_cast_global_has_the_same_bytes(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(12) {
        let mut values = random(length(&mut draw, 12), |random| random.u32(..));
        let mut data = stream.upload(&values)?;
        stream.launch(layout.shape(reverse_fours(0..values.len() / 4, &mut data)))?;
        values.chunks_exact_mut(4).for_each(<[u32]>::reverse);
        ensure!(stream.download(&data)? == values);
    }
    Ok(())
}

fn a_view_that_does_not_fit_is_a_panic(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let fails = |words: &str| {
        let error = stream.synchronize().unwrap_err();
        assert_mentions(error, &[words, "views.rs"]);
    };
    let (x, zero) = (stream.zeros::<u16>(8)?, stream.zeros::<u32>(1)?);
    stream.launch(add_at(&x, &zero, &mut stream.zeros(7)?))?;
    fails("range end index 8 out of range for slice of length 7");
    for len in [7, 9] {
        stream.launch(store_to_all(&x, &mut stream.zeros(len)?))?;
        fails(&format!(
            "a chain of 8 elements was stored to a `Global` of {len}"
        ));
    }
    stream.launch(reverse_fours(0..1, &mut stream.zeros(9)?.view_mut(1..)?))?;
    fails("a multiple of 16, and the memory starts 4 bytes past one");
    stream.launch(reverse_fours(0..3, &mut stream.zeros(11)?))?;
    fails("the len is 2 but the index is 2");

    let weights = stream.zeros::<u16>(64)?;
    for (shape, strides, words) in [
        ([1, 3, 8], [0, 8, 1], "3 rows was zipped with a chain of 4"),
        ([1, 4, 9], [0, 9, 1], "9 columns was zipped with rows of 8"),
        ([1, 4, 8], [0, 1, 4], "needs adjacent elements"),
    ] {
        let all = weights.tensor_with_strides(shape, strides)?;
        let bias = weights.view(..32)?.matrix(4, 8)?;
        stream.launch(chosen_product(all, bias, &zero, &x, &mut stream.zeros(4)?))?;
        fails(words);
    }
    Ok(())
}

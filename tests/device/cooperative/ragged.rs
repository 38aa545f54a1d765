//! Ragged rows, with a team for each.

use std::ops::Range;

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpsmith::Device;
use warpsmith_fixtures_cooperative::ragged::*;
use warpsmith_tests::assert_mentions;

use super::{composed, length, random, trials};
use crate::{Needs, cases};

cases! {
    a_sparse_product_is_the_hosts,
    each_step_of_a_row_works_on_a_ragged_one,
    a_ragged_row_is_scanned_in_order,
    ragged_rows_go_beside_a_matrix,
    offsets_that_do_not_fit_are_refused: Needs::Quiet,
}

/// Offsets that need not start at 0, with rows of very unequal lengths, and how many values to have.
fn offsets(draw: &mut Rng) -> (Vec<u32>, usize) {
    let (bits, mut end) = (draw.u32(..=11), draw.usize(..3));
    let mut offsets = vec![end as u32];
    for _ in 0..draw.usize(..40 >> (bits / 4)) {
        end += length(draw, bits) + (1 << bits) / 4 * draw.usize(..2);
        offsets.push(end as u32);
    }
    (offsets, end + draw.usize(..3))
}

fn ranges(offsets: &[u32]) -> impl Iterator<Item = Range<usize>> {
    (offsets.windows(2)).map(|ends| ends[0] as usize..ends[1] as usize)
}

fn a_sparse_product_is_the_hosts(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let x = random(100, |random| random.u32(..100));
    for (mut draw, layout) in trials(60) {
        let (offsets, len) = offsets(&mut draw);
        let values = random(len, |random| random.u32(..100));
        let cols = random(len + 1, |random| random.u32(..100));
        let (ends, entries) = (stream.upload(&offsets)?, stream.upload(&values)?);
        let (places, vector) = (stream.upload(&cols)?, stream.upload(&x)?);
        let mut y = stream.zeros(offsets.len() - 1)?;
        stream.launch(layout.shape(sparse_product((&ends, &entries), &places, &vector, &mut y)))?;
        let dot = |row: Range<usize>| row.map(|i| values[i] * x[cols[i] as usize]).sum::<u32>();
        ensure!(
            stream
                .download(&y)?
                .into_iter()
                .eq(ranges(&offsets).map(dot)),
            "{offsets:?} in {layout:?}"
        );

        stream.launch(layout.shape(ragged_dots((&ends, &entries), (&ends, &places), &mut y)))?;
        let dot = |row: Range<usize>| row.map(|i| values[i] * cols[i]).sum::<u32>();
        ensure!(
            stream
                .download(&y)?
                .into_iter()
                .eq(ranges(&offsets).map(dot))
        );
    }
    Ok(())
}

fn each_step_of_a_row_works_on_a_ragged_one(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(40) {
        let (offsets, len) = offsets(&mut draw);
        let values = random(len, |random| random.u8(..));
        let ends = stream.upload(&Vec::from_iter(offsets.iter().map(|&at| i64::from(at))))?;
        let (x, mut out) = (stream.upload(&values)?, stream.zeros(offsets.len() - 1)?);
        stream.launch(layout.shape(describe_rows((&ends, &x), &mut out)))?;
        let expected = ranges(&offsets).map(|range| {
            let row = &values[range];
            let greatest = row.iter().position(|x| Some(x) == row.iter().max());
            [
                row.len() as u32,
                greatest.map_or(u32::MAX, |at| at as u32),
                row.iter().take(5).map(|&x| u32::from(x)).sum(),
                row.iter().filter(|&x| x % 2 == 1).count() as u32,
            ]
        });
        ensure!(
            stream.download(&out)?.into_iter().eq(expected),
            "{offsets:?} in {layout:?}"
        );
    }
    Ok(())
}

fn a_ragged_row_is_scanned_in_order(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(60) {
        let (offsets, len) = offsets(&mut draw);
        let values = random(len, |random| [random.u32(..) | 1, random.u32(..)]);
        let (ends, x) = (stream.upload(&offsets)?, stream.upload(&values)?);
        let (mut out, mut expected) = (stream.zeros(len)?, vec![[0; 2]; len]);
        stream.launch(layout.shape(compose_ragged((&ends, &x), &mut out)))?;
        for row in ranges(&offsets) {
            let mut earlier = composed([]);
            for i in row {
                earlier = composed([&earlier, &values[i]]);
                expected[i] = earlier;
            }
        }
        ensure!(
            stream.download(&out)? == expected,
            "{offsets:?} in {layout:?}"
        );
    }
    Ok(())
}

fn ragged_rows_go_beside_a_matrix(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(20) {
        let (offsets, len) = offsets(&mut draw);
        let (rows, cols) = (offsets.len() - 1, draw.choice([0, 3, 8, 36]).unwrap());
        let ids = random(len, |random| random.u32(..9));
        let table = random(9 * cols, |random| random.u32(..100));
        let (ends, bags) = (stream.upload(&offsets)?, stream.upload(&ids)?);
        let (entries, mut out) = (stream.upload(&table)?, stream.zeros(rows * cols)?);
        stream.launch(layout.shape(sum_bags(
            (&ends, &bags),
            entries.matrix(9, cols)?,
            out.matrix_mut(rows, cols)?,
        )))?;
        let mut expected = Vec::new();
        for bag in ranges(&offsets).map(|range| &ids[range]) {
            let sum = |col| (bag.iter().map(|&id| table[id as usize * cols + col])).sum::<u32>();
            expected.extend((0..cols).map(|col| bag.iter().max().unwrap_or(&0) + sum(col)));
        }
        ensure!(
            stream.download(&out)? == expected,
            "{offsets:?} by {cols}, in {layout:?}"
        );
    }
    Ok(())
}

fn offsets_that_do_not_fit_are_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (values, good) = (stream.zeros::<u32>(10)?, stream.upload(&[0, 4, 10])?);
    for (offsets, words) in [
        (
            [5, 4, 10],
            "ragged row 0 fall, or lie outside its 10 values",
        ),
        (
            [0, 4, 11],
            "ragged row 1 fall, or lie outside its 10 values",
        ),
        (
            [1, 4, 10],
            "a ragged row of 3 elements was zipped with one of 4",
        ),
    ] {
        let (ends, mut out) = (stream.upload(&offsets)?, stream.zeros(2)?);
        stream.launch(ragged_dots((&good, &values), (&ends, &values), &mut out))?;
        assert_mentions(stream.download(&out).unwrap_err(), &[words]);
    }

    let (table, mut out) = (values.matrix(2, 5)?, stream.zeros(2)?);
    stream.launch(ragged_beside_a_matrix((&good, &values), table, &mut out))?;
    assert_mentions(stream.download(&out).unwrap_err(), &["take it as `InRows`"]);

    let (bytes, ends) = (stream.zeros::<u8>(10)?, stream.upload(&[0_i64, -1])?);
    let mut out = stream.zeros(1)?;
    stream.launch(describe_rows((&ends, &bytes), &mut out))?;
    assert_mentions(
        stream.download(&out).unwrap_err(),
        &["outside its 10 values"],
    );

    let error = stream.launch(describe_rows((&ends, &bytes), &mut stream.zeros(2)?));
    assert_mentions(error.unwrap_err(), &["rows.offsets", "1 rows", "out"]);
    let none = stream.zeros::<i64>(0)?;
    stream.launch(describe_rows((&none, &bytes), &mut stream.zeros(0)?))?;
    Ok(())
}

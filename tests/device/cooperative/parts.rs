//! What threads make of their parts comes to the value of one loop over everything.

use std::collections::BTreeSet;

use anyhow::Result;
use warpsmith::{Buffer, Call, Device, Error, MatrixView};
use warpsmith_fixtures_cooperative::parts::*;

use super::random;
use crate::support::fails;

crate::cases! {
    a_rows_parts_come_to_its_sum_however_they_are_combined,
    a_block_that_does_not_suit_the_kernels_own_reduction_is_refused,
    each_row_counts_once_towards_a_total,
    a_reduction_that_some_threads_miss_is_an_error: crate::Needs::Quiet,
    a_tie_has_one_winner,
    the_first_extreme_of_a_row_wins_and_nan_never_does,
    the_first_extreme_of_a_buffer_wins,
    a_loop_finds_the_first_of_the_greatest_or_its_launch_is_refused,
    loops_that_the_builder_accepts_give_the_plain_result,
}

/// The runtime's own teams for these are 8, 16 and 32 threads, and then several warps.
const SHAPES: [(usize, usize); 6] = [(9, 4), (8, 64), (5, 300), (6, 33), (3, 1500), (2, 4096)];

type RowSums = for<'a> fn(MatrixView<'a, u32>, &'a mut Buffer<u32>) -> Call<'a>;

fn digits(len: usize) -> Vec<u32> {
    random(len, |random| random.u32(..10))
}

fn sums(values: &[u32], cols: usize) -> Vec<u32> {
    values.chunks(cols).map(|row| row.iter().sum()).collect()
}

fn a_rows_parts_come_to_its_sum_however_they_are_combined(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let kernels: [RowSums; 6] = [
        |x, out| sum_by_team(x, out),
        |x, out| sum_by_warp(x, out),
        |x, out| sum_by_shuffles(x, out),
        |x, out| sum_by_block(x, out),
        |x, out| sum_by_fold(x, out),
        |x, out| sum_by_adapters(x, out),
    ];
    for (number, kernel) in kernels.into_iter().enumerate() {
        for (rows, cols) in SHAPES {
            let values = digits(rows * cols);
            let (x, mut out) = (stream.upload(&values)?, stream.zeros(rows)?);
            stream.launch(kernel(x.matrix(rows, cols)?, &mut out))?;
            assert_eq!(
                stream.download(&out)?,
                sums(&values, cols),
                "kernel {number} on {rows} x {cols}"
            );
        }
    }
    Ok(())
}

fn a_block_that_does_not_suit_the_kernels_own_reduction_is_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut out) = (stream.upload(&[1; 3 * 500])?, stream.zeros(3)?);
    let x = x.matrix(3, 500)?;
    let by_warps: [RowSums; 2] = [
        |x, out| sum_by_warp(x, out),
        |x, out| sum_by_shuffles(x, out),
    ];
    for kernel in by_warps {
        fails!(
            stream.launch(kernel(x, &mut out).block(64)),
            Error::WrongBlock { .. }
        );
    }
    fails!(
        stream.launch(sum_by_block(x, &mut out).block((32, 2))),
        Error::WrongBlock { .. }
    );
    stream.launch(sum_by_warp(x, &mut out).block((32, 2)))?;
    assert_eq!(stream.download(&out)?, [500; 3]);
    Ok(())
}

fn each_row_counts_once_towards_a_total(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (rows, cols) in SHAPES {
        let values = digits(rows * cols);
        let (x, sums) = (stream.upload(&values)?, sums(&values, cols));
        let (mut totals, mut most, mut counts) =
            (stream.zeros(1)?, stream.zeros(1)?, stream.zeros(2)?);
        stream.launch(total_rows(
            x.matrix(rows, cols)?,
            &mut totals,
            &mut most,
            &mut counts,
        ))?;
        let total = sums.iter().sum();
        assert_eq!(stream.download(&totals)?, [[total; 2]]);
        assert_eq!(stream.download(&most)?.first(), sums.iter().max());
        assert_eq!(stream.download(&counts)?, [total, rows as u32]);
    }
    Ok(())
}

fn a_reduction_that_some_threads_miss_is_an_error(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let sum = |is_by_block: bool, len| {
        let (x, mut sum) = (stream.upload(&vec![1; len])?, stream.zeros(1)?);
        let kernel = [guarded_warp_sum, guarded_block_sum][usize::from(is_by_block)];
        stream.launch(kernel(&x, &mut sum).grid(3))?;
        stream.download(&sum)
    };
    assert_eq!([sum(false, 96)?, sum(true, 128)?], [[96], [128]]);
    for (is_by_block, len) in [(false, 100), (true, 96), (true, 100)] {
        let error = fails!(sum(is_by_block, len), Error::Panic(_)).to_string();
        assert!(error.contains("did not reach a reduction"), "{error}");
    }
    Ok(())
}

fn a_tie_has_one_winner(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (rows, cols) in SHAPES {
        let values = random(rows * cols, |random| random.u32(1..4));
        let (x, mut out) = (stream.upload(&values)?, stream.zeros(rows * cols)?);
        stream.launch(one_hot(x.matrix(rows, cols)?, out.matrix_mut(rows, cols)?))?;
        for (row, marks) in values.chunks(cols).zip(stream.download(&out)?.chunks(cols)) {
            let winners = Vec::from_iter(
                row.iter()
                    .zip(marks)
                    .filter(|(_, mark)| **mark == 1)
                    .map(|(x, _)| x),
            );
            assert_eq!(winners, Vec::from_iter(row.iter().max()), "{rows} x {cols}");
        }
    }
    Ok(())
}

fn awkward(len: usize) -> Vec<f32> {
    const VALUES: [f32; 6] = [f32::NAN, f32::NEG_INFINITY, -0.0, 0.0, 2.5, f32::INFINITY];
    random(len, |random| VALUES[random.usize(..VALUES.len())])
}

/// The indices of the first least and the first greatest number.
fn first_extremes(values: &[f32]) -> [Option<usize>; 2] {
    let numbers = || values.iter().copied().filter(|x| !x.is_nan());
    [numbers().reduce(f32::min), numbers().reduce(f32::max)]
        .map(|extreme| values.iter().position(|&x| Some(x) == extreme))
}

fn the_first_extreme_of_a_row_wins_and_nan_never_does(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (rows, cols) in SHAPES {
        let mut values = awkward(rows * cols);
        values[..cols].fill(f32::NAN);
        let (x, mut out) = (stream.upload(&values)?, stream.zeros(rows)?);
        stream.launch(extremes_by_row(x.matrix(rows, cols)?, &mut out))?;
        let expected = (values.chunks(cols))
            .map(|row| first_extremes(row).map(|at| at.map_or(-1, |at| at as i64)));
        assert_eq!(
            stream.download(&out)?,
            Vec::from_iter(expected),
            "{rows} x {cols}"
        );
    }
    Ok(())
}

fn the_first_extreme_of_a_buffer_wins(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for len in [0, 1, 2, 3, 1000, 20_001] {
        let mut values = awkward(len);
        values[..len / 2].fill(1.0);
        let [mut least, mut greatest] = [stream.zeros(1)?, stream.zeros(1)?];
        stream.launch(extremes(
            &stream.upload(&values)?,
            &mut least,
            &mut greatest,
        ))?;
        let found = [
            stream.download(&least)?[0].get(),
            stream.download(&greatest)?[0].get(),
        ];
        assert_eq!(
            found,
            first_extremes(&values).map(|at| at.map(|at| (at, values[at]))),
            "{len} values"
        );
    }
    Ok(())
}

fn a_loop_finds_the_first_of_the_greatest_or_its_launch_is_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let values = random(5000, |random| random.u32(1..200));
    let first = values.iter().position(|&x| x == 199).map(|at| (at, 199));
    let (x, mut peak) = (stream.upload(&values)?, stream.zeros(1)?);
    for (grid, block) in [(1, 32), (1, 33), (5, 7), (3, 64), (40, 1)] {
        stream.launch(peak_by_loop(&x, &mut peak).grid(grid).block(block))?;
        assert_eq!(stream.download(&peak)?[0].get(), first, "{grid} x {block}");
    }
    let few = stream.launch(peak_by_loop(&x, &mut peak).grid(1).block(31));
    assert!(matches!(few, Err(Error::WrongBlock { .. })), "{few:?}");
    Ok(())
}

fn loops_that_the_builder_accepts_give_the_plain_result(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (len, grid) in [(0, 1), (1, 3), (700, 1), (700, 9)] {
        let values = random(len, |random| random.u32(..1000));
        let (x, mut out) = (stream.upload(&values)?, stream.zeros(len)?);
        stream.launch(guarded_increment(&x, &mut out).grid(grid))?;
        assert_eq!(
            stream.download(&out)?,
            Vec::from_iter(values.iter().map(|x| x + 1))
        );

        stream.launch(scratch_in_each_iteration(&x, &mut out).grid(grid))?;
        let least_squared = |x: &u32| (x % 10).min(x / 10 % 10).min(x / 100).pow(2);
        assert_eq!(
            stream.download(&out)?,
            Vec::from_iter(values.iter().map(least_squared))
        );

        for wanted in [values.last().copied().unwrap_or(0), 1000] {
            let (mut results, mut is_found) = (stream.upload(&[[7; 2]])?, stream.upload(&[7])?);
            stream.launch(survey(&x, wanted, &mut results, &mut is_found).grid(grid))?;
            assert_eq!(
                stream.download(&results)?,
                [[len as u32, values.iter().sum()]]
            );
            assert_eq!(
                stream.download(&is_found)?,
                [u32::from(values.contains(&wanted))]
            );
        }

        let [mut seeded, mut own] = [stream.zeros(len)?, stream.zeros(len)?];
        stream.launch(tickets(&mut seeded, &mut own).grid(grid))?;
        for tickets in [seeded, own] {
            assert_eq!(BTreeSet::from_iter(stream.download(&tickets)?).len(), len);
        }
    }
    Ok(())
}

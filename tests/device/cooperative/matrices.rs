//! Outputs by row and by tile have one owner for each element, in any launch that is accepted.

use anyhow::{Result, ensure};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use warpsmith::{Call, Device};
use warpsmith_fixtures_cooperative::matrices as kernels;
use warpsmith_testing::{Layout, Runner, layouts};
use warpsmith_tests::assert_mentions;

use super::random;
use crate::cases;

cases! {
    every_kind_of_row_parameter_works,
    an_element_for_each_row_is_changed_in_place,
    teams_of_one_warp_may_part_ways,
    rows_of_different_widths_are_refused,
    a_block_that_splits_a_team_is_refused,
    tiles_are_filled_once_in_any_launch,
    rows_are_changed_in_place,
    a_tile_is_read_with_its_halo,
}

/// Rows and columns, with a launch that suits rows. Small blocks make rows longer than a team holds.
fn shapes() -> impl Strategy<Value = (usize, usize, Layout)> {
    let cols = prop_oneof![
        0..40_usize,
        (0..80_usize).prop_map(|n| n * 8),
        select(&[1024, 1031, 2056, 3000][..])
    ];
    let block = option::weighted(
        0.3,
        select(&[(32, 1, 1), (32, 3, 1), (64, 1, 1), (160, 1, 1)][..]),
    );
    (0..7_usize, cols, layouts(), block)
        .prop_map(|(rows, cols, layout, block)| (rows, cols, Layout { block, ..layout }))
}

fn every_kind_of_row_parameter_works(device: &Device) -> Result<()> {
    Runner::on(device).check(shapes(), |case, (rows, cols, layout)| {
        let (x, old) = (
            random(rows * cols, |r| r.u16(..100)),
            random(rows * cols, |r| r.u32(..1000)),
        );
        let (weights, bias) = (
            random(cols, |r| r.u32(..10)),
            random(rows, |r| r.u32(..1000)),
        );
        let mut data = case.input(&old)?;
        let (mut sums, mut total) = (case.output(rows)?, case.stream().zeros(1)?);
        case.launch(layout.shape(kernels::weigh_rows(
            case.stream().upload(&x)?.matrix(rows, cols)?,
            &case.stream().upload(&weights)?,
            &case.stream().upload(&bias)?,
            data.matrix_mut(rows, cols)?,
            &mut sums,
            &mut total,
        )))?;

        let weighted = |i: usize| u32::from(x[i]) * weights[i % cols];
        let expected: Vec<_> = (0..rows)
            .map(|row| (row * cols..(row + 1) * cols).map(weighted).sum::<u32>() + bias[row])
            .collect();
        let new =
            |i: usize| old[i] + weighted(i) + expected[i / cols] + (i / cols * (i % cols)) as u32;
        data.expect((0..rows * cols).map(new))?;
        ensure!(case.stream().download(&total)? == [expected.iter().sum::<u32>()]);
        sums.expect(expected)
    })
}

fn an_element_for_each_row_is_changed_in_place(device: &Device) -> Result<()> {
    Runner::on(device).check(shapes(), |case, (rows, cols, layout)| {
        let (x, old) = (
            random(rows * cols, |r| r.u32(..100)),
            random(rows, |r| r.u32(..1000)),
        );
        let mut sums = case.input(&old)?;
        case.launch(layout.shape(kernels::accumulate_rows(
            case.stream().upload(&x)?.matrix(rows, cols)?,
            &mut sums,
        )))?;
        let sum = |row: usize| x[row * cols..][..cols].iter().sum::<u32>();
        sums.expect((0..rows).map(|row| 3 * old[row] + sum(row) + row as u32))
    })?;

    let stream = device.stream()?;
    let (x, mut short) = (stream.zeros(12)?, stream.zeros(2)?);
    assert_mentions(
        (stream.launch(kernels::accumulate_rows(x.matrix(3, 4)?, &mut short))).unwrap_err(),
        &["`x` is for 3 rows", "`sums` is for 2"],
    );
    Ok(())
}

fn teams_of_one_warp_may_part_ways(device: &Device) -> Result<()> {
    Runner::on(device).check(shapes(), |case, (rows, cols, layout)| {
        let mut data = case.input(&vec![0; rows * cols])?;
        let mut maxima = case.input(&vec![7; rows])?;
        case.launch(layout.shape(kernels::even_rows_in_a_loop(
            data.matrix_mut(rows, cols)?,
            &mut maxima,
        )))?;
        data.expect((0..rows * cols).map(|i| u32::from(i / cols % 2 == 0)))?;
        maxima.expect((0..rows).map(|row| {
            if row % 2 == 0 {
                cols.saturating_sub(1) as u32
            } else {
                7
            }
        }))
    })
}

fn rows_of_different_widths_are_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let launch = |(rows, cols), weights, sums| {
        stream.launch(kernels::weigh_rows(
            stream.zeros(12)?.matrix(3, 4)?,
            &stream.zeros(weights)?,
            &stream.zeros(3)?,
            stream.zeros(12)?.matrix_mut(rows, cols)?,
            &mut stream.zeros(sums)?,
            &mut stream.zeros(1)?,
        ))
    };
    launch((3, 4), 4, 3)?;
    assert_mentions(
        launch((4, 3), 4, 3).unwrap_err(),
        &["`x` is for 4 columns", "`data` is for 3"],
    );
    assert_mentions(
        launch((3, 4), 5, 3).unwrap_err(),
        &["`x` is for 4 columns", "`weights` is for 5"],
    );
    assert_mentions(
        launch((3, 4), 4, 2).unwrap_err(),
        &["`x` is for 3 rows", "`sums` is for 2"],
    );
    assert_mentions(
        launch((3, 5), 4, 3).unwrap_err(),
        &["12 elements", "3 rows of 5"],
    );
    assert_mentions(
        launch(((1 << 62) + 3, 4), 4, 3).unwrap_err(),
        &["12 elements"],
    );
    Ok(())
}

fn a_block_that_splits_a_team_is_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut data, mut maxima) = (stream.zeros(12)?, stream.zeros(3)?);
    for block in [(24, 1, 1), (64, 2, 1), (32, 1, 2), (0, 1, 1)] {
        let call: Call<'_> = kernels::even_rows_in_a_loop(data.matrix_mut(3, 4)?, &mut maxima);
        assert_mentions(
            stream.launch(call.block(block)).unwrap_err(),
            &["`even_rows_in_a_loop`", "block"],
        );
    }
    Ok(())
}

fn tiles_are_filled_once_in_any_launch(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (0..24_usize, 0..100_usize, layouts(), any::<bool>()),
        |case, (rows, cols, layout, is_aligned)| {
            let kernel = if is_aligned {
                kernels::flip_aligned_tiles
            } else {
                kernels::flip_tiles
            };
            let x = random(rows * cols, |r| r.u32(..));
            let (mut out, mut visits) = (case.output(x.len())?, case.stream().zeros(1)?);
            case.launch(layout.shape(kernel(
                case.stream().upload(&x)?.matrix(rows, cols)?,
                out.matrix_mut(rows, cols)?,
                &mut visits,
            )))?;
            ensure!(case.stream().download(&visits)? == [x.len() as u32]);
            out.expect(x.chunks(cols.max(1)).rev().flatten().copied())
        },
    )
}

fn rows_are_changed_in_place(device: &Device) -> Result<()> {
    Runner::on(device).check(shapes(), |case, (rows, cols, layout)| {
        let x = random(rows * cols, |r| r.u32(..));
        let (mut data, mut count) = (case.input(&x)?, case.stream().zeros(1)?);
        case.launch(layout.shape(kernels::lower_rows(
            data.matrix_mut(rows, cols)?,
            &mut count,
        )))?;
        ensure!(case.stream().download(&count)? == [rows as u32]);
        let lowered = x.chunks(cols.max(1)).flat_map(|row| {
            let least = *row.iter().min().unwrap();
            row.iter().map(move |x| x - least)
        });
        data.expect(lowered)
    })
}

fn a_tile_is_read_with_its_halo(device: &Device) -> Result<()> {
    Runner::on(device).check(
        (1..28_usize, 1..100_usize, layouts()),
        |case, (rows, cols, layout)| {
            let x = random(rows * cols, |r| r.u32(..1000));
            let mut out = case.output(x.len())?;
            case.launch(layout.shape(kernels::neighbours(
                case.stream().upload(&x)?.matrix(rows, cols)?,
                out.matrix_mut(rows, cols)?,
            )))?;
            let sum = |i: usize| {
                let (row, col) = (i / cols, i % cols);
                let around = [
                    (row.wrapping_sub(1), col),
                    (row + 1, col),
                    (row, col.wrapping_sub(1)),
                    (row, col + 1),
                ];
                let inside = around
                    .into_iter()
                    .filter(|&(row, col)| row < rows && col < cols);
                inside.map(|(row, col)| x[row * cols + col]).sum()
            };
            out.expect((0..x.len()).map(sum))
        },
    )
}

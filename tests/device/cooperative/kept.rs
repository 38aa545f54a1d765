//! A kept row has the values that it had when it was kept, at any length.

use anyhow::Result;
use warpsmith::{Device, Error};
use warpsmith_fixtures_cooperative::kept::*;

use super::random;
use crate::support::fails;

crate::cases! {
    kept_values_outlast_a_store_in_place,
    kept_values_outlast_a_store_in_place_in_a_graph,
    a_kept_closure_runs_once_and_sees_no_later_change,
    values_whose_room_was_used_again_are_an_error: crate::Needs::Quiet,
}

/// Rows, columns, and a block if not the runtime's own.
type Shape = (usize, usize, Option<(u32, u32)>);

/// From the fourth on, a team cannot hold a row.
const SHAPES: [Shape; 7] = [
    (5, 64, None),
    (3, 1001, None),
    (2, 2048, None),
    (1, 50_000, None),
    (7, 1025, Some((32, 2))),
    (3, 4100, Some((64, 1))),
    (2, 3001, Some((32, 1))),
];

fn small(len: usize) -> Vec<u32> {
    random(len, |random| random.u32(..1000))
}

/// The new residual, and the output.
fn added(x: &[u32], residual: &[u32], cols: usize) -> (Vec<u32>, Vec<u32>) {
    let sums = Vec::from_iter(x.iter().zip(residual).map(|(x, r)| x + r));
    let out = sums.chunks(cols).flat_map(|row| {
        let total: u32 = row.iter().sum();
        row.iter().map(move |sum| sum + total)
    });
    let out = out.collect();
    (sums, out)
}

fn kept_values_outlast_a_store_in_place(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for number in 0..3 {
        for (rows, cols, block) in SHAPES {
            // With two blocks, a team takes several rows.
            for grid in [None, Some(2)] {
                let (x, residual) = (small(rows * cols), small(rows * cols + 1));
                let expected = added(&x, &residual[1..], cols);
                let (x, mut residual) = (stream.upload(&x)?, stream.upload(&residual[1..])?);
                let mut out = stream.zeros(rows * cols)?;
                let mut call = [add_in_place, add_in_place_by_loop, add_in_place_by_stages][number](
                    x.matrix(rows, cols)?,
                    residual.matrix_mut(rows, cols)?,
                    out.matrix_mut(rows, cols)?,
                );
                if let Some(block) = block {
                    call = call.block(block);
                }
                if let Some(grid) = grid {
                    call = call.grid(grid);
                }
                stream.launch(call)?;
                let found = (stream.download(&residual)?, stream.download(&out)?);
                assert!(
                    found == expected,
                    "kernel {number} on {rows} x {cols} in {grid:?} of {block:?}"
                );
            }
        }
    }
    Ok(())
}

fn kept_values_outlast_a_store_in_place_in_a_graph(device: &Device) -> Result<()> {
    let (stream, (rows, cols)) = (device.stream()?, (3, 2500));
    let values = small(rows * cols);
    let (x, mut residual) = (stream.upload(&values)?, stream.upload(&values)?);
    let mut out = stream.zeros(rows * cols)?;
    let call = add_in_place(
        x.matrix(rows, cols)?,
        residual.matrix_mut(rows, cols)?,
        out.matrix_mut(rows, cols)?,
    );
    let (mut graph, _) = device.record(|graph| graph.launch(call.block(32)))?;
    let mut expected = values.clone();
    for _ in 0..2 {
        stream.replay(&mut graph)?;
        let sums;
        (expected, sums) = added(&values, &expected, cols);
        assert!(stream.download(&out)? == sums);
    }
    Ok(())
}

fn a_kept_closure_runs_once_and_sees_no_later_change(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (rows, cols) in [(2, 100), (3, 2500)] {
        let values = small(rows * cols);
        let expected = Vec::from_iter(values.iter().map(|x| 3 * x + 5));
        let (x, mut calls) = (stream.upload(&values)?, stream.zeros(1)?);
        let [mut first, mut second] = [stream.zeros(rows * cols)?, stream.zeros(rows * cols)?];
        let x = x.matrix(rows, cols)?;
        stream.launch(keep_then_change_cell(x, first.matrix_mut(rows, cols)?).block(32))?;
        stream.launch(keep_counted(x, second.matrix_mut(rows, cols)?, &mut calls).block(32))?;
        assert!(stream.download(&first)? == expected && stream.download(&second)? == expected);
        assert_eq!(stream.download(&calls)?, [(rows * cols) as u32]);
    }
    Ok(())
}

fn values_whose_room_was_used_again_are_an_error(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let sum = |cols, turns| {
        let (mut data, mut sum) = (stream.upload(&vec![1; cols])?, stream.zeros(1)?);
        stream.launch(keep_in_turns(data.matrix_mut(1, cols)?, turns, &mut sum).block(32))?;
        stream.download(&sum)
    };
    assert_eq!(sum(1024, 50)?, [1024 * 50]);
    assert_eq!(sum(2000, 1)?, [2000]);
    let error = fails!(sum(2000, 50), Error::Panic(_));
    assert!(error.to_string().contains("had run again"), "{error}");
    Ok(())
}

//! A scan by row and a length on the device, which should cost what a copy does.

use anyhow::Result;
use warpsmith_drafts::shapes as kernels;

use super::{race_a_copy, tabulate};
use crate::expected::Expected;
use crate::report::Outcome;
use crate::rig::Rig;

const COLS: usize = 4096;

pub fn scan_rows(rig: &Rig<'_>) -> Result<Outcome> {
    let rows = rig.size(32_768, 3);
    let x = rig.random(rows * COLS, 0, |random| random.u32(..1000))?;
    let values = &x.host;
    let sums = tabulate(rows, |row| {
        let row = values[row * COLS..][..COLS].iter();
        Vec::from_iter(row.scan(0, |sum, x| {
            *sum += x;
            Some(*sum)
        }))
    });
    let expected = Expected::exact(rows * COLS, |i| sums[i / COLS][i % COLS]);
    let matrix = x.device.matrix(rows, COLS)?;
    race_a_copy(rig, 8 * rows * COLS, &x, expected, |out| {
        rig.launch(kernels::scan_rows(matrix, out.matrix_mut(rows, COLS)?))
    })
}

/// The count covers the buffers, so that this times the cut and not idle threads.
pub fn take(rig: &Rig<'_>) -> Result<Outcome> {
    let len = rig.size(32_768, 3) * COLS;
    let x = rig.random(len, 0, |random| random.u32(..))?;
    let (values, count) = (&x.host, rig.stream.upload(&[len as u32])?);
    let expected = Expected::exact(len, |i| !values[i]);
    race_a_copy(rig, 8 * len, &x, expected, |out| {
        rig.launch(kernels::invert_first(&x.device, &count, out))
    })
}

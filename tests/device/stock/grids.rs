//! A grid or a block that the caller sets changes only the speed. The other modules hold the usual
//! launch to the CPU's result.

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpsmith::{Call, Device, Stream, ViewMut};
use warpsmith_kernels as kernels;
use warpsmith_testing::{Case, Element, Layout};

use super::support::integers;
use crate::cases;

cases! {
    any_launch_gives_the_same_result,
}

/// `launch` gets the output, and a function that shapes and submits its call.
fn check<T: Element + PartialEq>(
    stream: &Stream,
    len: usize,
    blocks: &[u32],
    launch: impl Fn(&mut ViewMut<'_, T>, &dyn Fn(Call<'_>) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let run = |layout: Layout| {
        let mut out = Case::new(stream, &[]).output(len)?;
        launch(&mut out.view_mut(), &|call| {
            Ok(stream.launch(layout.shape(call))?)
        })?;
        out.read()
    };
    let usual = run(Layout::default())?;
    let grids = [(1, 1, 1), (3, 1, 1), (2, 3, 2)].map(|grid| (Some(grid), None));
    let blocks = blocks.iter().map(|&block| (None, Some((block, 1, 1))));
    for (grid, block) in grids.into_iter().chain(blocks) {
        let layout = Layout { grid, block };
        ensure!(
            run(layout)? == usual,
            "an output of {len} differs with {layout:?}"
        );
    }
    Ok(())
}

/// The data is integers, so the order of a sum does not matter.
fn any_launch_gives_the_same_result(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let (rows, cols) = (260, 132);
    let values = integers(&mut Rng::with_seed(1), rows * cols);
    let (x, bytes) = (
        stream.upload(&values)?,
        stream.upload(bytemuck::cast_slice(&values))?,
    );
    let (matrix, line) = (x.matrix(rows, cols)?, x.view(..cols)?);
    let (left, right) = (x.view(..rows * 5)?, x.view(..5 * cols)?);
    let (left, right) = (left.matrix(rows, 5)?, right.matrix(5, cols)?);

    check(stream, 1, &[1, 33, 1024], |total, go| {
        go(kernels::sum(&x, total))
    })?;
    check(stream, 256, &[], |counts, go| {
        go(kernels::histogram(&bytes, counts))
    })?;
    check(stream, rows, &[32, 96], |y, go| {
        go(kernels::matvec(matrix, &line, y))
    })?;
    check(stream, x.len(), &[32, 96], |out, go| {
        go(kernels::rms_norm(
            matrix,
            &line,
            0.5,
            out.matrix_mut(rows, cols)?,
        ))
    })?;
    check(stream, x.len(), &[], |out, go| {
        go(kernels::transpose(matrix, out.matrix_mut(cols, rows)?))
    })?;
    check(stream, x.len(), &[], |c, go| {
        go(kernels::tiled_matmul(
            left,
            right,
            c.matrix_mut(rows, cols)?,
        ))
    })
}

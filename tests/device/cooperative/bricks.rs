//! Outputs of three axes, by brick.

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith_fixtures_cooperative::bricks::*;
use warpsmith_fixtures_cooperative::views::first_values_zipped;

use super::{length, random, trials};
use crate::{Needs, cases};

cases! {
    bricks_cover_any_view_and_leave_its_gaps,
    a_thread_marches_through_the_planes_in_order,
    bricks_make_spoiled_memory_sound: Needs::Quiet,
}

/// Each index of a shape, with the last axis the fastest.
fn indices([planes, rows, cols]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..planes * rows * cols).map(move |i| [i / cols / rows, i / cols % rows, i % cols])
}

fn bricks_cover_any_view_and_leave_its_gaps(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(40) {
        let shape = [draw.usize(..9), draw.usize(..12), length(&mut draw, 7)];
        let (mut order, mut strides, mut span) = ([2, 1, 0], [0; 3], draw.usize(1..3));
        draw.shuffle(&mut order);
        for axis in order {
            strides[axis] = span;
            span = span * shape[axis].max(1) + draw.usize(..2);
        }
        let mut expected = vec![[u16::MAX; 3]; span];
        let mut memory = stream.upload(&expected)?;
        let out = memory.tensor_with_strides_mut(shape, strides)?;
        stream.launch(layout.shape(number_bricks(out)))?;
        for index in indices(shape) {
            let offset: usize = (0..3).map(|axis| index[axis] * strides[axis]).sum();
            expected[offset] = index.map(|at| at as u16);
        }
        ensure!(
            stream.download(&memory)? == expected,
            "{shape:?} by {strides:?}, in {layout:?}"
        );
    }
    Ok(())
}

fn a_thread_marches_through_the_planes_in_order(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (mut draw, layout) in trials(24) {
        let [planes, rows, cols] = [draw.usize(..11), draw.usize(..18), draw.usize(..70)];
        let (plane, len) = (rows * cols, planes * rows * cols);
        let values = random(len + 2 * plane, |random| random.u32(..1000));
        let (x, mut out) = (stream.upload(&values)?, stream.zeros(len)?);
        stream.launch(layout.shape(march_bricks(
            x.tensor([planes + 2, rows, cols])?,
            out.tensor_mut([planes, rows, cols])?,
        )))?;
        let expected =
            (0..len).map(|i| values[i] + 2 * values[i + plane] + 3 * values[i + 2 * plane]);
        ensure!(
            stream.download(&out)?.into_iter().eq(expected),
            "{planes} x {rows} x {cols}, in {layout:?}"
        );
    }
    Ok(())
}

fn bricks_make_spoiled_memory_sound(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (bytes, nothing) = (stream.zeros::<u8>(8)?, stream.zeros::<u32>(0)?);
    let (x, mut out) = (stream.upload(&[1; 16])?, stream.zeros(8)?);
    stream.launch(first_values_zipped(&bytes, &nothing, &mut out))?;
    ensure!(stream.download(&out).is_err());
    stream.launch(march_bricks(
        x.tensor([4, 2, 2])?,
        out.tensor_mut([2, 2, 2])?,
    ))?;
    ensure!(stream.download(&out)? == [6; 8]);
    Ok(())
}

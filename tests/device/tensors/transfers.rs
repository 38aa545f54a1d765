//! Copies, fills, uploads and downloads of views. Each test compares all of the destination's
//! memory, so a write to a gap fails it.

use std::fmt::Debug;
use std::iter;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use warpsmith::{Device, Error, Refusal, Stream};
use warpsmith_tests::assert_mentions;

use super::random::Sampler;
use crate::support::fails;
use crate::{Needs, cases};

cases! {
    random_views_are_copied_filled_written_and_read,
    a_copy_broadcasts_and_a_range_takes_any_shape,
    blocks_of_one_matrix_are_copied_to_each_other,
    a_graph_s_strided_copy_and_fill_can_be_changed,
    offsets_may_pass_four_gibibytes: Needs::Gpu(12),
}

fn random_views_are_copied_filled_written_and_read(device: &Device) -> Result<()> {
    let stream = &device.stream()?;
    let sampler = &mut Sampler::new(stream)?;
    for _ in 0..100 {
        transfer::<u8>(stream, sampler)?;
        transfer::<u16>(stream, sampler)?;
        transfer::<u32>(stream, sampler)?;
        transfer::<[u8; 3]>(stream, sampler)?;
        transfer::<[u64; 5]>(stream, sampler)?;
    }
    Ok(())
}

fn transfer<T: Pod + PartialEq + Debug>(stream: &Stream, sampler: &mut Sampler) -> Result<()> {
    let (device, shape) = (stream.device(), sampler.shape());
    let (input, output) = (sampler.input(&shape)?, sampler.output(&shape)?);
    let (values, mut expected) = (sampler.values::<T>(input.len), sampler.values(output.len));
    let (source, mut memory) = (stream.upload(&values)?, stream.upload(&expected)?);
    let (from, mut written) = (input.of(source.view(..)?)?, input.gather(&values));
    ensure!(
        stream.download(&from)? == written,
        "a read of {from:?} is wrong"
    );

    let (way, value) = (sampler.rng.u32(..7), sampler.values(1)[0]);
    output.with_mut(memory.view_mut(..)?, |mut to| match way {
        0 | 1 => stream.copy(&mut to, &from),
        2 => stream.replay(&mut device.record(|g| g.copy(&mut to, &from))?.0),
        3 => stream.write(&mut to, &written),
        4 | 5 => stream.fill(&mut to, value),
        _ => stream.replay(&mut device.record(|g| g.fill(&mut to, value))?.0),
    })?;
    if way > 3 {
        written.fill(value);
    }
    output.scatter(&mut expected, written);
    let to = output.of(memory.view(..)?)?;
    ensure!(
        stream.download(&memory)? == expected,
        "way {way} from {from:?} to {to:?} is wrong"
    );
    Ok(())
}

fn a_copy_broadcasts_and_a_range_takes_any_shape(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (column, mut matrix) = (stream.upload(&[1, 2])?, stream.zeros::<u32>(6)?);
    let column = column.matrix(2, 1)?.broadcast();
    stream.copy(&mut matrix.matrix_mut(2, 3)?, &column)?;
    assert_eq!(stream.download(&matrix)?, [1, 1, 1, 2, 2, 2]);

    let mut host = device.pinned(6)?;
    stream.copy(&mut host, &matrix.matrix(2, 3)?.t()?)?;
    assert_eq!(*host.read()?, [1, 2, 1, 2, 1, 2]);
    stream.copy(
        &mut matrix.matrix_mut(2, 3)?.slice(1, 1..)?,
        &host.view(1..5)?,
    )?;
    assert_eq!(stream.download(&matrix)?, [1, 2, 1, 2, 2, 1]);
    Ok(())
}

fn blocks_of_one_matrix_are_copied_to_each_other(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut memory = stream.upload(&Vec::from_iter(0..12_u16))?;
    let mut matrix = memory.matrix_mut(3, 4)?;
    let (mut left, right) = matrix.view_mut().split_at(1, 2)?;
    stream.copy(&mut left, &right)?;
    stream.fill(&mut matrix.select(1, 3)?, 0)?;
    let expected = [2, 3, 2, 0, 6, 7, 6, 0, 10, 11, 10, 0];
    assert_eq!(stream.download(&memory)?, expected);
    Ok(())
}

fn a_graph_s_strided_copy_and_fill_can_be_changed(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros::<u32>(4)?);
    let (mut z, mut other) = (stream.zeros::<u32>(4)?, stream.zeros(4)?);
    let transposed = x.matrix(2, 2)?.t()?;
    let (mut graph, (strided, dense, fill)) = device.record(|g| {
        let copies = (g.copy(&mut y, &transposed)?, g.copy(&mut other, &x)?);
        Ok((copies.0, copies.1, g.fill(&mut z, 5)?))
    })?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&y)?, [1, 3, 2, 4]);

    let refusal = fails!(
        graph.set_copy(dense, &mut other, &transposed),
        Error::UpdateRefused(Refusal::NodeKind { .. })
    );
    assert_mentions(refusal, &["strided copy"]);
    graph.set_copy(strided, &mut y.view_mut(..0)?, &x.view(..0)?)?;
    graph.set_fill(fill, &mut z.tensor_mut([4])?.step_by(0, 3)?, 6)?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&y)?, [1, 3, 2, 4]);
    assert_eq!(stream.download(&z)?, [6, 5, 5, 6]);

    graph.set_copy(strided, &mut y, &x)?;
    graph.enable(strided, false)?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&y)?, [1, 3, 2, 4]);
    graph.enable(strided, true)?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&y)?, [1, 2, 3, 4]);
    Ok(())
}

/// With a thread for each byte, its threads pass 2^32 too.
fn offsets_may_pass_four_gibibytes(device: &Device) -> Result<()> {
    const ROWS: usize = (1 << 32) + 3;
    let stream = device.stream()?;
    let mut memory = stream.zeros::<u8>(2 * ROWS)?;
    stream.fill(&mut memory.matrix_mut(ROWS, 2)?.select(1, 1)?, 7)?;
    for first in [0, 1 << 31, ROWS - 6] {
        let found = stream.download(&memory.matrix(ROWS, 2)?.slice(0, first..first + 6)?.t()?)?;
        assert!(
            found
                .into_iter()
                .eq([0, 7].into_iter().flat_map(|x| iter::repeat_n(x, 6)))
        );
    }
    Ok(())
}

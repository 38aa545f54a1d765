//! Tensor maps as arguments.

use anyhow::Result;
use warpsmith::{Arg, Device, Error, LaunchConfig, Swizzle};
use warpsmith_tests::assert_mentions;

use super::needs_hopper;
use crate::{Needs, cases};

cases! {
    a_tile_of_a_view_is_copied_in_streams_and_through_updates,
    what_no_tensor_map_describes_is_refused: Needs::Emulator,
}

/// Copies the tile of 2 x 4 x 8 words whose corner is at row 1 of each plane, and gives up if it does not come.
const COPY: &str = ".version 8.0\n.target sm_90\n.address_size 64
    .visible .entry copy(.param .align 64 .b8 from[128], .param .align 64 .b8 to[128]) {
        .shared .align 128 .b8 tile[256];
        .shared .align 8 .b64 full;
        .reg .pred %p; .reg .b32 %tries; .reg .b64 %from, %to;
        mov.b64 %from, from; cvta.param.u64 %from, %from;
        mov.b64 %to, to; cvta.param.u64 %to, %to;
        mbarrier.init.shared.b64 [full], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;
        cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%from, {0, 1, 0}], [full];
        mov.u32 %tries, 0;
    again:
        mbarrier.try_wait.parity.shared.b64 %p, [full], 0;
        add.u32 %tries, %tries, 1; setp.lt.and.u32 %p, %tries, 10000, !%p; @%p bra again;
        cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%to, {0, 0, 0}], [tile];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
        ret;
    }";

fn a_tile_of_a_view_is_copied_in_streams_and_through_updates(device: &Device) -> Result<()> {
    needs_hopper(device)?;
    let (stream, function, config) = (
        device.stream()?,
        device.load(COPY)?.function("copy")?,
        LaunchConfig::new(1, 1),
    );
    let numbers = stream.upload(&Vec::from_iter(0..2 * 3 * 16_u32))?;
    let mut outputs = [
        stream.upload(&[7_u32; 2 * 4 * 12])?,
        stream.upload(&[7_u32; 2 * 4 * 12])?,
    ];
    let mut graph = None;
    for (first, output) in [4, 8].into_iter().zip(&mut outputs) {
        let from = numbers.tensor([2, 3, 16])?.slice(2, first..first + 5)?;
        let mut to = output.tensor_mut([2, 4, 12])?.slice(2, 4..)?;
        let args = [
            Arg::tensor_map(&from, &[2, 4, 8], Swizzle::None)?,
            Arg::tensor_map_mut(&mut to, &[2, 4, 8], Swizzle::None)?,
        ];
        // SAFETY: the kernel touches only what its maps describe.
        unsafe {
            match &mut graph {
                None => graph = Some(device.record(|g| g.launch_raw(&function, config, &args))?),
                Some((graph, node)) => graph.set_raw(*node, &function, config, &args)?,
            }
        }
        graph
            .iter_mut()
            .try_for_each(|(graph, _)| stream.replay(graph))?;
        drop(args);
        let expected = (0..2 * 4 * 12).map(|at| match (at / 48, at / 12 % 4, at % 12) {
            (_, _, ..4) => 7,
            (plane, row @ ..2, col @ ..9) => ((plane * 3 + row + 1) * 16 + first + col - 4) as u32,
            _ => 0,
        });
        assert_eq!(stream.download(output)?, Vec::from_iter(expected));
    }
    Ok(())
}

fn what_no_tensor_map_describes_is_refused(device: &Device) -> Result<()> {
    let mut memory = device.stream()?.zeros::<f32>(8 * 64)?;
    let refusal = |outcome: warpsmith::Result<Arg>| match outcome {
        Err(error @ Error::TensorMap { .. }) => error,
        other => panic!("{other:?}"),
    };
    let whole = || memory.matrix(8, 64);
    for (view, tile, swizzle, reason) in [
        (whole()?, &[8][..], Swizzle::None, "number of axes"),
        (whole()?, &[257, 4], Swizzle::None, "from 1 to 256"),
        (
            whole()?,
            &[8, 3],
            Swizzle::None,
            "a row of the tile must be a multiple",
        ),
        (whole()?, &[8, 16], Swizzle::Bytes32, "fit in the swizzle"),
        (whole()?.t()?, &[4, 4], Swizzle::None, "adjacent"),
        (whole()?.slice(1, 1..)?, &[4, 4], Swizzle::None, "address"),
        (
            whole()?.slice(0, ..0)?,
            &[4, 4],
            Swizzle::None,
            "from 1 to 2^32",
        ),
        (memory.matrix(256, 2)?, &[4, 4], Swizzle::None, "strides"),
    ] {
        assert_mentions(
            refusal(Arg::tensor_map(&view, tile, swizzle)),
            &[reason, &format!("{tile:?}")],
        );
    }
    let mut short = memory.matrix_mut(8, 64)?.slice(1, ..5)?;
    assert_mentions(
        refusal(Arg::tensor_map_mut(&mut short, &[4, 4], Swizzle::None)),
        &["[8, 5]", "past a row's end"],
    );
    Ok(())
}

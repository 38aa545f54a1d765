//! Copies and fills.

use anyhow::Result;
use warpsmith::{Buffer, Pinned};
use warpsmith_kernels as kernels;

use super::{Case, LEN};
use crate::expected::Expected;
use crate::peers::{Peer, cuda};
use crate::report::Outcome;
use crate::rig::{Prepared, Rig};

const PLAIN: Peer = cuda!("transfers", "C++, one stream");
const TUNED: Peer = cuda!("transfers", "C++, the same three streams and chunks");
const BUS: Peer = cuda!("transfers", "C++, both copies at once and no kernel");
const MEMSET: Peer = cuda!("transfers", "cuMemsetD32Async");
const MEMCPY: Peer = cuda!("transfers", "cuMemcpyDtoDAsync");

const OFFSET: f32 = 0.001;
const CHUNKS: usize = 32;

pub fn cases() -> Vec<Case> {
    let overlap = |name, peer| Case::new(name, peer, overlap).on_a_quiet_host();
    vec![
        overlap("overlap", PLAIN).at_most(0.65),
        overlap("overlap_tuned", TUNED).at_most(1.05),
        overlap("overlap_bus", BUS),
        Case::new("fill", MEMSET, fill),
        Case::new("copy", MEMCPY, copy),
    ]
}

/// 256 MiB from pinned memory, through a kernel, and back, until the host has the result.
fn overlap(rig: &Rig<'_>) -> Result<Outcome> {
    let (up, len) = (rig.stream, rig.len(1 << 26));
    let (device, chunk) = (up.device(), len / CHUNKS);
    let (compute, down) = (device.stream()?, device.stream()?);
    let a = rig.a(len)?;
    let mut from = device.pinned(len)?;
    from.write()?.copy_from_slice(&a);
    let expected = Expected::exact(len, |i| a[i] + OFFSET);

    let ours = |data: &mut Buffer<f32>, to: &mut Pinned<f32>| {
        for part in (0..CHUNKS).map(|i| i * chunk..(i + 1) * chunk) {
            let mut data = data.view_mut(part.clone())?;
            up.copy(&mut data, &from.view(part.clone())?)?;
            compute.launch(kernels::increment(&mut data, OFFSET))?;
            down.copy(&mut to.view_mut(part)?, &data)?;
        }
        Ok(down.synchronize()?)
    };
    let peer = |data: &mut Buffer<f32>, to: &mut Pinned<f32>| {
        rig.cuda(&rig.case.name, (&from, data, to, OFFSET, len, chunk))
    };
    rig.race_on_host(
        1,
        || round_trip(rig, len, &expected, ours),
        || round_trip(rig, len, &expected, peer),
    )
}

/// Gives `work` its memory on the device and on the host, and checks what reaches the host.
fn round_trip<Work: Fn(&mut Buffer<f32>, &mut Pinned<f32>) -> Result<()>>(
    rig: &Rig<'_>,
    len: usize,
    expected: &Expected<'_, f32>,
    work: Work,
) -> Result<impl Prepared + use<Work>> {
    let (mut data, mut to) = (rig.stream.zeros(len)?, rig.stream.device().pinned(len)?);
    work(&mut data, &mut to)?;
    expected.check(rig.stream, |out| Ok(rig.stream.copy(out, &to)?))?;
    Ok(move || work(&mut data, &mut to))
}

/// The bandwidth that the kernels are held against.
fn copy(rig: &Rig<'_>) -> Result<Outcome> {
    let len = rig.len(LEN);
    let a = rig.a(len)?;
    rig.race(
        8 * len,
        Expected::exact(len, |i| a[i]),
        |out| Ok(rig.stream.copy(out, &a.device)?),
        |out| rig.cuda("copy", (&a.device, out, len)),
    )
}

fn fill(rig: &Rig<'_>) -> Result<Outcome> {
    let len = rig.len(LEN);
    rig.race(
        4 * len,
        Expected::exact(len, |_| OFFSET),
        |out| Ok(rig.stream.fill(out, OFFSET)?),
        |out| rig.cuda("fill", (out, OFFSET, len)),
    )
}

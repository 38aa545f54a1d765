//! Kernels in which each output depends on one element of each input.

use anyhow::Result;
use warpsmith_fixtures::owned::add_in_a_loop;
use warpsmith_kernels as kernels;

use super::{Case, LEN, small};
use crate::expected::Expected;
use crate::peers::{Peer, cuda};
use crate::report::Outcome;
use crate::rig::Rig;

const CUB: Peer = cuda!("elementwise", "CUB DeviceTransform");
const PLAIN: Peer = cuda!("elementwise", "C++, one element a thread");
const TUNED: Peer = cuda!("elementwise", "C++, 16 bytes a thread");

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::new("vector_add", CUB, |rig| vector_add(rig, LEN, 0)).at_most(1.01),
        Case::new("vector_add_unaligned", CUB, |rig| vector_add(rig, LEN, 1)),
        Case::new("vector_add_loop", CUB, vector_add_loop),
        Case::new("increment", CUB, |rig| increment(rig, LEN)).at_most(1.01),
        Case::new("realtime_fused", PLAIN, |rig| {
            ramp(rig, LEN, "realtime_fused")
        })
        .at_most(0.55),
        Case::new("realtime_fused_tuned", TUNED, |rig| tuned_ramp(rig, LEN)).at_most(1.05),
    ];
    cases.extend(small("vector_add", CUB, |rig, len| vector_add(rig, len, 0)));
    cases.extend(small("increment", CUB, increment));
    cases.extend(small("realtime_fused_tuned", TUNED, tuned_ramp));
    cases
}

/// Every view starts `skip` elements into its buffer.
fn vector_add(rig: &Rig<'_>, len: usize, skip: usize) -> Result<Outcome> {
    let len = rig.len(len);
    let (a, b) = (rig.a(len)?, rig.b(len)?);
    let (x, y) = (a.device.view(skip..)?, b.device.view(skip..)?);
    rig.race(
        12 * len,
        Expected::exact(len, |i| if i < skip { 0.0 } else { a[i] + b[i] }),
        |sum| rig.launch(kernels::vector_add(&x, &y, &mut sum.view_mut(skip..)?)),
        |sum| rig.cuda("vector_add", (&x, &y, &mut sum.view_mut(skip..)?, x.len())),
    )
}

/// The kernel is a plain `for` loop.
fn vector_add_loop(rig: &Rig<'_>) -> Result<Outcome> {
    let len = rig.len(LEN);
    let (a, b) = (rig.a(len)?, rig.b(len)?);
    rig.race(
        12 * len,
        Expected::exact(len, |i| a[i] + b[i]),
        |sum| rig.launch(add_in_a_loop(&a.device, &b.device, sum)),
        |sum| rig.cuda("vector_add", (&a.device, &b.device, sum, len)),
    )
}

fn increment(rig: &Rig<'_>, len: usize) -> Result<Outcome> {
    const OFFSET: f32 = 0.001;
    let len = rig.len(len);
    let a = rig.a(len)?;
    rig.race(
        8 * len,
        Expected::exact(len, |i| a[i] + OFFSET).starting_from(a.device),
        |data| rig.launch(kernels::increment(data, OFFSET)),
        |data| rig.cuda("increment", (data, OFFSET, len)),
    )
}

fn tuned_ramp(rig: &Rig<'_>, len: usize) -> Result<Outcome> {
    ramp(rig, len, "realtime_fused_tuned")
}

fn ramp(rig: &Rig<'_>, len: usize, peer: &str) -> Result<Outcome> {
    let len = rig.len(len);
    rig.race(
        4 * len,
        Expected::exact(len, |i| i as f32 * 0.001 * 2.0),
        |out| rig.launch(kernels::realtime_fused(out)),
        |out| rig.cuda(peer, (out, len)),
    )
}

//! The host's costs.

use anyhow::Result;
use warpsmith::Buffer;
use warpsmith_kernels as kernels;

use super::Case;
use crate::expected::Expected;
use crate::peers::{Peer, cuda};
use crate::report::Outcome;
use crate::rig::Rig;

const BARE: Peer = cuda!("launch", "bare cuLaunchKernel");

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("launch", BARE, launch)
            .at_most(1.03)
            .on_a_quiet_host(),
    ]
}

/// One launch with three buffers.
fn launch(rig: &Rig<'_>) -> Result<Outcome> {
    // Few enough that the driver's queue never fills, which would time the device instead.
    const BATCH: usize = 200;
    let len = 1024;
    let (a, b) = (
        rig.random(len, 3, |r| r.f32())?,
        rig.random(len, 4, |r| r.f32())?,
    );
    let (x, y) = (&a.device, &b.device);
    let expected = Expected::exact(len, |i| a.host[i] + b.host[i]);
    let ours = |sum: &mut Buffer<f32>| {
        for _ in 0..BATCH {
            rig.stream.launch(kernels::vector_add(x, y, sum))?;
        }
        anyhow::Ok(())
    };
    let peer = |sum: &mut Buffer<f32>| rig.cuda("launch", (x, y, sum, len, BATCH));
    rig.race_on_host(
        BATCH,
        || {
            let mut sum = expected.check(rig.stream, ours)?;
            Ok(move || ours(&mut sum))
        },
        || {
            let kernel = kernels::vector_add(x, y, &mut rig.stream.zeros(0)?).kernel();
            rig.cuda("load", (rig.ptx_of(kernel)?.as_c_str(), c"vector_add$flat"))?;
            let mut sum = expected.check(rig.stream, peer)?;
            Ok(move || peer(&mut sum))
        },
    )
}

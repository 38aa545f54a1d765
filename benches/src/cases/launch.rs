//! The host's costs.

use anyhow::Result;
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
    let kernel = kernels::vector_add(&a.device, &b.device, &mut rig.stream.zeros(0)?).kernel();
    let ptx = rig.ptx_of(kernel)?;
    let mut is_loaded = false;
    rig.race_on_host(
        BATCH,
        Expected::exact(len, |i| a.host[i] + b.host[i]),
        |sum| {
            (0..BATCH).try_for_each(|_| rig.launch(kernels::vector_add(&a.device, &b.device, sum)))
        },
        |sum| {
            if !std::mem::replace(&mut is_loaded, true) {
                rig.cuda("load", (ptx.as_c_str(), c"vector_add$flat"))?;
            }
            rig.cuda("launch", (&a.device, &b.device, sum, len, BATCH))
        },
    )
}

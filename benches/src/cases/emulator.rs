//! How long the emulator takes over the ordinary kernels, with every check on.
//!
//! Each is a case of [`drafts`], at a size that is worth timing, and so its result is checked.

use std::cell::Cell;

use anyhow::Context;

use super::{Case, drafts};
use crate::peers::Peer;
use crate::report::Outcome;

/// Each case, and its size: the columns, the atoms or cells along an axis, or the rows.
const SIZES: [(&str, usize); 9] = [
    ("doppler", 4096),
    ("forces", 22),
    ("spmv", 96),
    ("stencil", 192),
    ("stencil_flat", 160),
    ("matvec_expert", 8192),
    ("matvec_batch4", 3072),
    ("matvec_int8", 24_576),
    ("matvec_int4", 8192),
];

pub fn cases() -> impl Iterator<Item = Case> {
    SIZES.into_iter().map(|(name, size)| {
        let case = Case::new(format!("emulated_{name}"), Peer::None, move |rig| {
            let draft = drafts::cases().into_iter().find(|case| case.name == name);
            let (draft, time) = (draft.context("no such draft")?, Cell::default());
            (draft.run)(&rig.timing(&draft, size, &time))?;
            println!("{name} of size {size}: {} ms", time.get().as_millis());
            Ok(Outcome::default())
        });
        case.on_a_quiet_host()
    })
}

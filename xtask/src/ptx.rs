//! `cargo xtask ptx`.

use std::io::{self, ErrorKind, Write};

use anyhow::Result;
use warpsmith_builder::{Arch, CudaBuilder};

use crate::KERNEL_CRATES;
use crate::shell::{root, step};

/// The stock kernels for `sm_90`, as one module.
pub fn stock() -> Result<String> {
    let builder = CudaBuilder::new(root().join(KERNEL_CRATES[0])).arch(Arch::SM_90);
    step("Compiling the stock kernels", || builder.compile())
}

pub fn run() -> Result<()> {
    match io::stdout().write_all(stock()?.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => Ok(other?),
    }
}

//! Compiles the kernel crate, as a rust-cuda project does.

use std::env;
use std::path::PathBuf;

use cuda_builder::{CudaBuilder, NvvmArch};

fn main() {
    let out_dir = PathBuf::from(env::var("OUT_DIR").unwrap());
    CudaBuilder::new("kernels")
        .arch(NvvmArch::Compute75)
        .copy_to(out_dir.join("kernels.ptx"))
        .build()
        .unwrap();
}

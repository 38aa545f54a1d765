//! Compiles a kernel crate to PTX, with stable rustc and no CUDA toolkit.
//!
//! A kernel crate's whole `build.rs` is:
//!
//! ```no_run
//! fn main() {
//!     warpsmith_builder::embed();
//! }
//! ```
//!
//! [`CudaBuilder`] gives the PTX of any kernel crate as text or as a file, and [`Toolchain`] does the one-time
//! set-up. The builder knows nothing of devices.

#![allow(clippy::needless_doctest_main)]

mod arch;
mod builder;
mod cargo;
mod diagnosis;
mod embed;
mod error;
mod finish;
mod inputs;
mod llvm;
mod nvvm;
mod options;
mod outer;
mod outputs;
mod package;
mod packaged;
mod remap;
mod rust_src;
mod script;
mod sysroot;
mod toolchain;

pub use arch::Arch;
pub use builder::CudaBuilder;
pub use embed::embed;
pub use error::{CudaBuilderError, Error, Result};
pub use nvvm::NvvmArch;
pub use toolchain::Toolchain;

const TARGET: &str = "nvptx64-nvidia-cuda";

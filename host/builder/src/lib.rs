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
//! [`CudaBuilder`] gives the PTX of any kernel crate as text or as a file. The builder knows nothing of devices.

#![allow(clippy::needless_doctest_main)]

mod arch;
mod bitcode;
mod builder;
mod cargo;
mod compiled;
mod crates;
mod diagnosis;
mod directives;
mod embed;
mod error;
mod failure;
mod finish;
mod inputs;
mod llvm;
mod nvvm;
mod options;
mod os;
mod outer;
mod outputs;
mod package;
mod packaged;
mod remap;
mod rust_cuda;
mod rust_src;
mod script;
mod sysroot;
mod toolchain;

pub use arch::Arch;
pub use builder::CudaBuilder;
pub use embed::embed;
pub use error::{CudaBuilderError, Error, Result};
#[doc(hidden)]
pub use finish::with_hidden_params;
pub use nvvm::NvvmArch;
// For `cargo warpsmith`, which depends on this very version. It is not promised to others.
#[doc(hidden)]
pub use toolchain::Toolchain;

const TARGET: &str = "nvptx64-nvidia-cuda";

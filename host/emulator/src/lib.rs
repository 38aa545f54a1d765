//! Runs and checks PTX on the CPU. It knows nothing of Rust kernels or the driver.
//!
//! This crate is internal. Only the items that `warpsmith::emulator` exports are promised, and only
//! through it: the rest may change in any release.
//!
//! An [`Emulator`] stands in for one GPU: it has memory, loads PTX, and runs the work of its
//! [`Stream`]s on a worker thread. Every access is checked, and a mistake becomes a [`Fault`].
//!
//! ```
//! use warpsmith_emulator::{Config, Emulator, LaunchConfig};
//!
//! let emulator = Emulator::new(Config::default())?;
//! let module = emulator.load(
//!     ".version 8.0 .target sm_90 .address_size 64
//!      .entry iota(.param .u64 out) {
//!          .reg .b32 %i;
//!          .reg .b64 %at;
//!          ld.param.u64 %at, [out];
//!          mov.u32 %i, %tid.x;
//!          mad.wide.u32 %at, %i, 1, %at;
//!          st.u8 [%at], %i;
//!      }",
//! )?;
//! let iota = module.function("iota").expect("the module defines it");
//! let (stream, out) = (emulator.stream(), emulator.alloc(4)?);
//!
//! let launch = LaunchConfig::new(1, 4);
//! stream.launch(&iota, launch, &out.address().to_le_bytes())?;
//! let mut bytes = [0; 4];
//! stream.read(out.address(), &mut bytes)?;
//! assert_eq!(bytes, [0, 1, 2, 3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// PTX text becomes a tree in `warpsmith-ptx`, and a `program` in `decode`. The `machine` runs a launch
// of it in slices, whenever the `worker` picks that launch's stream.
mod alu;
mod architecture;
mod config;
mod decode;
mod diagnostic;
mod emulator;
mod error;
mod fault;
mod graph;
mod limits;
mod machine;
mod memory;
mod module;
mod printf;
mod product;
mod profile;
mod program;
mod random;
mod replay;
mod simd;
mod softfloat;
mod stream;
mod tensor_map;
mod threads;
mod unit;
mod usage;
mod values;
mod work;
mod worker;

pub use architecture::Architecture;
pub use config::Config;
pub use decode::opcodes;
pub use emulator::Emulator;
pub use error::OutOfMemory;
pub use fault::{Access, AccessKind, Element, Extent, Fault, FaultKind, Race, Site, SourceLine};
pub use graph::{Conditional, Graph, Task};
pub use limits::MULTIPROCESSORS;
pub use memory::Allocation;
pub use module::{Argument, Function, Module};
pub use profile::{Atomics, Counts, Divergence, Finding, FindingKind, Line, Profile, Traffic};
pub use stream::{Event, Stream};
pub use tensor_map::encode_tensor_map;
pub use usage::{Usage, Use, UseKind, usage};
pub use warpsmith_abi::{Dim3, LaunchConfig};
pub use warpsmith_ptx::{Error as LoadError, Space};

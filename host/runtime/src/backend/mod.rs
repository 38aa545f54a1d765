//! The narrow layer under the runtime: each operation, on a GPU or on the emulator.
//!
//! Nothing here checks ownership or order. That is done once, above, for both.

#![allow(unsafe_code)]

mod code;
mod device;
mod foreign;
mod graph;
mod output;
mod partition;
mod stream;

pub use code::{Function, Module};
pub use device::{Device, HostMemory, Memory};
pub use graph::{Captured, Conditional, Executable, HostFn, Node, Scope, Work};
pub use partition::Partition;
pub use stream::{Event, Stream};

use crate::Error;

/// For a pair of objects from different back ends, which the layer above has already refused.
fn mismatch() -> Error {
    Error::WrongDevice {
        what: "an object".to_owned(),
    }
}

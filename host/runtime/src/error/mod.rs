//! Why an operation failed.

mod device_id;
mod frame;
mod graph;
mod interop;
mod panic;
mod tune;

use std::fmt;
use std::time::Duration;

pub use self::device_id::DeviceId;
pub use self::frame::FrameError;
pub use self::graph::{GraphError, Refusal};
pub use self::interop::InteropError;
pub use self::panic::{Panic, SpoiledMemory, counts};
pub use self::tune::TuneError;
use crate::{Dim3, Unmet, driver, emulator};

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. After any error but [`Error::Fault`], the device is as usable as before.
#[doc(alias = "CUresult", alias = "cudaError_t")]
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    /// There is no driver, the driver is too old, or it finds no GPU.
    #[error("cannot use a GPU: {0}. Set WARPSMITH_DEVICE=emulator to run without one")]
    NoGpu(driver::Error),

    #[error("there is no gpu:{index}: the driver finds {count}, numbered from 0")]
    NoSuchGpu { index: usize, count: usize },

    #[error("{device} cannot be used: {reason}")]
    Unsupported { device: DeviceId, reason: String },

    #[error("`{value}` is not valid for {setting}: expected {expected}")]
    BadSetting {
        setting: &'static str,
        value: String,
        expected: &'static str,
    },

    #[error("out of {kind} memory: cannot allocate {bytes} bytes")]
    OutOfMemory { kind: MemoryKind, bytes: u128 },

    #[error("{start}..{end} is not a range within {len} elements")]
    OutOfRange { start: u128, end: u128, len: usize },

    #[error("{len} elements do not make {rows} rows of {cols}")]
    NotAMatrix {
        len: usize,
        rows: usize,
        cols: usize,
    },

    #[error(transparent)]
    Layout(Box<crate::LayoutError>),

    #[error("cannot cast {bytes} bytes to elements of `{to}`, which take {size} each")]
    CastSize {
        bytes: usize,
        to: &'static str,
        size: usize,
    },

    #[error(
        "cannot cast to `{to}`, which is aligned to {align} bytes: this memory starts {excess} past such a boundary"
    )]
    CastAlignment {
        to: &'static str,
        align: usize,
        excess: usize,
    },

    #[error("cannot copy {from} elements to {to} elements: the lengths must be equal")]
    CopyLength { from: usize, to: usize },

    #[error("{what} belongs to another device")]
    WrongDevice { what: String },

    /// `its` and `users` each name a partition, or the whole device.
    #[error(
        "{what} is for {its}, but {user} is for {users}. `Stream::recording` gives a recording that suits a stream"
    )]
    WrongPartition {
        what: &'static str,
        its: String,
        user: &'static str,
        users: String,
    },

    #[error(
        "cannot reserve {asked} of the device's {total} SMs: ask for at least 1, and for so few that some are left when the number is rounded up"
    )]
    SmCount { asked: u32, total: u32 },

    #[error("the start of a timing was reached after its end")]
    EventOrder,

    #[error(
        "there is no priority {level}: the device's go from {highest}, the highest, to {lowest}"
    )]
    NoSuchPriority {
        level: i32,
        highest: i32,
        lowest: i32,
    },

    #[error("the work had not finished after {timeout:?}. It is still running")]
    Timeout { timeout: Duration },

    #[error("a device cannot be used in {place}: do it before or after")]
    Confined { place: &'static str },

    #[error("a host callback panicked: {message}")]
    CallbackPanic { message: String },

    /// It is reported once, by a wait or by a read of what the loop wrote. That can then be read.
    #[error(
        "a graph's loop was stopped at its bound of {max_turns} turns, with its condition still true"
    )]
    TurnLimit { max_turns: u64 },

    #[error(transparent)]
    Graph(#[from] GraphError),

    #[error(transparent)]
    Frame(#[from] FrameError),

    #[error(transparent)]
    Interop(#[from] InteropError),

    #[error(transparent)]
    Tune(Box<TuneError>),

    /// The graph is as it was.
    #[error("the graph cannot be updated: {0}")]
    UpdateRefused(#[from] Refusal),

    #[error("kernel `{kernel}`: `{first}` has {first_len} elements, but `{other}` has {other_len}")]
    LengthMismatch {
        kernel: &'static str,
        first: &'static str,
        first_len: usize,
        other: &'static str,
        other_len: usize,
    },

    /// `unit` is `rows` or `columns`.
    #[error(
        "kernel `{kernel}`: `{first}` is for {first_len} {unit}, but `{other}` is for {other_len}"
    )]
    ShapeMismatch {
        kernel: &'static str,
        unit: &'static str,
        first: &'static str,
        first_len: usize,
        other: &'static str,
        other_len: usize,
    },

    #[error("kernel `{kernel}`: {cause}")]
    Views {
        kernel: &'static str,
        cause: Box<crate::ViewError>,
    },

    #[error("kernel `{kernel}`: `{param}` is a total, so it must have one element, not {len}")]
    TotalLength {
        kernel: &'static str,
        param: &'static str,
        len: usize,
    },

    #[error(
        "kernel `{kernel}` requires `{}`{}",
        unmet.condition,
        unmet.sides.map(|[left, right]| format!(", but the two sides are {left} and {right}")).unwrap_or_default()
    )]
    Requirement { kernel: &'static str, unmet: Unmet },

    #[error(
        "kernel `{kernel}` has no elements, rows or tiles to take its grid from: set one with `.grid(..)`"
    )]
    NoGrid { kernel: &'static str },

    #[error("kernel `{kernel}` cannot run in blocks of {block}: {reason}")]
    WrongBlock {
        kernel: &'static str,
        block: Dim3,
        reason: String,
    },

    #[error(
        "kernel `{kernel}` cannot run in a grid of {grid}: its scan needs exactly {blocks} blocks, along x"
    )]
    WrongGrid {
        kernel: &'static str,
        grid: Dim3,
        blocks: u64,
    },

    #[error("kernel `{kernel}` cannot run a grid of {grid} in clusters of {cluster}: {reason}")]
    WrongCluster {
        kernel: String,
        grid: Dim3,
        cluster: Dim3,
        reason: &'static str,
    },

    #[error("no tensor map describes a tensor of {shape:?} in tiles of {tile:?}: {reason}")]
    TensorMap {
        shape: warpsmith_abi::Extents,
        tile: Vec<usize>,
        reason: &'static str,
    },

    #[error("kernel `{kernel}`: {what} is {value}, and must be from {min} to {max}")]
    Limit {
        kernel: String,
        what: &'static str,
        value: u128,
        min: u64,
        max: u64,
    },

    #[error(
        "kernel `{kernel}` has no PTX: call `warpsmith_builder::embed()` in its crate's build.rs"
    )]
    NoPtx { kernel: &'static str },

    #[error("kernel `{kernel}` needs {target}, and the device is sm_{architecture}")]
    UnsupportedTarget {
        kernel: &'static str,
        target: String,
        architecture: u32,
    },

    #[error("cannot load the PTX: {cause}")]
    InvalidPtx { cause: String },

    #[error("the module has no kernel `{name}`; it has [{}]", known.join(", "))]
    NoSuchKernel { name: String, known: Vec<String> },

    #[error(
        "kernel `{kernel}` takes {expected} PTX parameters, but the arguments make {given} (a slice makes two)"
    )]
    ArgumentCount {
        kernel: String,
        expected: usize,
        given: usize,
    },

    #[error("kernel `{kernel}`: PTX parameter {index} is {expected}, but was given {given}")]
    ArgumentType {
        kernel: String,
        index: usize,
        expected: String,
        given: String,
    },

    #[error("kernel `{kernel}` was not launched: {cause}")]
    LaunchRefused {
        kernel: String,
        cause: driver::Error,
    },

    /// A kernel panicked in the work that was waited for, or in work on which the memory that was
    /// to be read depends.
    #[error(transparent)]
    Panic(Box<Panic>),

    /// Work on the device went wrong. It may have been submitted earlier, or in another stream.
    #[error(transparent)]
    Fault(Fault),

    #[error(transparent)]
    Driver(driver::Error),
}

impl Error {
    #[cold]
    pub(crate) fn wrong_device(what: impl ToString) -> Self {
        let what = what.to_string();
        Self::WrongDevice { what }
    }

    pub(crate) fn invalid_ptx(cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self::InvalidPtx { cause }
    }
}

/// `main` and `unwrap` print an error in this form, so it is the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A fault in a kernel. All later work on the device fails with it.
#[doc(alias = "sticky error")]
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// A GPU says little of the cause, and the process cannot use it again.
    #[error(
        "a kernel faulted on the GPU, and this process cannot use it again: {0}. With WARPSMITH_DEVICE=emulator the error names the kernel and thread"
    )]
    Gpu(driver::Error),
    /// The emulator names the kernel, the thread and the access.
    #[error(transparent)]
    Emulator(Box<emulator::Fault>),
}

/// Where memory lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the device.
    Device,
    /// On the host, pinned.
    Pinned,
    /// On the host's ordinary heap.
    Host,
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Device => "device",
            Self::Pinned => "pinned",
            Self::Host => "host",
        })
    }
}

impl MemoryKind {
    pub(crate) fn exhausted<T>(self, len: usize) -> Error {
        Error::OutOfMemory {
            kind: self,
            bytes: len as u128 * size_of::<T>() as u128,
        }
    }
}

impl From<driver::Error> for Error {
    #[cold]
    fn from(error: driver::Error) -> Self {
        if error.code().is_some_and(driver::Code::is_sticky) {
            Self::Fault(Fault::Gpu(error))
        } else {
            Self::Driver(error)
        }
    }
}

impl From<crate::LayoutError> for Error {
    #[cold]
    fn from(error: crate::LayoutError) -> Self {
        Self::Layout(Box::new(error))
    }
}

impl From<TuneError> for Error {
    fn from(error: TuneError) -> Self {
        Self::Tune(Box::new(error))
    }
}

impl From<emulator::Fault> for Error {
    fn from(fault: emulator::Fault) -> Self {
        Self::Fault(Fault::Emulator(Box::new(fault)))
    }
}

//! How a kernel tells its host of a panic.
//!
//! A launch that can panic has a *handle*: the address of a [`Slot`], with the value that means
//! "panicked" in its lowest bit. The builder passes it to each function that needs it. An entry
//! point sets it to 0 in a line that begins with [`NO_HANDLE`], and a panic then traps. A host that
//! wants reports turns that line into the load of one more parameter.

/// The undefined function that gives the handle, which the builder takes out again.
pub const HANDLE: &str = "__warpsmith_handle";
/// Begins the line of PTX that sets an entry point's handle. A register and `, 0;` follow.
pub const NO_HANDLE: &str = "/* warpsmith handle */ mov.u64 ";
/// Begins the last line of a module whose stack the driver cannot bound. The bytes that a thread
/// needs follow.
pub const STACK_NOTE: &str = "// warpsmith stack bytes: ";

/// Before this architecture, `ptxas` may give all 16 hardware barriers to a kernel with one that counts.
#[doc(hidden)]
pub const COUNTING_IS_CHEAP_FROM: u32 = 90;

/// The assembly of the barriers that the builder makes watch for a panic, which it knows by this
/// text. `counting` writes its first operand, and reads its second.
#[doc(hidden)]
#[macro_export]
macro_rules! barrier_assembly {
    (plain) => {
        "barrier.sync 0;"
    };
    (counting) => {
        "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; barrier.red.popc.u32 {0}, 1, p; }}"
    };
}

/// What a launch has in device memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slot {
    /// The address of a [`Record`].
    pub record: u64,
    /// The first thread to panic sets this to the handle's lowest bit. The host gives the next
    /// launch the other value, and so never has to reset it.
    pub flag: u64,
}

/// What a launch's first thread to panic writes to pinned memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Record {
    /// Not 0 once a thread has panicked.
    pub is_written: u32,
    pub line: u32,
    pub column: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub file_len: u32,
    /// It counts what did not fit, too.
    pub message_len: u32,
    /// Not 0 if each `{}` in the message stands for the next of the numbers.
    pub has_numbers: u32,
    pub numbers: [u64; 2],
    /// The end of the path, if it is too long.
    pub file: [u8; Self::FILE],
    pub message: [u8; Self::MESSAGE],
}

impl Record {
    /// The most bytes of a path.
    pub const FILE: usize = 256;
    /// The most bytes of a message.
    pub const MESSAGE: usize = 704;
}

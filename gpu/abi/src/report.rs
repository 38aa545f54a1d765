//! How a kernel tells its host of a panic.
//!
//! A launch that can panic has a *handle*: the address of a [`Slot`], with the value that means
//! "panicked" in its lowest bit. The builder passes it to each function that needs it. An entry
//! point sets it to 0, and a panic then traps. A host that wants reports makes it
//! [one more parameter](crate::compiled::Image::hidden_params).

/// The undefined function that gives the handle, which the builder takes out again.
pub const HANDLE: &str = "__warpsmith_handle";
/// Begins the last line of a module whose stack the driver cannot bound. The bytes that a thread
/// needs follow.
pub const STACK_NOTE: &str = "// warpsmith stack bytes: ";

/// The assembly of the barriers that the builder makes watch for a panic, which it knows by this
/// text. `counting` writes its first operand, and reads its second. `watching` counts the threads that
/// arrive, and the builder makes it give 0 on the GPUs where counting is costly.
#[doc(hidden)]
#[macro_export]
macro_rules! barrier_assembly {
    (sync) => {
        "barrier.sync 0;"
    };
    (watching) => {
        "{{ .reg .pred watching; setp.eq.u32 watching, 0, 0; barrier.red.popc.u32 {0}, 0, watching; }}"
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
    /// The first thread to panic sets this to the handle's lowest bit. A stream gives the next
    /// launch the other value, and so never has to reset it.
    pub flag: u64,
    /// The address of a `u32` that the same thread sets to 1. The launches of one replay share it, so
    /// the host reads one word to learn that none of them panicked.
    pub summary: u64,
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
    /// There is room for a tensor's shape and an index.
    pub numbers: [u64; 2 * crate::MAX_RANK],
    /// The end of the path, if it is too long.
    pub file: [u8; Self::FILE],
    pub message: [u8; Self::MESSAGE],
}

impl Record {
    /// The most bytes of a path.
    pub const FILE: usize = 176;
    /// The most bytes of a message.
    pub const MESSAGE: usize = 704;
}

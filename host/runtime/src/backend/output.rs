//! What kernels print on a GPU. The driver hands it to C's standard output when the host blocks.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// The driver keeps only the newest text between two waits, by default about a megabyte.
pub const BUFFER_BYTES: usize = 64 << 20;

static MAY_PRINT: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn fflush(file: *mut c_void) -> c_int;
}

/// Notes that a GPU loads a module that prints.
pub fn expect_printing() {
    MAY_PRINT.store(true, Relaxed);
}

/// Whether a GPU has loaded a kernel that prints.
pub fn may_print() -> bool {
    MAY_PRINT.load(Relaxed)
}

/// Shows the text, which C would hold back if the output is a pipe or a file.
pub fn flush() {
    if may_print() {
        // SAFETY: null stands for all open files.
        unsafe { fflush(null_mut()) };
    }
}

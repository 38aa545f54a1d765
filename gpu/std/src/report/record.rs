//! Writes a launch's panic record. Nothing here may panic.

#![allow(unsafe_code)]

use core::arch::asm;
use core::fmt;
use core::mem::offset_of;
use core::panic::Location;

use warpsmith_abi::MAX_RANK;
use warpsmith_abi::report::{Record, Slot};

use crate::thread;

unsafe extern "C" {
    safe fn __warpsmith_handle() -> u64;
}

/// The address of the launch's flag, and the value that it has after a panic.
#[inline(always)]
fn flag(handle: u64) -> (u64, u32) {
    let address = (handle & !1).wrapping_add(offset_of!(Slot, flag) as u64);
    (address, handle as u32 & 1)
}

#[inline(always)]
pub fn is_claimed() -> bool {
    let handle = __warpsmith_handle();
    if handle == 0 {
        return false;
    }
    let (address, claimed) = flag(handle);
    let found: u32;
    // SAFETY: the host keeps the slot for as long as the launch runs.
    unsafe {
        asm!("ld.relaxed.gpu.global.u32 {}, [{}];", out(reg32) found, in(reg64) address, options(nostack));
    }
    found == claimed
}

/// The launch's record, which this thread alone writes.
///
/// The host reads it only when the launch has ended, so no write needs a fence. It is valid after
/// each step, since a `Display` implementation may panic in its turn.
pub struct Report {
    record: *mut Record,
    len: usize,
}

impl Report {
    /// Notes where the panic is. Only the launch's first thread to get here returns.
    #[inline(always)]
    pub fn begin(location: &Location<'_>) -> Self {
        let handle = __warpsmith_handle();
        if handle == 0 {
            // SAFETY: `trap` ends the launch with an error, and touches no memory.
            unsafe { asm!("trap;", options(noreturn, nostack)) }
        }
        let (address, claimed) = flag(handle);
        let found: u32;
        // SAFETY: the host keeps the slot and its record for as long as the launch runs, and the
        // exchange lets one thread through. The path is cut to fit.
        unsafe {
            asm!(
                "atom.global.exch.b32 {}, [{}], {};",
                out(reg32) found, in(reg64) address, in(reg32) claimed, options(nostack),
            );
            if found == claimed {
                exit();
            }
            let slot = (handle & !1) as *const Slot;
            *((*slot).summary as *mut u32) = 1;
            let record = (*slot).record as *mut Record;
            (*record).is_written = 1;
            (*record).line = location.line();
            (*record).column = location.column();
            (*record).block = thread::block_idx().to_array();
            (*record).thread = thread::thread_idx().to_array();

            let file = location.file();
            let len = file.len().min(Record::FILE);
            (*record).file_len = len as u32;
            let tail = file.as_ptr().wrapping_add(file.len().wrapping_sub(len));
            copy((&raw mut (*record).file).cast(), tail, len);
            Self { record, len: 0 }
        }
    }

    /// Has the host put these where the message has `{}`.
    #[inline(always)]
    pub fn set_numbers<const N: usize>(&mut self, has_numbers: bool, numbers: [u64; N]) {
        const { assert!(N <= 2 * MAX_RANK) };
        // SAFETY: the record is this thread's, and has room for that many.
        unsafe {
            (*self.record).has_numbers = has_numbers.into();
            *(&raw mut (*self.record).numbers).cast() = numbers;
        }
    }

    /// Adds to the message.
    #[inline(always)]
    pub fn push(&mut self, text: &str) {
        let start = self.len.min(Record::MESSAGE);
        let fits = text.len().min(Record::MESSAGE.wrapping_sub(start));
        self.len = start.wrapping_add(text.len());
        // SAFETY: the record is this thread's, and the text is cut to fit.
        unsafe {
            (*self.record).message_len = self.len as u32;
            let message = (&raw mut (*self.record).message).cast::<u8>();
            copy(message.wrapping_add(start), text.as_ptr(), fits);
        }
    }
}

impl fmt::Write for Report {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        if self.len > Record::MESSAGE {
            exit();
        }
        Ok(())
    }
}

/// Ends this thread. Its block's barriers and its warp's shuffles no longer wait for it.
#[inline(always)]
pub fn exit() -> ! {
    // SAFETY: nothing of this thread runs again, and no other can reach its stack.
    unsafe { asm!("exit;", options(noreturn, nostack)) }
}

/// Copies bytes, in a loop that no compiler unrolls: its registers would count as the kernel's.
///
/// # Safety
///
/// Both ranges must be valid.
#[inline(always)]
#[allow(named_asm_labels, reason = "braces make them local in PTX")]
unsafe fn copy(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: as the caller promises.
    unsafe {
        asm!(
            "{{ .reg .pred done; .reg .b16 byte;",
            "NEXT: .pragma \"nounroll\";",
            "setp.eq.u32 done, {len}, 0; @done bra END;",
            "ld.u8 byte, [{from}]; st.u8 [{to}], byte;",
            "add.u64 {from}, {from}, 1; add.u64 {to}, {to}, 1; sub.u32 {len}, {len}, 1;",
            "bra NEXT;",
            "END: }}",
            to = inout(reg64) to => _,
            from = inout(reg64) from => _,
            len = inout(reg32) len as u32 => _,
            options(nostack),
        );
    }
}

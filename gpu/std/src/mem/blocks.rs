//! The list of the blocks that a thread has on the heap. See [`warpsmith_abi::heap`].
//!
//! Only its own thread changes a list. Another that frees one of its blocks, as unsafe code may, marks
//! the block as released, and the owner frees it later. Nothing here may panic.

use core::ffi::c_void;
use core::ptr::{self, null_mut};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::heap::{free, malloc};
use crate::thread;

unsafe extern "C" {
    safe fn __warpsmith_handle() -> u64;
    safe fn __warpsmith_blocks() -> u64;
}

/// The block is in no list, so whoever frees it gives it straight back.
const UNOWNED: u64 = 0;
/// The block is in a list, and another thread has freed it. No handle is this small.
const RELEASED: u64 = 1;

/// What precedes each block. Its size keeps `malloc`'s alignment.
#[repr(C, align(16))]
struct Header {
    /// The handle of the owner's launch, [`UNOWNED`] or [`RELEASED`].
    launch: AtomicU64,
    /// The owner's rank in its grid.
    thread: u64,
    next: *mut Header,
    /// What points to this header: the one before it, or the start of the list.
    link: *mut *mut Header,
}

/// Where this thread's list starts, if it has one. With no handle a panic ends the whole context.
#[inline(always)]
fn list() -> Option<*mut *mut Header> {
    let start = __warpsmith_blocks() as usize;
    (start != 0 && __warpsmith_handle() != 0).then(|| ptr::with_exposed_provenance_mut(start))
}

/// Takes each block out of this thread's list and frees it, if `is_done` says so.
#[inline(always)]
fn sweep(is_done: impl Fn(&AtomicU64) -> bool) {
    let Some(start) = list() else { return };
    // SAFETY: a block in the list is alive, and only this thread uses its links.
    unsafe {
        let mut header = *start;
        while !header.is_null() {
            let next = (*header).next;
            if is_done(&(*header).launch) {
                unlink(header);
                free(header.cast());
            }
            header = next;
        }
    }
}

/// # Safety
///
/// The header must be in this thread's list.
#[inline(always)]
unsafe fn unlink(header: *mut Header) {
    // SAFETY: its neighbours are in the list too.
    unsafe {
        let (next, link) = ((*header).next, (*header).link);
        *link = next;
        if !next.is_null() {
            (*next).link = link;
        }
    }
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn __warpsmith_allocate_block(bytes: usize) -> *mut c_void {
    let bytes = bytes.saturating_add(size_of::<Header>());
    // SAFETY: the header lies in new memory, and the list is this thread's.
    unsafe {
        let mut header = malloc(bytes).cast::<Header>();
        if header.is_null() {
            sweep(|launch| {
                launch
                    .compare_exchange(RELEASED, RELEASED, AcqRel, Relaxed)
                    .is_ok()
            });
            header = malloc(bytes).cast();
        }
        if header.is_null() {
            return null_mut();
        }
        let (launch, link, next) = match list() {
            Some(start) => (__warpsmith_handle(), start, start.replace(header)),
            None => (UNOWNED, null_mut(), null_mut()),
        };
        header.write(Header {
            launch: AtomicU64::new(launch),
            thread: thread::grid_rank(),
            next,
            link,
        });
        if !next.is_null() {
            (*next).link = &raw mut (*header).next;
        }
        header.add(1).cast()
    }
}

/// # Safety
///
/// The block must be from [`__warpsmith_allocate_block`], and is not used again.
#[inline(never)]
#[unsafe(no_mangle)]
unsafe extern "C" fn __warpsmith_free_block(block: *mut c_void) {
    // SAFETY: the block has a header. No two launches that run have one handle, and a thread leaves
    // no block under its name when it ends, so one that bears this thread's is in its list.
    unsafe {
        let header = block.cast::<Header>().sub(1);
        let is_own = list().is_some()
            && (*header).launch.load(Relaxed) == __warpsmith_handle()
            && (*header).thread == thread::grid_rank();
        if is_own {
            unlink(header);
        }
        if is_own || (*header).launch.swap(RELEASED, AcqRel) == UNOWNED {
            free(header.cast());
        }
    }
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn __warpsmith_abandon_blocks() {
    sweep(|_| true);
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn __warpsmith_disown_blocks() {
    // Another thread may free a block as soon as it is unowned, so no later step may reach it.
    let Some(start) = list() else { return };
    // SAFETY: a block in the list is alive until its exchange, and the list is left empty.
    unsafe {
        let mut header = start.replace(null_mut());
        while !header.is_null() {
            let next = (*header).next;
            if (*header).launch.swap(UNOWNED, AcqRel) == RELEASED {
                free(header.cast());
            }
            header = next;
        }
    }
}

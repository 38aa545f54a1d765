//! Carries a resident kernel's shared memory from one launch to the next, through its mailbox.
//!
//! A launch can end between any two frames, and what a frame left in shared memory would end with it.
//! Only a kernel whose frames write shared memory pays for this.

use warpsmith_abi::frames::Mailbox;
use warpsmith_abi::{WIDE_ACCESS, reflect};

use super::instructions::{Vector, is_block_whole};
use crate::mem::dynamic_smem_size;
use crate::shared::dynamic_shared_mem;
use crate::{model, thread};

/// What a thread moves at a time. A read crosses the bus, so it has several in flight.
type Batch = [Vector; 4];

/// Fills shared memory with what the last launch left, which for the first is zeros.
///
/// # Safety
///
/// As for [`Frames::new`](super::Frames::new). Every thread must make this call, before it uses shared memory.
#[inline(always)]
pub unsafe fn restore(address: u64, mailbox: Mailbox) {
    if !model::is_on() && !reflect::__warpsmith_is_serve_checked() {
        // SAFETY: as the caller promises.
        unsafe { copy_all::<false>(address, mailbox) }
    }
}

/// Leaves shared memory for the next launch.
///
/// # Safety
///
/// As for [`Frames::new`](super::Frames::new). Every thread must make this call, straight after a barrier.
#[inline(always)]
pub unsafe fn save(address: u64, mailbox: Mailbox) {
    // SAFETY: as the caller promises.
    unsafe { copy_all::<true>(address, mailbox) }
}

#[inline(always)]
unsafe fn copy_all<const SAVES: bool>(address: u64, mailbox: Mailbox) {
    let mut next = (address as usize + mailbox.kept_at()) as *mut u8;
    let next = (&raw mut next).cast();
    // SAFETY: the builder names each array with its size, and bounds their total. The mailbox has room for
    // that and for dynamic shared memory. The barrier parts these accesses from any later ones.
    unsafe {
        if reflect::__warpsmith_each_kept_array(copy_array::<SAVES>, next) {
            let bytes = dynamic_smem_size() as usize - mailbox.shared_bytes();
            copy_array::<SAVES>(next, dynamic_shared_mem(), bytes);
            is_block_whole();
        }
    }
}

/// `next` points to the address of the array's place in the mailbox, and is moved past that place.
#[inline(always)]
unsafe extern "C" fn copy_array<const SAVES: bool>(next: *mut u8, array: *mut u8, bytes: usize) {
    let batches = match array.cast::<Batch>().is_aligned() {
        true => bytes / size_of::<Batch>(),
        false => 0,
    };
    let done = batches * size_of::<Batch>();
    // SAFETY: both sides have this many bytes, and each place in the mailbox is aligned.
    unsafe {
        let next = next.cast::<*mut u8>();
        let place = next.replace(next.read().add(bytes.next_multiple_of(WIDE_ACCESS)));
        let (from, to) = if SAVES {
            (array, place)
        } else {
            (place, array)
        };
        copy::<Batch>(from.cast(), to.cast(), batches);
        copy(from.add(done), to.add(done), bytes - done);
    }
}

/// Shares the elements out among the block's threads.
#[inline(always)]
unsafe fn copy<T: Copy>(from: *const T, to: *mut T, len: usize) {
    let mut index = thread::block_rank() as usize;
    while index < len {
        // SAFETY: both sides have `len` elements.
        unsafe { to.add(index).write(from.add(index).read()) };
        index += thread::block_size() as usize;
    }
}

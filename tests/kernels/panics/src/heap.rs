//! Kernels that panic while they hold memory on the heap.

use core::cell::UnsafeCell;
use core::hint::black_box;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use warpsmith_std::prelude::*;

/// The words in each thread's scratch memory, which is 4 KiB.
pub const WORDS: usize = 1024;

fn ones(words: usize) -> Vec<u32> {
    black_box(vec![1; words])
}

/// Each output is 1, or a panic if its index is past the scratch memory.
#[kernel]
pub fn scratch(at: In<u32>, out: Out<u32>) {
    for (i, slot) in at.zip(out) {
        slot.set(ones(WORDS)[i as usize]);
    }
}

#[repr(align(64))]
struct Aligned([u32; WORDS / 8]);

#[inline(never)]
fn descend(depth: u32, at: usize) -> u32 {
    let own = black_box(Box::new(Aligned([1; WORDS / 8])));
    let below = if depth == 0 {
        ones(8)[at]
    } else {
        descend(depth - 1, at)
    };
    below * own.0[0]
}

static LAUNCHED: AtomicU64 = AtomicU64::new(0);

/// As [`scratch`], from deep in a recursion, with blocks that were grown, nested and freed out of order.
#[kernel]
pub fn scattered_scratch(at: In<u32>, out: Out<u32>) {
    LAUNCHED.fetch_add(1, Relaxed);
    // An integer in a static is no reason to think that a block can be reached from there.
    LAUNCHED.swap(
        at.as_slice().first().map_or(0, |&at| u64::from(at) * 3) + thread::grid_rank(),
        Relaxed,
    );
    for (i, slot) in at.zip(out) {
        let mut blocks = Vec::new();
        (0..6).for_each(|_| blocks.push(ones(WORDS / 8)));
        for at in [2, 4, 0] {
            blocks.remove(at);
        }
        let call = black_box::<fn(u32, usize) -> u32>(descend);
        slot.set(call(3, i as usize) * blocks[2][0]);
    }
}

/// As [`scratch`], but only the first thread can panic. The others hold their memory at a barrier.
#[kernel(block = 64)]
pub fn scratch_at_a_barrier(at: &[u32], out: Out<u32>) {
    let (own, first) = (ones(WORDS), at[0] as usize);
    assert!(!thread::first() || first < WORDS);
    thread::sync_threads();
    out.indices().map(|_| own[0]).store(out);
}

static KEPT: AtomicPtr<u32> = AtomicPtr::new(core::ptr::null_mut());

/// Leaves a box in a static, as a lock or a cell of another crate would, and then panics.
#[kernel]
pub fn keep_and_panic(value: u32) {
    KEPT.swap(Box::into_raw(Box::new(value)), AcqRel);
    panic!("after keeping it");
}

/// Takes that box.
///
/// # Safety
///
/// One thread must run it, once after each [`keep_and_panic`].
#[kernel]
#[allow(unsafe_code)]
pub unsafe fn take_kept(out: *mut u32) {
    // SAFETY: as the caller promises.
    unsafe { *out = *Box::from_raw(KEPT.load(Acquire)) };
}

static LAST_SUM: AtomicU64 = AtomicU64::new(0);

/// As [`scratch`], and exchanges a number that comes from its block with a static.
#[kernel]
pub fn summed_scratch(at: In<u32>, out: Out<u32>) {
    for (i, slot) in at.zip(out) {
        let own = ones(WORDS);
        let before = LAST_SUM.swap(own.iter().map(|&one| u64::from(one)).sum(), SeqCst);
        slot.set(own[i as usize] + u32::from(before > WORDS as u64));
    }
}

/// A list behind a lock, as another crate would offer it.
#[allow(
    clippy::vec_box,
    reason = "a static must lead to one block through another"
)]
struct Locked(AtomicBool, UnsafeCell<Vec<Box<u32>>>);

#[allow(unsafe_code)]
// SAFETY: the list is reached only under the lock.
unsafe impl Sync for Locked {}

impl Locked {
    /// Gives `None` if another thread has the lock.
    #[allow(unsafe_code)]
    fn try_with<T>(&self, work: impl FnOnce(&mut Vec<Box<u32>>) -> T) -> Option<T> {
        (!self.0.swap(true, Acquire)).then(|| {
            // SAFETY: this thread has the lock.
            let result = work(unsafe { &mut *self.1.get() });
            self.0.store(false, Release);
            result
        })
    }
}

static LOG: Locked = Locked(AtomicBool::new(false), UnsafeCell::new(Vec::new()));

/// As [`scratch`], once its first thread has logged the number of launches before this one. A log that
/// has lost an entry makes each output 0.
#[kernel(block = 64)]
pub fn logged_scratch(at: In<u32>, out: Out<u32>) {
    let log = |log: &mut Vec<Box<u32>>| {
        log.push(Box::new(log.len() as u32));
        log.iter().zip(0..).all(|(entry, number)| **entry == number)
    };
    let is_whole = block::all(!thread::first() || LOG.try_with(log) == Some(true));
    for (i, slot) in at.zip(out) {
        slot.set(ones(WORDS)[i as usize] * u32::from(is_whole));
    }
}

/// In each round, each of two threads frees a block that the other has made, and adds up what it held.
#[kernel(block = 2)]
#[allow(unsafe_code)]
pub fn trade_blocks(rounds: u32, sums: Global<u32>) {
    let (addresses, rank) = (shared![u64; 2], thread::block_rank() as usize);
    for round in 0..rounds {
        let mut block = Vec::<u32>::with_capacity(128 * WORDS);
        block.push(round);
        addresses.store(rank, block.leak().as_mut_ptr().expose_provenance() as u64);
        thread::sync_threads();
        let theirs =
            core::ptr::with_exposed_provenance_mut::<u32>(addresses.load(1 - rank) as usize);
        // SAFETY: these are the parts of the other thread's vector, which it no longer uses.
        let theirs = unsafe { Vec::from_raw_parts(theirs, 1, 128 * WORDS) };
        sums.store(rank, sums.load(rank) + theirs[0]);
        drop(theirs);
        thread::sync_threads();
    }
}

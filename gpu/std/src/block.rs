//! What the threads of a block do together.
//!
//! Every thread of the block must make each of these calls. A reduction that some skip panics or hangs.
//! Any other call may then give wrong numbers, but is never undefined behaviour. Threads count in the order of
//! [`block_rank`](thread::block_rank). On the host a block has one thread.

use bytemuck::Pod;
use warpsmith_abi::{WARP, reflect};

use crate::model::{self, Group};
use crate::op::Op;
use crate::{Shared, shared, thread, warp};

/// The number of warps, of which the last may be ragged.
#[inline(always)]
pub(crate) fn warps() -> u32 {
    thread::block_size().div_ceil(WARP as u32)
}

/// Has the first warp work on a value from each warp. `work` gets this lane's warp's value, or the
/// identity. What it returns for lane `n` goes back to all of warp `n`.
///
/// Only a warp itself reads its slot after the second barrier, so a later call cannot disturb that.
#[inline(always)]
pub(crate) fn among_warps<T: Pod>(op: impl Op<T>, value: T, work: impl FnOnce(T) -> T) -> T {
    if cfg!(not(target_os = "cuda")) {
        return work(value);
    }
    let slots: Shared<'_, T> = shared![T; WARP];
    // The remainder changes nothing, but proves the index.
    let (own, lane) = (warp::index() as usize % WARP, warp::lane_id());
    warp::sync();
    if lane == 0 {
        slots.store(own, value);
    }
    thread::sync_threads();
    if own == 0 {
        let value = slots.load(lane as usize);
        let value = if lane < warps() { value } else { op.identity() };
        slots.store(lane as usize, work(value));
    }
    thread::sync_threads();
    slots.load(own)
}

/// Combines all threads' values, and gives the result to each.
#[doc(alias = "BlockReduce")]
#[inline(always)]
pub fn reduce<T: Pod>(op: impl Op<T>, value: T) -> T {
    if model::is_on() {
        return model::combine(Group::Block, op, value);
    }
    assert!(
        !reflect::may_miss_reduction() || count(true) == thread::block_size(),
        "some threads of the block did not reach a reduction. Have them give the operation's identity instead"
    );
    among_warps(op, warp::reduce(op, value), |total| warp::reduce(op, total))
}

/// Combines the values of this thread and all before it, in order.
#[doc(alias = "BlockScan")]
#[inline(always)]
pub fn inclusive_scan<T: Pod>(op: impl Op<T>, value: T) -> T {
    op.combine(exclusive_scan(op, value), value)
}

/// Combines the values of all threads before this one, in order.
#[doc(alias = "BlockScan")]
#[inline(always)]
pub fn exclusive_scan<T: Pod>(op: impl Op<T>, value: T) -> T {
    let (in_warp, total) = warp::scan(op, value);
    let earlier_warps = among_warps(op, total, |total| warp::exclusive_scan(op, total));
    op.combine(earlier_warps, in_warp)
}

/// The number of threads in which the predicate holds. It is also a barrier.
#[doc(alias = "__syncthreads_count")]
#[inline(always)]
pub fn count(predicate: bool) -> u32 {
    thread::sync_threads_count(predicate.into())
}

/// Whether the predicate holds in any thread. It is also a barrier.
#[doc(alias = "__syncthreads_or")]
#[inline(always)]
pub fn any(predicate: bool) -> bool {
    count(predicate) != 0
}

/// Whether the predicate holds in every thread. It is also a barrier.
#[doc(alias = "__syncthreads_and")]
#[inline(always)]
pub fn all(predicate: bool) -> bool {
    !any(!predicate)
}

//! What the threads that share a row do together.
//!
//! A *team* is the threads of a block that differ only along x. The runtime sizes it to the row, so it
//! may be part of a warp, or several.

#![allow(unsafe_code)]

use bytemuck::Pod;
use warpsmith_abi::{MIN_TEAM, WARP};

use crate::model::{self, Group};
use crate::op::Op;
use crate::{block, thread, warp};

/// Combines a value from each thread of the team, and gives the result to each. All of them must make
/// the call, in a kernel that works by row.
///
/// ```
/// # use warpsmith_std::prelude::*;
/// #[kernel]
/// pub fn clip_rows(x: InOutRows<f32>, clipped: OutPerRow<u32>) {
///     for (row, slot) in x.zip(clipped) {
///         let mut count = 0;
///         for x in row {
///             count += u32::from(*x > 1.0);
///             *x = x.min(1.0);
///         }
///         slot.set(team::reduce(Sum, count));
///     }
/// }
/// ```
#[inline(always)]
pub fn reduce<T: Pod>(op: impl Op<T>, value: T) -> T {
    reduce_in(op, value, MIN_TEAM)
}

/// [`reduce`], where the entry point knows that the team has at least so many threads.
#[inline(always)]
pub(crate) fn reduce_in<T: Pod>(op: impl Op<T>, value: T, least: u32) -> T {
    if model::is_on() {
        return model::combine(Group::Team, op, value);
    }
    if cfg!(not(target_os = "cuda")) {
        return value;
    }
    let team = thread::block_dim_x();
    if least < WARP as u32 && team < WARP as u32 {
        return warp::reduce_team(op, value, [least, team]);
    }
    // SAFETY: the builder refuses this in any kernel that does not work by row. In one that does, such
    // a team is whole warps, and the whole block if it is several. Saying so makes the masks constants.
    unsafe { core::hint::assert_unchecked(thread::block_size().is_multiple_of(WARP as u32)) };
    let value = warp::reduce(op, value);
    if team == WARP as u32 {
        value
    } else {
        block::among_warps(op, value, |total| warp::reduce(op, total))
    }
}

//! What the 32 threads of a warp do together.
//!
//! Every thread of the warp must make each of these calls. A reduction that some skip panics or hangs.
//! Any other call may then give wrong numbers, but is never undefined behaviour. The last warp of a block may have fewer than 32
//! *lanes*, and that is allowed for. On the host a warp has one lane.
//!
//! The `unsafe` functions are the instructions beneath the others, for any set of lanes.

#![allow(unsafe_code)]

use bytemuck::Pod;
use warpsmith_abi::{MIN_TEAM, WARP, reflect};

use crate::compat::warp as raw;
pub use crate::compat::warp::{
    WarpMatchValue, WarpReduceValue, WarpReductionOp, WarpShuffleValue, activemask, sync_warp,
    warp_match_all, warp_match_any, warp_reduce, warp_shuffle_down, warp_shuffle_idx,
    warp_shuffle_up, warp_shuffle_xor, warp_vote_all, warp_vote_any, warp_vote_ballot,
};
use crate::model::{self, Group};
use crate::op::Op;
use crate::{thread, unroll};

pub(crate) const SIZE: u32 = WARP as u32;
pub(crate) const STEPS: usize = WARP.ilog2() as usize;

/// This thread's position in its warp.
#[doc(alias = "laneid")]
#[inline(always)]
pub fn lane_id() -> u32 {
    thread::block_rank() % SIZE
}

/// This warp's position in its block.
#[inline(always)]
pub fn index() -> u32 {
    thread::block_rank() / SIZE
}

/// The threads in this warp: 32, unless it is the ragged end of a block.
#[inline(always)]
pub fn lanes() -> u32 {
    if thread::block_size().is_multiple_of(SIZE) {
        SIZE
    } else {
        (thread::block_size() - index() * SIZE).min(SIZE)
    }
}

/// Adjacent lanes that work together. This thread is one of them.
#[derive(Clone, Copy)]
struct Mask(u32);

impl Mask {
    /// `lanes` is from 1 to 32.
    #[inline(always)]
    fn new(first: u32, lanes: u32) -> Self {
        Self((u32::MAX >> (SIZE - lanes)) << first)
    }

    #[inline(always)]
    fn warp() -> Self {
        Self::new(0, lanes())
    }
}

/// A shuffle of the raw tier, over the whole width of the warp.
#[doc(alias = "__shfl_sync")]
macro_rules! shuffle {
    ($from:ident, $mask:expr, $value:expr, $operand:expr) => {{
        let (mask, value, operand): (Mask, _, u32) = ($mask, $value, $operand);
        // SAFETY: the thread is in the mask.
        unsafe { raw::$from(mask.0, value, operand, SIZE) }
    }};
}

/// Whether the source of a shuffle exists. A whole warp's hardware sees to that by itself.
#[inline(always)]
fn or_own<T>(received: T, own: T, operand: u32, source: u32) -> T {
    if operand < SIZE && (lanes() == SIZE || source < lanes()) {
        received
    } else {
        own
    }
}

/// The value of the given lane, or this thread's own if there is no such lane.
#[inline(always)]
pub fn shuffle<T: Pod>(value: T, lane: u32) -> T {
    let received = shuffle!(from_lane, Mask::warp(), value, lane);
    or_own(received, value, lane, lane)
}

/// The value of lane `lane_id() - delta`, or this thread's own if there is no such lane.
#[doc(alias = "__shfl_up_sync")]
#[inline(always)]
pub fn shuffle_up<T: Pod>(value: T, delta: u32) -> T {
    let received = shuffle!(from_before, Mask::warp(), value, delta);
    or_own(received, value, delta, 0)
}

/// The value of lane `lane_id() + delta`, or this thread's own if there is no such lane.
#[doc(alias = "__shfl_down_sync")]
#[inline(always)]
pub fn shuffle_down<T: Pod>(value: T, delta: u32) -> T {
    let source = lane_id().wrapping_add(delta);
    let received = shuffle!(from_after, Mask::warp(), value, delta);
    or_own(received, value, delta, source)
}

/// The value of lane `lane_id() ^ bits`, or this thread's own if there is no such lane.
#[doc(alias = "__shfl_xor_sync")]
#[inline(always)]
pub fn shuffle_xor<T: Pod>(value: T, bits: u32) -> T {
    let received = shuffle!(from_partner, Mask::warp(), value, bits);
    or_own(received, value, bits, lane_id() ^ bits)
}

/// A bit for each lane, set where its predicate holds.
#[doc(alias = "__ballot_sync")]
#[inline(always)]
pub fn ballot(predicate: bool) -> u32 {
    // SAFETY: the thread is in the mask.
    unsafe { warp_vote_ballot(Mask::warp().0, predicate) }
}

/// Whether the predicate holds in any lane.
#[doc(alias = "__any_sync")]
#[inline(always)]
pub fn any(predicate: bool) -> bool {
    ballot(predicate) != 0
}

/// Whether the predicate holds in every lane.
#[doc(alias = "__all_sync")]
#[inline(always)]
pub fn all(predicate: bool) -> bool {
    !any(!predicate)
}

/// A bit for each lane, set where its value has the same bits as this thread's.
#[doc(alias = "__match_any_sync")]
#[inline(always)]
pub fn match_any<T: Pod>(value: T) -> u32 {
    // SAFETY: the thread is in the mask.
    unsafe { warp_match_any(Mask::warp().0, value) }
}

/// Waits for the warp's other threads. Their earlier writes are then visible to this one.
#[doc(alias = "__syncwarp")]
#[inline(always)]
pub fn sync() {
    // SAFETY: the thread is in the mask.
    unsafe { sync_warp(Mask::warp().0) }
}

/// Combines all lanes' values, and gives the result to each.
#[doc(alias = "WarpReduce", alias = "__reduce_add_sync")]
#[inline(always)]
pub fn reduce<T: Pod>(op: impl Op<T>, mut value: T) -> T {
    if model::is_on() {
        return model::combine(Group::Warp, op, value);
    }
    // A lane that has ended casts no vote, and a shuffle would take anything for its value.
    assert!(
        !reflect::may_miss_reduction() || ballot(true) == Mask::warp().0,
        "some threads of the warp did not reach a reduction. Have them give the operation's identity instead"
    );
    unroll(STEPS, |step| {
        let bits = SIZE >> (step + 1);
        let other = shuffle!(from_partner, Mask::warp(), value, bits);
        if lanes() == SIZE || lane_id() ^ bits < lanes() {
            value = op.combine(value, other);
        }
    });
    // In a ragged warp, only the first lane has met every other.
    if lanes() == SIZE && is_commutative(op) {
        value
    } else {
        shuffle(value, 0)
    }
}

/// Two lanes combine each pair in opposite orders. Unless that cannot matter, as it does in a tie, all
/// must take one lane's result.
#[inline(always)]
fn is_commutative<T, O: Op<T>>(_: O) -> bool {
    O::IS_COMMUTATIVE
}

/// [`reduce`] within each team of a whole warp. They need not make the call together. `least` is a constant, and no
/// more than the team.
#[inline(always)]
pub(crate) fn reduce_team<T: Pod>(op: impl Op<T>, mut value: T, [least, team]: [u32; 2]) -> T {
    let first = lane_id() & !(team - 1);
    let mask = Mask::new(first, team);
    unroll(STEPS - 1, |step| {
        let bits = 1_u32 << step;
        if bits < least || bits < team {
            value = op.combine(value, shuffle!(from_partner, mask, value, bits));
        }
    });
    if is_commutative(op) {
        value
    } else {
        shuffle!(from_lane, mask, value, first)
    }
}

/// Combines the values of this lane and all before it, in order.
#[doc(alias = "WarpScan")]
#[inline(always)]
pub fn inclusive_scan<T: Pod>(op: impl Op<T>, mut value: T) -> T {
    unroll(STEPS, |step| {
        let before = shuffle_up(value, 1 << step);
        if lane_id() >= 1 << step {
            value = op.combine(before, value);
        }
    });
    value
}

/// Combines the values of all lanes before this one, in order.
#[doc(alias = "WarpScan")]
#[inline(always)]
pub fn exclusive_scan<T: Pod>(op: impl Op<T>, value: T) -> T {
    scan(op, value).0
}

/// [`scan`] within each `group` adjacent lanes, among the `lanes` that a team has in this warp. Both are
/// powers of two.
#[inline(always)]
pub(crate) fn scan_groups<T: Pod>(
    op: impl Op<T>,
    mut value: T,
    lanes: usize,
    group: usize,
) -> (T, T) {
    let (lanes, group) = (lanes as u32, group as u32);
    let Mask(mask) = Mask::new(lane_id() & !(lanes - 1), lanes);
    let rank = lane_id() & (group - 1);
    // SAFETY: the thread is in the mask, and so is all of its group.
    let earlier = |value, delta| unsafe { raw::from_before(mask, value, delta, group) };
    unroll(STEPS, |step| {
        let delta = 1_u32 << step;
        if delta < MIN_TEAM || delta < group {
            let before = earlier(value, delta);
            if rank >= delta {
                value = op.combine(before, value);
            }
        }
    });
    let before = earlier(value, 1);
    // SAFETY: as above.
    let total = unsafe { raw::from_lane(mask, value, group - 1, group) };
    (if rank == 0 { op.identity() } else { before }, total)
}

/// The exclusive scan, and the whole warp's total.
#[inline(always)]
pub(crate) fn scan<T: Pod>(op: impl Op<T>, value: T) -> (T, T) {
    let inclusive = inclusive_scan(op, value);
    let (before, total) = (shuffle_up(inclusive, 1), shuffle(inclusive, lanes() - 1));
    (
        if lane_id() == 0 {
            op.identity()
        } else {
            before
        },
        total,
    )
}

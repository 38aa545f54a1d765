//! The warp's instructions, for the lanes of any mask. The names are rust-cuda's.

use bytemuck::{Pod, cast};
use warpsmith_abi::reflect::architecture;

use crate::sealed::Sealed;
use crate::warp::{SIZE, STEPS, lane_id};
use crate::{unroll, words};

/// An instruction whose last operand is the mask. On the host its result is `$alone`.
macro_rules! collective {
    ($mask:expr, $alone:expr, $template:expr $(, $input:expr)*) => {{
        let mask: u32 = $mask;
        // SAFETY: the caller answers for the mask, and the instruction touches only registers.
        let result: u32 = unsafe {
            asm_or!({ _ = (mask, $($input),*); $alone }, $template, out(reg32), $(in(reg32) $input,)* in(reg32) mask, options(nomem, nostack))
        };
        result
    }};
}

/// What a warp can shuffle: any plain data, a 32-bit word at a time.
pub trait WarpShuffleValue: Pod {}
impl<T: Pod> WarpShuffleValue for T {}

/// What a warp can compare: any plain data, by its bits.
pub trait WarpMatchValue: Pod {}
impl<T: Pod> WarpMatchValue for T {}

/// What [`warp_reduce`] can combine: `u32` and `i32`.
pub trait WarpReduceValue: Pod + Ord + Sealed {}
impl WarpReduceValue for u32 {}
impl WarpReduceValue for i32 {}

/// How [`warp_reduce`] combines values. A sum wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum WarpReductionOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// A bit for each lane that runs this very instruction together with this one. The GPU decides
/// which do, so take a mask for other calls from [`warp_vote_ballot`].
#[inline(always)]
pub fn activemask() -> u32 {
    // SAFETY: the instruction touches only a register.
    unsafe { asm_or!(1, "activemask.b32 {};", out(reg32), options(nomem, nostack)) }
}

/// Waits for the mask's other lanes. Their earlier writes are then visible to this one.
///
/// # Safety
///
/// This lane must be in the mask. The call may hang or give wrong numbers unless all lanes there that
/// have not ended make it too, with the same mask.
#[inline(always)]
#[cfg_attr(not(target_os = "cuda"), allow(unused_variables))]
pub unsafe fn sync_warp(mask: u32) {
    #[cfg(target_os = "cuda")]
    // SAFETY: as the caller promises. Without `nomem`, no access is moved across it.
    unsafe {
        core::arch::asm!("bar.warp.sync {};", in(reg32) mask, options(nostack));
    }
}

macro_rules! shuffles {
    ($(
        $(#[$doc:meta])*
        $name:ident($operand:ident), or $bare:ident: $mode:literal, $clamp:literal, |$lane:pat_param, $width:pat_param| $exists:expr;
    )*) => {$(
        $(#[$doc])*
        ///
        /// The warp is cut into segments of `width` lanes, and only the low five bits of the
        /// operand count. Where there is no such lane, it gives this one's own value and `false`.
        ///
        /// # Panics
        ///
        /// If `width` is not a power of two up to 32.
        ///
        /// # Safety
        ///
        /// As for [`sync_warp`]. The value of a lane that takes no part is arbitrary.
        #[inline(always)]
        #[track_caller]
        pub unsafe fn $name<T: WarpShuffleValue>(mask: u32, value: T, $operand: u32, width: u32) -> (T, bool) {
            assert!(width.is_power_of_two() && width <= SIZE, "a shuffle's width is a power of two up to 32");
            // SAFETY: as the caller promises.
            let value = unsafe { $bare(mask, value, $operand, width) };
            // The instruction can say this too, but worked out here it costs nothing when unused.
            let ($lane, $width, $operand) = (lane_id(), width, $operand % SIZE);
            (value, $exists)
        }

        /// # Safety
        ///
        /// As for [`sync_warp`], and `width` must be a power of two up to 32.
        #[inline(always)]
        pub(crate) unsafe fn $bare<T: Pod>(mask: u32, value: T, operand: u32, width: u32) -> T {
            let segments = (SIZE - width) << 8 | $clamp;
            words::join(|index| {
                let word = words::get(&value, index);
                collective!(mask, word, concat!("shfl.sync.", $mode, ".b32 {}, {}, {}, {}, {};"), word, operand, segments)
            })
        }
    )*};
}

shuffles! {
    /// The value of lane `idx % width` of this segment.
    warp_shuffle_idx(idx), or from_lane: "idx", 31, |_, _| { _ = idx; true };
    /// The value of the lane `delta` before this one, in its segment.
    warp_shuffle_up(delta), or from_before: "up", 0, |lane, width| delta <= lane & (width - 1);
    /// The value of the lane `delta` after this one, in its segment.
    warp_shuffle_down(delta), or from_after: "down", 31, |lane, width| (lane & (width - 1)) + delta < width;
    /// The value of lane `lane_id() ^ lane_mask`, in this segment or an earlier one.
    warp_shuffle_xor(lane_mask), or from_partner: "bfly", 31, |lane, width| lane ^ lane_mask <= lane | (width - 1);
}

/// A bit for each lane of the mask, set where its predicate holds.
///
/// # Safety
///
/// As for [`sync_warp`].
#[inline(always)]
pub unsafe fn warp_vote_ballot(mask: u32, predicate: bool) -> u32 {
    let vote = u32::from(predicate);
    collective!(
        mask,
        vote,
        "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, {2}; }}",
        vote
    )
}

/// Whether the predicate holds in any lane of the mask.
///
/// # Safety
///
/// As for [`sync_warp`].
#[inline(always)]
pub unsafe fn warp_vote_any(mask: u32, predicate: bool) -> bool {
    // SAFETY: as the caller promises.
    unsafe { warp_vote_ballot(mask, predicate) != 0 }
}

/// Whether the predicate holds in every lane of the mask.
///
/// # Safety
///
/// As for [`sync_warp`].
#[inline(always)]
pub unsafe fn warp_vote_all(mask: u32, predicate: bool) -> bool {
    // SAFETY: as the caller promises.
    unsafe { !warp_vote_any(mask, !predicate) }
}

/// A bit for each lane of the mask, set where its value has the same bits as this one's.
///
/// # Safety
///
/// As for [`sync_warp`].
#[inline(always)]
pub unsafe fn warp_match_any<T: WarpMatchValue>(mask: u32, value: T) -> u32 {
    let mut same = mask;
    unroll(words::count::<T>(), |index| {
        let word = words::get(&value, index);
        same &= collective!(mask, 1, "match.any.sync.b32 {}, {}, {};", word);
    });
    same
}

/// The mask, if all its lanes have a value of the same bits.
///
/// # Safety
///
/// As for [`sync_warp`].
#[inline(always)]
pub unsafe fn warp_match_all<T: WarpMatchValue>(mask: u32, value: T) -> Option<u32> {
    let mut same = mask;
    unroll(words::count::<T>(), |index| {
        let word = words::get(&value, index);
        same &= collective!(mask, 1, "match.all.sync.b32 {}, {}, {};", word);
    });
    (same != 0).then_some(same)
}

/// Combines the values of the mask's lanes, and gives the result to each. It is one instruction
/// from `sm_80` on, and shuffles before that.
///
/// # Safety
///
/// As for [`sync_warp`], and with the same `op`.
#[inline(always)]
pub unsafe fn warp_reduce<T: WarpReduceValue>(mask: u32, value: T, op: WarpReductionOp) -> T {
    use WarpReductionOp::{Add, And, Max, Min, Or, Xor};

    if architecture() < 80 {
        let combine = |a: T, b: T| {
            let [x, y]: [u32; 2] = cast([a, b]);
            match op {
                Min => a.min(b),
                Max => a.max(b),
                Add => cast(x.wrapping_add(y)),
                And => cast(x & y),
                Or => cast(x | y),
                Xor => cast(x ^ y),
            }
        };
        // SAFETY: as the caller promises.
        return unsafe { reduce_by_shuffles(mask, value, combine) };
    }
    let word: u32 = cast(value);
    macro_rules! redux {
        ($operation:literal) => {
            collective!(
                mask,
                word,
                concat!("redux.sync.", $operation, " {}, {}, {};"),
                word
            )
        };
    }
    let is_signed = cast::<i32, T>(-1) < T::zeroed();
    cast::<u32, T>(match (op, is_signed) {
        (Add, _) => redux!("add.u32"),
        (Min, false) => redux!("min.u32"),
        (Min, true) => redux!("min.s32"),
        (Max, false) => redux!("max.u32"),
        (Max, true) => redux!("max.s32"),
        (And, _) => redux!("and.b32"),
        (Or, _) => redux!("or.b32"),
        (Xor, _) => redux!("xor.b32"),
    })
}

/// # Safety
///
/// As for [`sync_warp`].
#[inline(always)]
unsafe fn reduce_by_shuffles<T: Pod>(mask: u32, value: T, combine: impl Fn(T, T) -> T) -> T {
    // SAFETY: as the caller promises. Only lanes that have voted are read.
    unsafe {
        let present = warp_vote_ballot(mask, true);
        let mut total = value;
        if present == u32::MAX {
            unroll(STEPS, |step| {
                total = combine(total, from_partner(mask, total, 1 << step, SIZE));
            });
            return total;
        }
        total = from_lane(mask, value, present.trailing_zeros(), SIZE);
        let mut rest = present & present.wrapping_sub(1);
        while rest != 0 {
            total = combine(total, from_lane(mask, value, rest.trailing_zeros(), SIZE));
            rest &= rest - 1;
        }
        total
    }
}

//! What the lanes of a warp do together.

use cuda_std::prelude::*;
use cuda_std::warp::{self, WarpReductionOp, WarpShuffleValue};

/// The four shuffles of each thread's value, each followed by whether its source exists. Warps are whole.
#[kernel]
pub unsafe fn shuffles(values: &[u64], operand: u32, width: u32, out: *mut [[u64; 2]; 4]) {
    let i = thread::index_1d() as usize;
    let results = all_four(values[i], operand, width);
    *out.add(i) = results.map(|(value, exists)| [value, exists.into()]);
}

unsafe fn all_four<T: WarpShuffleValue>(value: T, operand: u32, width: u32) -> [(T, bool); 4] {
    [
        warp::warp_shuffle_idx(u32::MAX, value, operand, width),
        warp::warp_shuffle_up(u32::MAX, value, operand, width),
        warp::warp_shuffle_down(u32::MAX, value, operand, width),
        warp::warp_shuffle_xor(u32::MAX, value, operand, width),
    ]
}

/// Votes, matches and reductions among the mask's lanes of each warp. The others write nothing.
#[kernel]
pub unsafe fn polls(values: &[i32], mask: u32, out: *mut [u32; 14]) {
    use WarpReductionOp::{Add, And, Max, Min, Or, Xor};

    let (i, own) = (thread::index_1d() as usize, 1 << warp::lane_id());
    if mask & own == 0 {
        return;
    }
    let value = values[i];
    warp::sync_warp(mask);
    *out.add(i) = [
        (warp::activemask() & own != 0).into(),
        warp::warp_vote_all(mask, value < 0).into(),
        warp::warp_vote_any(mask, value < 0).into(),
        warp::warp_vote_ballot(mask, value < 0),
        warp::warp_match_any(mask, f64::from(value)),
        warp::warp_match_all(mask, i64::from(value) << 20).unwrap_or(0),
        warp::warp_reduce(mask, value, Add) as u32,
        warp::warp_reduce(mask, value, Min) as u32,
        warp::warp_reduce(mask, value, Max) as u32,
        warp::warp_reduce(mask, value as u32, Min),
        warp::warp_reduce(mask, value as u32, Max),
        warp::warp_reduce(mask, value as u32, And),
        warp::warp_reduce(mask, value as u32, Or),
        warp::warp_reduce(mask, value as u32, Xor),
    ];
}

//! The planted bugs: what each must be reported as, and what its mended twin must give.

use std::ops::Range;

use warpsmith::emulator::FaultKind::{self, *};
use warpsmith::{Buffer, Device, LaunchConfig, Result, Stream};
use warpsmith_fixtures_bugs::{LEN, addresses, barriers, global, masks, shared};

pub struct Bug {
    pub name: &'static str,
    pub family: &'static str,
    pub source: &'static str,
    /// The function of `source` that has the markers.
    pub function: &'static str,
    pub is_kind: fn(&FaultKind) -> bool,
    /// The twin's `out[i]`.
    pub expected: fn(usize) -> u32,
    /// Runs the kernel, or its mended twin, and returns `out`.
    pub run: fn(&Device, bool) -> Result<Vec<u32>>,
}

pub fn x(i: usize) -> u32 {
    3 * i as u32 + 1
}

fn sum(range: Range<usize>) -> u32 {
    range.map(x).sum()
}

/// `value` for the first `len` elements. The rest stay zero.
fn first(len: usize, i: usize, value: impl FnOnce() -> u32) -> u32 {
    if i < len { value() } else { 0 }
}

fn last_block(i: usize) -> u32 {
    match i {
        0..8 => sum(i % 4 * 64..i % 4 * 64 + 64),
        8 => 4,
        _ => 0,
    }
}

/// `out`, and the buffers that keep a gap on each side of it. A GPU's pool lays buffers end to end,
/// and memcheck cannot see an overrun that lands in another.
fn zeros_between_gaps(stream: &Stream) -> Result<(Buffer<u32>, [Buffer<u8>; 2])> {
    let (below, out) = (stream.zeros(1)?, stream.zeros(LEN)?);
    let (gap, above) = (stream.zeros::<u8>(1)?, stream.zeros(1)?);
    drop(gap);
    stream.synchronize()?;
    Ok((out, [below, above]))
}

macro_rules! call {
    (safe, $kernel:path, $blocks:expr, $x:expr, $out:expr) => {
        $kernel($x, $out).grid($blocks)
    };
    (raw, $kernel:path, $blocks:expr, $x:expr, $out:expr) => {
        // SAFETY: a buggy kernel runs only on the emulator, or in a process of its own under a sanitizer.
        unsafe { $kernel(LaunchConfig::new($blocks, 64), $x, $out) }
    };
}

macro_rules! bugs {
    ($($tier:ident $family:ident in $blocks:literal {
        $($buggy:ident, $mended:ident, $function:ident, $kind:ident, $expected:expr;)*
    })*) => {
        pub const BUGS: &[Bug] = &[$($(Bug {
            name: stringify!($buggy),
            family: stringify!($family),
            source: include_str!(concat!("../../kernels/bugs/src/", stringify!($family), ".rs")),
            function: stringify!($function),
            is_kind: |kind| matches!(kind, $kind { .. }),
            expected: $expected,
            run: |device, is_mended| {
                let stream = device.stream()?;
                let longer = stream.upload(&Vec::from_iter((0..2 * LEN).map(x)))?;
                let (x, (mut out, _neighbours)) = (longer.view(..LEN)?, zeros_between_gaps(&stream)?);
                match is_mended {
                    true => stream.launch(call!($tier, $family::$mended, $blocks, &x, &mut out))?,
                    false => stream.launch(call!($tier, $family::$buggy, $blocks, &x, &mut out))?,
                };
                stream.download(&out)
            },
        },)*)*];
    };
}

bugs! {
    safe shared in 1 {
        read_before_the_barrier, read_after_the_barrier, reverse, DataRace, |i| first(64, i, || x(63 - i));
        overwrite_while_others_read, overwrite_once_all_have_read, reuse, DataRace, |i| first(64, i, || x(i) + 1);
        two_writers_to_a_slot, one_writer_to_a_slot, pack_evens, DataRace, |i| first(64, i, || x(i % 32 * 2));
        last_warp_unsynced, last_warp_synced, tree_sum, DataRace, |i| first(1, i, || sum(0..64));
        lanes_taken_to_be_in_step, lanes_synced, swap_pairs, DataRace, |i| first(64, i, || x(i ^ 1));
        warp_sync_between_warps, barrier_between_warps, swap_warps, DataRace, |i| first(64, i, || x(i ^ 32));
        vote_for_a_warp_sync, vote_and_warp_sync, swap_after_vote, DataRace, |i| first(64, i, || x(i ^ 1));
        plain_shared_increment, atomic_shared_increment, histogram, DataRace, |i| first(4, i, || 16);
        cleared_while_others_add, cleared_before_others_add, clear_and_add, DataRace, |i| first(64, i, || sum(0..64));
        word_over_others_bytes, word_after_others_bytes, bytes_to_words, DataRace,
            |i| first(16, i, || u32::from_le_bytes([0, 1, 2, 3].map(|byte| x(4 * i + byte) as u8)));
        tile_left_unpadded, tile_padded, ragged_tile, Uninitialized, |i| if (14..64).contains(&i) { 2 * x(63 - i) } else { 0 };
        counter_never_cleared, counter_cleared, add_up, Uninitialized, |i| first(64, i, || sum(0..64));
    }
    safe global in 4 {
        scatter_that_collides, scatter_that_permutes, scatter, DataRace, |i| x((LEN - i) % LEN);
        barrier_between_blocks, halo_from_the_input, shift, DataRace, x;
        blocks_share_a_result, blocks_own_their_results, block_sums, DataRace, |i| first(4, i, || sum(i * 64..i * 64 + 64));
        plain_global_sum, atomic_global_sum, total, DataRace, |i| first(1, i, || sum(0..LEN));
        atomic_of_block_scope, atomic_of_device_scope, scoped_total, DataRace, |i| first(1, i, || sum(0..LEN));
        plain_read_of_an_atomic, atomic_read_of_an_atomic, maximum, DataRace, |i| first(1, i, || x(LEN - 1));
        last_block_without_release, last_block_with_release, last_block, DataRace, last_block;
        last_block_without_acquire, last_block_with_acquire, last_block, DataRace, last_block;
        fence_of_block_scope, fence_of_device_scope, last_block, DataRace, last_block;
        relaxed_unlock, releasing_unlock, locked_total, DataRace, |i| first(1, i, || sum(0..LEN));
        flag_before_the_value, flag_after_the_value, look_back, DataRace,
            |i| first(4, i, || sum(0..i * 64 + 64)) + u32::from((8..12).contains(&i));
    }
    safe barriers in 1 {
        barrier_in_a_branch, barrier_outside_the_branch, guarded, MissedBarrier, |i| first(64, i, || x(i));
        one_barrier_of_two_skipped, both_barriers_met, two_phases, DivergentBarrier, |i| first(64, i, || x(i));
        barrier_in_an_uneven_loop, barrier_in_an_even_loop, strided, MissedBarrier,
            |i| first(64, i, || (i..LEN - 32).step_by(64).map(x).sum());
        block_count_in_a_branch, block_count_by_all, count_small, MissedBarrier, |i| first(64, i, || 13);
        warp_sync_against_a_barrier, warp_sync_then_a_barrier, crossed, Deadlock, |i| first(64, i, || x(i));
        loop_steps_over_its_end, loop_stops_at_its_end, count_down, StepLimit, |_| 0;
    }
    raw masks in 1 {
        lane_outside_its_own_mask, lane_inside_its_own_mask, broadcast, WrongMask, |i| first(64, i, || x(i & 32));
        shuffle_from_outside_the_mask, shuffle_from_inside_the_mask, next_in_half, AbsentLane,
            |i| if i & !32 < 16 { x((i & 32) + (i + 1) % 16) } else { 0 };
        full_mask_in_a_branch, half_mask_in_a_branch, broadcast_in_half, MissedCollective,
            |i| first(64, i, || x(if i % 32 < 16 { i & 32 } else { i }));
        aligned_barrier_on_each_side, unaligned_barrier_on_each_side, either_side, DivergentBarrier, |i| first(64, i, || x(i));
    }
    raw addresses in 4 {
        write_past_the_end, write_up_to_the_end, shift_up, OutOfBounds, |i| i.checked_sub(1).map_or(0, x);
        write_before_the_start, write_from_the_start, shift_down, OutOfBounds, |i| first(LEN - 1, i, || x(i + 1));
        read_past_a_view, read_within_a_view, next, OutOfBounds, |i| first(LEN - 1, i, || x(i + 1));
        misaligned_pair, aligned_pair, pairs, Misaligned, |i| x(i & !1);
        race_in_a_call, no_race_in_a_call, add_to, DataRace, x;
    }
}

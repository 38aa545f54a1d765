//! From packed samples to levels of linear light: unpacking, the black level and the gains.

use warpsmith_std::prelude::*;

use crate::{ACROSS, FRACTION, GROUP, Settings, Shape, THREADS, TILE_HEIGHT};

/// The groups in a staged row, with one more at each end for the neighbours.
pub const PITCH: usize = ACROSS + 2;
/// The staged rows, with one more above and below.
const ROWS: usize = TILE_HEIGHT + 2;
/// The staged groups.
pub const STAGED: usize = PITCH * ROWS;
const TURNS: usize = STAGED.div_ceil(THREADS);

/// Fills `levels` with 16 bits for each pixel. Past its edges, the frame is mirrored.
#[inline(always)]
pub fn stage(raw: &[u32], settings: &Settings, (top, left): (i32, i32), levels: Shared<[u32; 2]>) {
    let place = |turn: usize| {
        let (row, col) = staged_place(turn);
        let index = (row * PITCH as u32 + col) as usize;
        (index, row as i32 - 1, (left >> 2) + col as i32 - 1)
    };

    // Every load is under way before the first is used.
    let mut fetched = [([0; 2], 0); TURNS];
    unroll(TURNS, |turn| {
        let (_, row, group) = place(turn);
        fetched[turn] = fetch(raw, &settings.shape, top + row, group);
    });
    unroll(TURNS, |turn| {
        let ((index, row, group), ([low, high], shift)) = (place(turn), fetched[turn]);
        if index < STAGED {
            let bytes = (u64::from(high) << 32 | u64::from(low)) >> (shift & 31);
            let mut samples = unpack(bytes as u32, high >> (shift & 31));
            if group < 0 {
                samples[3] = samples[1];
            }
            if group >= settings.shape.groups as i32 {
                samples[0] = samples[2];
            }
            let [first, green, last] = settings.gains;
            let (even, odd) = match row & 1 {
                0 => (first, green),
                _ => (green, last),
            };
            let pair = |a, b| level(a, even, settings) | level(b, odd, settings) << 16;
            let [a, b, c, d] = samples;
            levels.store(index, [pair(a, b), pair(c, d)]);
        }
    });
}

/// The row and the group that this thread stages in a turn, which in the last may be past the end.
///
/// It keeps to one column, so most of its arithmetic is done once. Those with no row left take the ends.
#[inline(always)]
fn staged_place(turn: usize) -> (u32, u32) {
    let (rank, across) = (thread::block_rank(), ACROSS as u32);
    let row = rank / across + (turn * THREADS / ACROSS) as u32;
    if turn + 1 < TURNS || row < ROWS as u32 {
        return (row, rank % across + 1);
    }
    let spare = rank + (turn * THREADS) as u32 - (ROWS * ACROSS) as u32;
    (spare / 2, spare % 2 * (across + 1))
}

/// The two words that hold a group at any stride, and the bit of the first at which it starts.
#[inline(always)]
fn fetch(raw: &[u32], shape: &Shape, row: i32, group: i32) -> ([u32; 2], u32) {
    let last = shape.rows as i32 - 1;
    let row = row.abs().min(2 * last - row).max(0) as u32;
    let group = (group.max(0) as u32).min(shape.groups - 1);
    let byte = row * shape.stride + 5 * group;
    let word = byte as usize / 4;
    // A panic here would make each load wait for the test before it. The launch has checked the length.
    let words = match word + 1 < raw.len() {
        true => [raw[word], raw[word + 1]],
        false => [0; 2],
    };
    (words, 8 * byte)
}

/// MIPI's packing: each sample's high eight bits, and then a byte with the low two of each.
#[inline(always)]
fn unpack(highs: u32, lows: u32) -> [u32; GROUP] {
    let sample = |i: u32| (highs >> (8 * i) & 0xff) << 2 | lows >> (2 * i) & 3;
    [sample(0), sample(1), sample(2), sample(3)]
}

#[inline(always)]
fn level(sample: u32, gain: u32, settings: &Settings) -> u32 {
    let light = sample.saturating_sub(settings.black);
    ((light * gain + (1 << (FRACTION - 1))) >> FRACTION).min(settings.white)
}

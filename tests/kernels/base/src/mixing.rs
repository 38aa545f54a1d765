//! Kernels whose results show the order in which they ran. Each spins for `rounds` before it uses
//! memory, and takes a source of any length.

#![forbid(unsafe_code)]

use core::sync::atomic::Ordering::Relaxed;

use warpsmith_std::prelude::*;

use crate::owned::step;

/// Neither commutative nor associative.
pub fn blend(a: u32, b: u32) -> u32 {
    step(step(a).wrapping_add(b)).rotate_left(13)
}

/// `i`, for fewer than 2^31 rounds, but the compiler must finish the loop to know it.
fn late(i: usize, rounds: u32) -> usize {
    i + ((0..rounds).fold(rounds, |x, _| step(x)) & (rounds >> 31)) as usize
}

/// What a source gives to element `i`. A short one is repeated.
pub fn draw(from: &[u32], i: usize, salt: u32) -> u32 {
    let found = i.checked_rem(from.len()).and_then(|i| from.get(i));
    blend(found.copied().unwrap_or(0), salt.wrapping_add(i as u32))
}

/// Changes elements in place.
#[kernel]
pub fn stir(to: InOut<u32>, salt: u32, rounds: u32) {
    for (i, x) in to.enumerate() {
        *x = blend(*x, draw(&[], late(i, rounds), salt));
    }
}

/// Blends a source into elements.
#[kernel]
pub fn mix(to: InOut<u32>, from: &[u32], salt: u32, rounds: u32) {
    for (i, x) in to.enumerate() {
        *x = blend(*x, draw(from, late(i, rounds), salt));
    }
}

/// As [`mix`], but the last element panics if it draws none of the bits of `mask`.
#[kernel]
pub fn risk(to: InOut<u32>, from: &[u32], salt: u32, rounds: u32, mask: u32) {
    let len = to.len();
    for (i, x) in to.enumerate() {
        let drawn = draw(from, late(i, rounds), salt);
        assert!(i + 1 < len || drawn & mask != 0, "out of luck");
        *x = blend(*x, drawn);
    }
}

/// Overwrites elements with some bits of a source.
#[kernel]
pub fn spread(to: Out<u32>, from: &[u32], salt: u32, rounds: u32, mask: u32) {
    let drawn = |i| draw(from, late(i, rounds), salt) & mask;
    to.indices().map(drawn).store(to);
}

/// A reduction, which needs a workspace.
#[kernel]
pub fn total(to: Total<u32>, from: In<u32>, salt: u32, rounds: u32) {
    let all = from.as_slice();
    let drawn = |(i, _)| draw(all, late(i, rounds), salt);
    from.enumerate().map(drawn).reduce(Sum, to);
}

/// Adds each value to the bin that it picks.
#[kernel]
pub fn tally(to: Tally<u32>, from: In<u32>, salt: u32, rounds: u32) {
    let all = from.as_slice();
    from.enumerate().for_each(|(i, _)| {
        let drawn = draw(all, late(i, rounds), salt);
        if let Some(bin) = (drawn as usize).checked_rem(to.len()) {
            to.atomic(bin).fetch_add(drawn, Relaxed);
        }
    });
}

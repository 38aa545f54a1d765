//! Safe kernels.

#![forbid(unsafe_code)]

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32};

use bytemuck::{Pod, Zeroable};
use warpsmith_std::prelude::*;

/// `y = a * x + y`, in two roundings.
#[kernel]
pub fn saxpy(a: f32, x: In<f32>, y: InOut<f32>) {
    y.update_with(x, |y, x| a * x + y);
}

/// `vector_add` as a `for` loop.
#[kernel]
pub fn add_in_a_loop(a: In<f32>, b: In<f32>, sum: Out<f32>) {
    for ((a, b), sum) in a.zip(b).zip(sum) {
        sum.set(a + b);
    }
}

/// `increment` as a `for` loop, in a function that is not inlined.
#[kernel]
pub fn increment_in_a_loop(data: InOut<f32>, offset: f32) {
    #[inline(never)]
    fn outlined(data: InOut<f32>, offset: f32) {
        for x in data {
            *x += offset;
        }
    }
    outlined(data, offset);
}

/// Three widths of element, and the index.
#[kernel]
pub fn widen(bytes: In<u8>, halves: In<u16>, out: Out<u64>) {
    let packed = |(i, (byte, half))| (i as u64) << 32 | u64::from(half) << 8 | u64::from(byte);
    bytes.zip(halves).enumerate().map(packed).store(out);
}

/// Elements whose sizes are no power of two, one of them larger than a wide access.
#[kernel]
pub fn odd_sizes(small: In<[u8; 3]>, large: In<[u32; 5]>, out: Out<[u32; 3]>) {
    small
        .zip(large)
        .map(|([r, g, b], [v, w, x, y, z])| {
            [v ^ u32::from(r), w ^ x ^ u32::from(g), y ^ z ^ u32::from(b)]
        })
        .store(out);
}

/// Adds 1 to every element of both buffers. Threads take different loops, which would visit an
/// element twice or never if the loops disagreed on its owner.
#[kernel]
pub fn count_visits(words: InOut<u32>, bytes: InOut<u8>) {
    if thread::index().is_multiple_of(3) {
        for (word, byte) in words.zip(bytes) {
            *word += 1;
            *byte += 1;
        }
    } else {
        words.update(|word| word + 1);
        bytes.update(|byte| byte + 1);
    }
}

/// Each element less the one before it.
#[kernel]
pub fn differences(x: In<i32>, out: Out<i32>) {
    let before = |i: usize| x.as_slice().get(i.wrapping_sub(1)).copied().unwrap_or(0);
    x.enumerate()
        .map(|(i, x)| x.wrapping_sub(before(i)))
        .store(out);
}

/// Looks each index up in a table of any length, and panics on one that is out of range.
#[kernel]
pub fn gather(table: &[f32], indices: In<u32>, out: Out<f32>) {
    indices.map(|i| table[i as usize]).store(out);
}

/// A struct that is passed by value.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pair {
    /// The first field.
    pub low: u32,
    /// The second field.
    pub high: f32,
}

/// Writes back values of every alignment.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn echo(
    a: u8,
    b: u128,
    c: i16,
    _nothing: [u64; 0],
    d: [u16; 3],
    e: Pair,
    f: f64,
    out: Out<u64>,
) {
    let values = [
        a.into(),
        b as u64,
        (b >> 64) as u64,
        c as u64,
        d[0].into(),
        d[2].into(),
        e.low.into(),
        e.high.to_bits().into(),
        f.to_bits(),
    ];
    out.indices().map(|i| values[i % values.len()]).store(out);
}

/// One step of a linear congruential generator.
pub fn step(x: u32) -> u32 {
    (x ^ (x >> 15))
        .wrapping_mul(1_664_525)
        .wrapping_add(1_013_904_223)
}

/// Takes as long as `rounds` says, and reads its input only at the end.
#[kernel]
pub fn slow_copy(rounds: u32, from: In<u32>, to: Out<u32>) {
    let from = from.as_slice();
    for (i, slot) in to.enumerate() {
        let spun = (0..rounds).fold(i as u32, |x, _| step(x));
        // The index is always `i`, but the compiler must finish the loop to know it.
        slot.set(from[i + core::hint::black_box(spun) as usize / (1 << 32)]);
    }
}

/// Sets every element.
#[kernel]
pub fn fill(out: Out<u32>, value: u32) {
    out.indices().map(|_| value).store(out);
}

static TOTAL: AtomicU32 = AtomicU32::new(0);
/// Narrower than any atomic instruction.
static CALLERS: AtomicU8 = AtomicU8::new(100);

/// Adds `amount` to one static and 1 to another, once for each thread.
#[kernel]
pub fn add_to_total(amount: u32) {
    TOTAL.fetch_add(amount, Relaxed);
    CALLERS.fetch_add(1, Relaxed);
}

/// Reads the statics that [`add_to_total`] changes.
#[kernel]
pub fn read_total(out: Out<[u32; 2]>) {
    out.indices()
        .map(|_| [TOTAL.load(Relaxed), CALLERS.load(Relaxed).into()])
        .store(out);
}

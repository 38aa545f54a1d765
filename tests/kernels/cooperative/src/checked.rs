//! Loops and stretches with bounds checks, in the shapes that the builder gives a quick copy.

use warpsmith_std::prelude::*;

/// A hash, so that the order of the values matters.
fn mix(hash: u32, value: u32) -> u32 {
    hash.wrapping_mul(31).wrapping_add(value)
}

/// Each output is the dot product of the taps and the window that starts at its place.
#[kernel]
pub fn filter(x: &[u32], taps: &[u32], out: Out<u32>) {
    let dot = |at: usize| (0..taps.len()).map(|k| x[at + k] * taps[k]).sum();
    out.indices().map(dot).store(out);
}

/// Converts each element of four narrow types.
#[kernel]
pub fn narrow_to_floats(a: In<u8>, b: In<i8>, c: In<u16>, d: In<i16>, out: Out<[f32; 4]>) {
    let all = a.zip(b).zip(c.zip(d));
    all.map(|((a, b), (c, d))| [a.into(), b.into(), c.into(), d.into()])
        .store(out);
}

/// Reads `n` elements from `a` on, with a step of `b` that may wrap.
#[kernel]
pub fn any_step(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let place = |k: usize| a.wrapping_add(k.wrapping_mul(b));
    // With a range, LLVM can make `k` trail another variable, and the copy then finds no step.
    let (mut hash, mut k) = (0, 0);
    while k < n {
        (hash, k) = (mix(mix(hash, x[place(k)]), y[2 * k]), k + 1);
    }
    out.store(0, hash);
}

/// Goes down `x` from `a` until it meets `b`, and up `y` from `n`.
#[kernel]
pub fn down_to(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let (mut hash, mut down, mut up) = (0, a, n);
    while down != b {
        hash = mix(mix(hash, x[down]), y[up]);
        (down, up) = (down.wrapping_sub(1), up.wrapping_add(1));
    }
    out.store(0, hash);
}

/// Its counters have 8 and 32 bits, and wrap.
#[kernel]
pub fn narrow_counters(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let (mut hash, mut byte, mut word) = (0, (a as u8).wrapping_sub(9), b as u32);
    for _ in 0..n {
        hash = mix(mix(hash, x[usize::from(byte)]), y[word as usize]);
        (byte, word) = (byte.wrapping_add(3), word.wrapping_add(a as u32));
    }
    out.store(0, hash);
}

/// Its counter is signed, and starts at `-a`.
#[kernel]
pub fn signed_counter(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let mut hash = 0;
    for (k, i) in ((a as i32).wrapping_neg()..b as i32).enumerate() {
        hash = mix(mix(hash, x[i.wrapping_add(n as i32) as usize]), y[k]);
    }
    out.store(0, hash);
}

/// Its loop has three ends, which give different values.
#[kernel]
pub fn three_exits(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let (mut hash, mut k) = (0, 0);
    let last = loop {
        let first = x[a.wrapping_add(k)];
        if first == 7 {
            break hash;
        }
        let second = y[k];
        if second as usize == b {
            break first;
        }
        (hash, k) = (mix(hash, first ^ second), k + 1);
        if k >= n {
            break second;
        }
    };
    out.store(0, mix(mix(hash, last), k as u32));
}

/// Only some iterations make a check, and only some a load.
#[kernel]
pub fn guarded_loads(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let mut hash = 0;
    for k in 0..n {
        if x[k] & 1 == 1 {
            hash = mix(hash, y[a.wrapping_add(k)]);
        }
        hash = mix(hash, y.get(k.wrapping_sub(b)).copied().unwrap_or(5));
    }
    out.store(0, hash);
}

/// A gather of a gather.
#[kernel]
pub fn gather_twice(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let value = |k: usize| x[(y[x[a.wrapping_add(k)] as usize] as usize).wrapping_add(b)];
    out.store(0, (0..n).map(value).fold(0, mix));
}

/// It reads the two buffers in turn, through one pointer.
#[kernel]
pub fn swap_buffers(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let (mut hash, mut now, mut next) = (0, (x, a), (y, b));
    for k in 0..n {
        hash = mix(hash, now.0[now.1.wrapping_add(k)]);
        (now, next) = (next, now);
    }
    out.store(0, hash);
}

/// A stretch whose indices fit in 32 bits only if the parameters are small.
#[kernel]
pub fn guarded_sides(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let values = [
        x[a.wrapping_sub(b).wrapping_add(3)],
        x[a.wrapping_mul(b).wrapping_add(n)],
        y[n.wrapping_sub(1)],
        y[a.wrapping_add(b).wrapping_add(n << 1)],
    ];
    out.store(0, values.into_iter().fold(0, mix));
}

/// A stretch whose indices are constants apart, and may wrap between one and the next.
#[kernel]
pub fn nearby_indices(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let near = [2, 0, 5, 1, -1].map(|by| x[a.wrapping_add_signed(by)]);
    let down = [3, 1, 0, 2].map(|by| y[(b.wrapping_add(by) << 2).wrapping_add(n)]);
    out.store(0, down.into_iter().fold(near.into_iter().fold(0, mix), mix));
}

/// A stretch that divides by what may be 0.
#[kernel]
pub fn quotients(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let values = [x[n], x[a / b], y[a % b], y[n / x[n] as usize]];
    out.store(0, values.into_iter().fold(0, mix));
}

/// Its stores may overlap, and those ahead of a panic must be made.
#[kernel]
pub fn scatter_steps(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    for k in 0..n {
        out.store(a.wrapping_add(k.wrapping_mul(b)) % 8, x[k]);
        out.store(k % 8, y[x[k] as usize]);
    }
}

/// It reads back what it stores to shared and global memory, among checked loads.
#[kernel]
pub fn read_back(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let slots = shared![u32; 2];
    slots.store(0, 1);
    slots.store(1, x[a]);
    out.store(b % 2, y[b]);
    let (slot, stored) = (slots.load(n % 2), out.load(1));
    out.store(2, x[n] + slot);
    out.store(3, mix(y[slot as usize], x[stored as usize]));
}

/// The last load of a stretch is the last thing ahead of a loop.
#[kernel]
pub fn loads_then_loop(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let (mut hash, mask, mut k) = (x[a], y[b], 0);
    loop {
        (hash, k) = (mix(hash, x[k + (hash & mask) as usize]), k + 1);
        if k == n {
            break;
        }
    }
    out.store(0, hash);
}

/// One stretch finds a slice, and another gathers through it.
#[kernel]
pub fn slice_of_two_stretches(
    x: &[u32],
    y: &[u32],
    a: usize,
    b: usize,
    n: usize,
    out: Global<u32>,
) {
    let start = y[0] as usize % 4;
    let rest = x.get(start..).unwrap_or(y);
    let hash = mix(rest[a], y[1]);
    thread::sync_threads();
    let (first, second) = (y[rest[b] as usize], y[rest[n] as usize]);
    out.store(0, mix(mix(hash, first), second));
}

/// One loop leaves a slice, and another gathers through it.
#[kernel]
pub fn slice_of_two_loops(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let (mut hash, mut rest) = (0, x);
    while let [first, others @ ..] = rest {
        (hash, rest) = (mix(hash, y[*first as usize]), others);
        if *first as usize <= a {
            break;
        }
    }
    for k in 0..n {
        hash = mix(hash, y[rest[b.wrapping_add(k)] as usize]);
    }
    out.store(0, hash);
}

/// Only a panic ends it.
#[kernel]
pub fn never_returns(x: &[u32], y: &[u32], a: usize, b: usize, n: usize, out: Global<u32>) {
    let (mut hash, mut at) = (mix(y[b], y[n]), a);
    loop {
        (hash, at) = (mix(hash, x[at]), at + 1);
        out.store(0, hash);
    }
}

//! Kernels over elements of 8 and 4 bits.

use warpsmith_std::math::{Byte, Float, Unpacked, dp4a, unpack_i4, unpack_u4};
use warpsmith_std::prelude::*;

/// `out[i] = x[i].widen()`.
#[kernel(instances(widen_e4m3 = <e4m3>, widen_e5m2 = <e5m2>))]
pub fn widen<T: Float>(x: In<T>, out: Out<f32>) {
    x.map(T::widen).store(out);
}

/// `out[i] = narrow(x[i])`.
#[kernel(instances(narrow_e4m3 = <e4m3>, narrow_e5m2 = <e5m2>))]
pub fn narrow<T: Float>(x: In<f32>, out: Out<T>) {
    x.map(T::narrow).store(out);
}

fn dot<A: Byte, B: Byte>(a: u32, b: u32, sum: i32) -> i32 {
    dp4a::<A, B>(bytemuck::cast(a), bytemuck::cast(b), sum)
}

/// `dp4a` of two words and a sum, with their bytes as `i8` and `i8`, `i8` and `u8`, `u8` and `i8`, and `u8` and `u8`.
pub fn dots([a, b, sum]: [u32; 3]) -> [i32; 4] {
    let sum = sum.cast_signed();
    [
        dot::<i8, i8>(a, b, sum),
        dot::<i8, u8>(a, b, sum),
        dot::<u8, i8>(a, b, sum),
        dot::<u8, u8>(a, b, sum),
    ]
}

/// [`dots`] of each element.
#[kernel]
pub fn dot_each(operands: In<[u32; 3]>, out: Out<[i32; 4]>) {
    operands.map(dots).store(out);
}

/// A matrix of 4-bit weights with a zero point of 8, times a vector of bytes.
#[kernel]
pub fn matvec_int4(w: InRows<u32>, x: InPerColumn<[[i8; 4]; 2]>, y: OutPerRow<i32>) {
    let add = |sum, (w, [x, y]): (u32, [[i8; 4]; 2])| {
        let [low, high]: [[i8; 4]; 2] = bytemuck::cast(unpack_u4::<i8>(w, 8));
        dp4a(high, y, dp4a(low, x, sum))
    };
    w.map(|row| row.zip(x).fold(Sum, add)).store(y);
}

/// A word as unsigned integers less a zero point, and as signed ones.
pub fn both<T: Unpacked>([word, zero_point]: [u32; 2]) -> [[T; 8]; 2] {
    [unpack_u4(word, zero_point), unpack_i4(word)]
}

/// [`both`] of each element.
#[kernel(instances(unpack_f32 = <f32>, unpack_f16 = <f16>, unpack_bf16 = <bf16>, unpack_i8 = <i8>))]
pub fn unpack<T: Unpacked>(words: In<[u32; 2]>, out: Out<[[T; 8]; 2]>) {
    words.map(both).store(out);
}

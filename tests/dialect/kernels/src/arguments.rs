//! Every kind of parameter.

use cuda_std::prelude::*;
use cuda_std::{externally_visible, gpu_only};

/// `sum = a + b`.
#[kernel]
#[allow(improper_ctypes_definitions)]
pub unsafe fn add(a: &[f32], b: &[f32], sum: *mut f32) {
    let i = thread::index_1d() as usize;
    if i < a.len() {
        *sum.add(i) = a[i] + b[i];
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pair {
    pub count: u32,
    pub weight: f32,
}

/// One thread writes twelve words, which show what arrived.
#[kernel]
pub unsafe fn echo(
    flag: bool,
    _nothing: (),
    wide: u128,
    short: i16,
    pair: Pair,
    array: [u16; 3],
    one: &f64,
    many: &[u32],
    out: *mut [u64; 12],
) {
    *out = [
        flag.into(),
        wide as u64,
        (wide >> 64) as u64,
        short as u64,
        pair.count.into(),
        pair.weight.to_bits().into(),
        array[0].into(),
        array[2].into(),
        one.to_bits(),
        many.len() as u64,
        many.last().map_or(0, |&last| last.into()),
        lane_by_assembly().into(),
    ];
}

#[gpu_only]
fn lane_by_assembly() -> u32 {
    let lane;
    unsafe { core::arch::asm!("mov.u32 {}, %laneid;", out(reg32) lane) };
    lane
}

/// It borrows device memory, so the host writes it as an address and a length.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Polynomial<'a> {
    pub coefficients: &'a [i32],
}

/// Evaluates the first polynomial at each `x`, then the second at that. The highest power comes first.
#[kernel]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn compose<'a>(
    first: Polynomial<'a>,
    second: &Polynomial,
    xs: &'a [i32],
    out: *mut i32,
) {
    let at = |x: i32, polynomial: &Polynomial| {
        let coefficients = polynomial.coefficients.iter();
        coefficients.fold(0_i32, |sum, &c| sum.wrapping_mul(x).wrapping_add(c))
    };
    let i = thread::index() as usize;
    if let Some(&x) = xs.get(i) {
        *out.add(i) = at(at(x, &first), second);
    }
}

/// For other PTX to call. It can panic.
#[externally_visible]
#[unsafe(no_mangle)]
pub extern "C" fn dialect_quotient(a: u32, b: u32) -> u32 {
    a / b
}

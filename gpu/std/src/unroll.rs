//! Loops that the compiler must unroll.

#![allow(unsafe_code)]

use core::mem::MaybeUninit;

/// Calls `body` with each of `0..iterations`, as straight code if `iterations` is known when compiling: CUDA's
/// `#pragma unroll`.
///
/// An array stays in registers only if every index into it is a constant. LLVM unrolls short loops
/// by itself, but not one with a long body.
#[doc(alias = "pragma unroll")]
#[inline(always)]
pub fn unroll(iterations: usize, mut body: impl FnMut(usize)) {
    let mut iteration = 0;
    while iteration < iterations {
        body(iteration);
        iteration += 1;
        #[cfg(target_os = "cuda")]
        warpsmith_abi::reflect::__warpsmith_unroll();
    }
}

/// `array::from_fn`, unrolled.
#[inline(always)]
pub(crate) fn unrolled<T, const N: usize>(mut element: impl FnMut(usize) -> T) -> [T; N] {
    let mut array = MaybeUninit::<[T; N]>::uninit();
    let first = array.as_mut_ptr().cast::<T>();
    // SAFETY: the index is inside the array.
    unroll(N, |i| unsafe { first.add(i).write(element(i)) });
    // SAFETY: all `N` elements were written.
    unsafe { array.assume_init() }
}

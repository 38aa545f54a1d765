//! Kernels with one planted bug each, and their mended twins.
//!
//! Each pair is one function, whose `MENDED` shows the bug beside its cure. A line that ends in
//! `// reported` is one that the emulator must point at. All run in blocks of 64, read `x` and write
//! `out`, which have [`LEN`] elements each.

#![no_std]
#![cfg_attr(target_os = "cuda", feature(asm_experimental_arch))]

/// The length of both arguments.
pub const LEN: usize = 256;

/// Makes the two kernels of each function.
macro_rules! twins {
    (unsafe $($body:ident: $buggy:ident, $mended:ident;)*) => {$(
        twins!(@raw $buggy, $body, false);
        twins!(@raw $mended, $body, true);
    )*};
    ($($body:ident: $buggy:ident, $mended:ident;)*) => {$(
        twins!(@safe $buggy, $body, false);
        twins!(@safe $mended, $body, true);
    )*};
    (@safe $name:ident, $body:ident, $is_mended:literal) => {
        #[doc = concat!("`", stringify!($body), "::<", $is_mended, ">`.")]
        #[kernel(block = 64)]
        pub fn $name(x: &[u32], out: Global<u32>) {
            $body::<$is_mended>(x, out);
        }
    };
    (@raw $name:ident, $body:ident, $is_mended:literal) => {
        #[doc = concat!("`", stringify!($body), "::<", $is_mended, ">`.")]
        ///
        /// # Safety
        ///
        /// The arguments and blocks must be as the crate says. Even so, only a mended twin is sound.
        #[kernel]
        pub unsafe fn $name(x: &[u32], out: *mut u32) {
            // SAFETY: as the caller promises.
            unsafe { $body::<$is_mended>(x, out) };
        }
    };
}

pub mod addresses;
pub mod barriers;
pub mod global;
pub mod masks;
pub mod names;
pub mod shared;
pub mod sizes;

fn rank() -> usize {
    warpsmith_std::thread::block_rank() as usize
}

fn index() -> usize {
    warpsmith_std::thread::index_1d() as usize
}

//! The random functions that the build script wrote, and kernels that call them.

#![no_std]
#![allow(unsafe_code)]

mod functions;

#[cfg(not(target_os = "cuda"))]
use warpsmith::{Buffer, Launch, LaunchConfig};
use warpsmith_std::prelude::*;

/// Some functions, and the kernel that can call any one of them.
#[cfg(not(target_os = "cuda"))]
pub struct Group {
    /// Each function's seed, and a call of it on the host.
    pub functions: &'static [(u64, OnHost)],
    /// The kernel's call for the function of a seed, with the bits of each scalar.
    pub call: for<'a> fn(u64, &[u64], &'a mut Memory) -> Launch<'a>,
}

/// A function, with its arguments as bits.
pub type OnHost = fn(&Arguments, &[u32], &[u8]) -> Results;

/// What a kernel reads and writes.
#[cfg(not(target_os = "cuda"))]
pub struct Memory {
    /// A table.
    pub words: Buffer<u32>,
    /// Another.
    pub bytes: Buffer<u8>,
    /// Those of each thread.
    pub arguments: Buffer<Arguments>,
    /// Those of each thread.
    pub results: Buffer<Results>,
}

// The kernels are raw ones, which have one entry point to compile where a safe kernel has three.
macro_rules! kernels {
    (
        [$parameters:literal] -> [$results:literal], $x:ident, $scalars:ident;
        $($kernel:ident($($scalar:ident: $ty:ident = $value:expr),*) {
            $($seed:literal => $function:ident($($on_host:expr),*) ($($in_kernel:expr),*);)*
        })*
    ) => {
        /// The bits of a function's arguments.
        pub type Arguments = [u64; $parameters];
        /// What a function returns.
        pub type Results = [u64; $results];

        $(
            /// # Safety
            ///
            /// The launch must be one 1-D block, with an element of `arguments` and of `results` for each thread.
            #[kernel]
            #[allow(clippy::too_many_arguments, clippy::unnecessary_cast, unused_variables)]
            pub unsafe fn $kernel(
                seed: u64, $($scalar: $ty,)* words: &[u32], bytes: &[u8],
                arguments: &[Arguments], results: *mut Results,
            ) {
                let i = thread::thread_idx_x() as usize;
                // SAFETY: the elements exist, and no other thread has this index.
                let ($x, results) = unsafe { (arguments.get_unchecked(i), &mut *results.add(i)) };
                match seed {
                    $($seed => *results = functions::$function($($in_kernel,)* words, bytes),)*
                    _ => {}
                }
            }
        )*

        /// Every function, in the order of the seeds.
        #[cfg(not(target_os = "cuda"))]
        #[allow(clippy::unnecessary_cast)]
        pub static GROUPS: &[Group] = &[$(Group {
            functions: &[$(($seed, |$x, words, bytes| functions::$function($($on_host,)* words, bytes))),*],
            call: |seed, $scalars, Memory { words, bytes, arguments, results }| {
                let config = LaunchConfig::new(1, arguments.len().min(results.len()) as u32);
                // SAFETY: the one block has no more threads than either buffer has elements.
                unsafe { $kernel(config, seed, $($value,)* words, bytes, arguments, results) }
            },
        }),*];
    };
}

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

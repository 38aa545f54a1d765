//! Plain functions over what `core` and `alloc` offer, each of which runs both on the host and in a kernel.

#![no_std]
#![allow(unsafe_code)]

extern crate alloc;

pub mod arguments;
mod calls;
mod control;
mod crates;
mod floats;
mod integers;
mod library;
mod log;
mod memory;
mod statics;
mod text;

pub use library::PATTERNS;
pub use log::{Input, Log, WORDS, Words};
use warpsmith_std::prelude::*;

macro_rules! subjects {
    ($($module:ident: $function:ident, $kernel:ident;)*) => {$(
        pub use $module::$function;

        #[doc = concat!("Runs [`", stringify!($function), "()`] on each input.")]
        ///
        /// # Safety
        ///
        /// `logs` must be as long as `inputs`, and the launch must be 1-D.
        #[kernel]
        pub unsafe fn $kernel(inputs: &[Input], logs: *mut Words) {
            let i = thread::index_1d() as usize;
            if let Some(&input) = inputs.get(i) {
                // SAFETY: the element exists, and no other thread has this index.
                $function(input, &mut Log::new(unsafe { &mut *logs.add(i) }));
            }
        }
    )*};
}

subjects! {
    calls: calls, calls_kernel;
    control: control, control_kernel;
    crates: crates, crates_kernel;
    floats: floats, floats_kernel;
    integers: integers, integers_kernel;
    library: stable_sorts, stable_sorts_kernel;
    library: unstable_sorts, unstable_sorts_kernel;
    library: selections, selections_kernel;
    library: hostile_sorts, hostile_sorts_kernel;
    library: searches, searches_kernel;
    library: strings, strings_kernel;
    library: rearranging, rearranging_kernel;
    library: collections, collections_kernel;
    memory: memory, memory_kernel;
    statics: statics, statics_kernel;
    text: text, text_kernel;
}

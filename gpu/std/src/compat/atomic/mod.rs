//! Atomic floats, and atomic operations on pointers, under rust-cuda's names.
//!
//! They work in global memory, in shared memory, on the stack and on the host. So do `core`'s atomic
//! integers, whose scope is the system.

#![allow(unsafe_code)]

mod anywhere;
pub mod mid;

use core::cell::UnsafeCell;
use core::fmt;
use core::sync::atomic::Ordering;

use self::anywhere::Anywhere;
use crate::Scope;

macro_rules! floats {
    ($($(#[$doc:meta])* $name:ident($float:ident), $scope:ident $(, $unsafety:tt)?;)*) => {$(
        $(#[$doc])*
        ///
        #[doc = concat!("It has the layout of an `", stringify!($float), "`.")]
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name(UnsafeCell<$float>);

        // SAFETY: every access through a shared reference is atomic.
        unsafe impl Sync for $name {}

        #[allow(clippy::missing_safety_doc, reason = "the type's text has it")]
        impl $name {
            /// Makes one with this value.
            #[inline(always)]
            pub const fn new(value: $float) -> Self {
                Self(UnsafeCell::new(value))
            }

            /// Gives the value.
            #[inline(always)]
            pub fn into_inner(self) -> $float {
                self.0.into_inner()
            }

            #[inline(always)]
            fn place(&self) -> Anywhere<$float> {
                // SAFETY: the cell holds a float, and lends no reference to it.
                unsafe { Anywhere::new(self.0.get(), Scope::$scope) }
            }

            /// Reads the value. It panics if the ordering is `Release` or `AcqRel`.
            #[inline(always)]
            #[track_caller]
            pub $($unsafety)? fn load(&self, order: Ordering) -> $float {
                self.place().load(order)
            }

            /// Writes the value. It panics if the ordering is `Acquire` or `AcqRel`.
            #[inline(always)]
            #[track_caller]
            pub $($unsafety)? fn store(&self, value: $float, order: Ordering) {
                self.place().store(value, order);
            }

            floats!(@updates $float, [$($unsafety)?]
                fetch_add "Adds", fetch_sub "Subtracts", fetch_and "Takes the AND of the bits",
                fetch_or "Takes the OR of the bits", fetch_xor "Takes the XOR of the bits");
        }

        /// It does not show the value, since not every thread may read every scope.
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
    (@updates $float:ident, $unsafety:tt $($method:ident $does:literal),*) => {
        $(floats!(@update $float, $unsafety $method $does);)*
    };
    (@update $float:ident, [$($unsafety:tt)?] $method:ident $does:literal) => {
        #[doc = concat!($does, ", and returns the old value.")]
        #[inline(always)]
        pub $($unsafety)? fn $method(&self, value: $float, order: Ordering) -> $float {
            self.place().$method(value, order)
        }
    };
}

floats! {
    /// A float that is atomic among the threads of a GPU.
    AtomicF32(f32), Device;
    /// A float that is atomic among the threads of a GPU.
    AtomicF64(f64), Device;
    /// A float that is atomic among the threads of a block. Its methods are `unsafe`: no other block
    /// may use it meanwhile.
    BlockAtomicF32(f32), Block, unsafe;
    /// A float that is atomic among the threads of a block. Its methods are `unsafe`: no other block
    /// may use it meanwhile.
    BlockAtomicF64(f64), Block, unsafe;
    /// A float that is atomic among the threads of the host and of all GPUs.
    SystemAtomicF32(f32), System;
    /// A float that is atomic among the threads of the host and of all GPUs.
    SystemAtomicF64(f64), System;
}

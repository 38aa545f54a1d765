//! Float methods, elements of 4, 8 and 16 bits, and the hardware's approximations.
//!
//! Everything outside [`approx`] is built from correctly rounded operations, so it gives the same
//! bits on the host, the emulator and a GPU.
//!
//! Where `std` is linked, as in a test, its own `x.exp()` hides the method of [`GpuFloat`]. Name
//! the trait to get a kernel's bits there:
//!
//! ```
//! use warpsmith_std::prelude::*;
//!
//! pub fn sigmoid(x: f32) -> f32 {
//!     1.0 / (1.0 + GpuFloat::exp(-x))
//! }
//! # assert_eq!(sigmoid(0.0), 0.5);
//! ```

pub mod approx;
mod element;
mod exact;
mod float_ext;
mod gpu_float;
#[cfg(target_os = "cuda")]
mod halves;
mod normal;
mod quantized;
mod single;

pub use element::Float;
pub use float_ext::FloatExt;
pub use gpu_float::GpuFloat;
pub use quantized::{Byte, Unpacked, dp4a, unpack_i4, unpack_u4};

/// Implements methods that take and return `Self`, each by a function.
macro_rules! forward {
    ($($method:ident($($arg:ident),*) = $function:path;)*) => {$(
        #[inline(always)]
        fn $method(self $(, $arg: Self)*) -> Self {
            $function(self $(, $arg)*)
        }
    )*};
}
use forward;

//! What a kernel tells the host: panics and printed text.

#[cfg(target_os = "cuda")]
mod barrier;
mod outside;
#[cfg(target_os = "cuda")]
mod panic;
#[cfg(target_os = "cuda")]
mod print;
#[cfg(target_os = "cuda")]
mod record;
#[cfg(target_os = "cuda")]
mod stack;

#[cfg(not(target_os = "cuda"))]
mod stdout;

pub(crate) use outside::{outside, outside_first_axis};
#[cfg(target_os = "cuda")]
pub use print::print;
#[cfg(not(target_os = "cuda"))]
pub use stdout::print;

/// Whether a thread of this launch has panicked. A loop that waits for another thread should watch it.
///
/// It is one relaxed load from device memory.
#[inline(always)]
pub fn has_panicked() -> bool {
    cfg_select! {
        target_os = "cuda" => record::is_claimed(),
        _ => false,
    }
}

/// Panics with a message that has a `{}` for each number. The host fills them in, which spares the kernel `core::fmt`.
#[inline(always)]
#[track_caller]
pub(crate) fn panic_with(message: &'static str, [first, second]: [usize; 2]) -> ! {
    cfg_select! {
        target_os = "cuda" => panic::with_numbers(message, true, first, second, core::panic::Location::caller()),
        _ => unreachable!("only a launch has views, and so can fail with {message:?}, {first} and {second}"),
    }
}

/// Panics as if at another place.
#[inline(always)]
pub(crate) fn panic_at(message: &'static str, location: &core::panic::Location<'_>) -> ! {
    cfg_select! {
        target_os = "cuda" => panic::with_numbers(message, false, 0, 0, location),
        _ => unreachable!("only a launch has pipelines, and so can fail with {message:?} at {location}"),
    }
}

/// Prints to the host's standard output, as `std`'s macro does.
#[macro_export]
macro_rules! print {
    ($($format:tt)*) => {
        $crate::__report::print(::core::format_args!($($format)*))
    };
}

/// Prints a line to the host's standard output, as `std`'s macro does.
#[macro_export]
macro_rules! println {
    () => {
        $crate::print!("\n")
    };
    ($($format:tt)*) => {
        $crate::print!("{}\n", ::core::format_args!($($format)*))
    };
}

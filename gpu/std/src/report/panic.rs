//! What a panic does on the device.
//!
//! `core::fmt` costs a kernel registers, stack and time to load. So the builder puts the exported
//! functions here in the place of `core`'s own, whose parameters they have, and the usual panics
//! format nothing.

#![allow(unsafe_code)]

use core::fmt::{Arguments, Write};
use core::panic::{Location, PanicInfo};

use super::record::{Report, exit};

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    let location = info.location().unwrap_or(Location::caller());
    match info.message().as_str() {
        Some(message) => __warpsmith_panic_str(message, location),
        None => formatted(format_args!("{}", info.message()), location),
    }
}

/// Inlined, so that the call of a literal message leaves only its own arm.
#[unsafe(no_mangle)]
fn __warpsmith_panic_fmt(message: Arguments<'_>, location: &Location<'_>) -> ! {
    match message.as_str() {
        Some(message) => __warpsmith_panic_str(message, location),
        None => formatted(message, location),
    }
}

/// For the checks of `unsafe` calls that debug assertions add. It is inlined too.
#[unsafe(no_mangle)]
fn __warpsmith_panic_nounwind(message: Arguments<'_>, _: bool, location: &Location<'_>) -> ! {
    __warpsmith_panic_fmt(message, location)
}

#[cold]
#[unsafe(no_mangle)]
fn __warpsmith_panic_enum(tag: u128, location: &Location<'_>) -> ! {
    let message = "trying to construct an enum from an invalid value, whose upper and lower 64 bits are {} and {}";
    with_numbers(message, true, (tag >> 64) as usize, tag as usize, location)
}

#[cold]
#[unsafe(no_mangle)]
fn __warpsmith_panic_null(location: &Location<'_>) -> ! {
    __warpsmith_panic_str("null pointer dereference occurred", location)
}

#[cold]
#[unsafe(no_mangle)]
fn __warpsmith_panic_misaligned(required: usize, found: usize, location: &Location<'_>) -> ! {
    let message = "misaligned pointer dereference: address must be a multiple of {} but is {}";
    with_numbers(message, true, required, found, location)
}

#[cold]
#[inline(never)]
#[unsafe(no_mangle)]
pub fn __warpsmith_panic_str(message: &str, location: &Location<'_>) -> ! {
    with_numbers(message, false, 0, 0, location)
}

#[cold]
#[inline(never)]
#[unsafe(no_mangle)]
fn __warpsmith_panic_index(index: usize, len: usize, location: &Location<'_>) -> ! {
    let message = "index out of bounds: the len is {} but the index is {}";
    with_numbers(message, true, len, index, location)
}

#[cold]
#[inline(never)]
#[unsafe(no_mangle)]
fn __warpsmith_panic_range(start: usize, end: usize, len: usize, location: &Location<'_>) -> ! {
    let (message, first, second) = if start > len {
        (
            "range start index {} out of range for slice of length {}",
            start,
            len,
        )
    } else if end <= len && start > end {
        ("slice index starts at {} but ends at {}", start, end)
    } else {
        (
            "range end index {} out of range for slice of length {}",
            end,
            len,
        )
    };
    with_numbers(message, true, first, second, location)
}

#[cold]
#[inline(never)]
#[unsafe(no_mangle)]
fn __warpsmith_panic_lengths(to: usize, from: usize, location: &Location<'_>) -> ! {
    let message =
        "copy_from_slice: source slice length ({}) does not match destination slice length ({})";
    with_numbers(message, true, from, to, location)
}

#[cold]
#[inline(never)]
#[unsafe(no_mangle)]
fn __warpsmith_panic_str_range(_: &str, start: usize, end: usize, location: &Location<'_>) -> ! {
    let message = "byte range {}..{} is not within the string, or splits a character";
    with_numbers(message, true, start, end, location)
}

#[cold]
#[unsafe(no_mangle)]
fn __warpsmith_panic_clamp(location: &Location<'_>) -> ! {
    __warpsmith_panic_str("min > max, or either was NaN", location)
}

#[cold]
#[inline(never)]
pub fn with_numbers(
    message: &str,
    has_numbers: bool,
    first: usize,
    second: usize,
    location: &Location<'_>,
) -> ! {
    let mut report = Report::begin(location);
    report.set_numbers(has_numbers, [first as u64, second as u64]);
    report.push(message);
    exit()
}

#[cold]
#[inline(never)]
fn formatted(message: Arguments<'_>, location: &Location<'_>) -> ! {
    _ = Report::begin(location).write_fmt(message);
    exit()
}

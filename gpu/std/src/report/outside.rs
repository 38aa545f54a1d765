//! The panics of an index that lies outside a matrix or a tensor.
//!
//! As for a slice, the host formats the numbers. They reach the cold function in registers: an array would go
//! by way of the stack, and every kernel with such a check would have one.

use warpsmith_abi::MAX_RANK;

macro_rules! messages {
    ($($axes:literal)*) => {
        /// For an index of every axis, and for one of the first alone. Each rank has its place, from 1 on.
        const MESSAGES: [[&str; 2]; MAX_RANK] = [$([
            concat!("index out of bounds: the shape is [", $axes, "] but the index is [", $axes, "]"),
            concat!("index out of bounds: the shape is [", $axes, "] but the index of the first axis is {}"),
        ]),*];
    };
}

messages!("{}" "{}, {}" "{}, {}, {}" "{}, {}, {}, {}" "{}, {}, {}, {}, {}" "{}, {}, {}, {}, {}, {}");

#[inline(always)]
#[track_caller]
pub fn outside<const N: usize>(shape: [usize; N], index: [usize; N]) -> ! {
    spread::<N, N>(shape, index)
}

#[inline(always)]
#[track_caller]
pub fn outside_first_axis<const N: usize>(shape: [usize; N], index: usize) -> ! {
    spread::<N, 1>(shape, [index])
}

#[inline(always)]
#[track_caller]
#[rustfmt::skip]
fn spread<const N: usize, const M: usize>(shape: [usize; N], index: [usize; M]) -> ! {
    let number = |at: usize| match shape.get(at) {
        Some(&extent) => extent as u64,
        None => index.get(at - N).map_or(0, |&index| index as u64),
    };
    report::<N, M>(
        number(0), number(1), number(2), number(3), number(4), number(5),
        number(6), number(7), number(8), number(9), number(10), number(11),
    )
}

/// The optimiser drops the parameters that a rank has no use for.
#[cold]
#[inline(never)]
#[track_caller]
#[allow(clippy::too_many_arguments)]
#[rustfmt::skip]
fn report<const N: usize, const M: usize>(
    a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64, j: u64, k: u64, l: u64,
) -> ! {
    let message = const { MESSAGES[N - 1][(M < N) as usize] };
    let numbers = [a, b, c, d, e, f, g, h, i, j, k, l];
    cfg_select! {
        target_os = "cuda" => {
            let mut report = super::record::Report::begin(core::panic::Location::caller());
            report.set_numbers(true, numbers);
            report.push(message);
            super::record::exit()
        }
        _ => {
            let fill = |text: alloc::string::String, number| text.replacen("{}", &alloc::format!("{number}"), 1);
            panic!("{}", numbers.iter().fold(message.into(), fill))
        }
    }
}

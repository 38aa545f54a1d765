//! Strategies for lengths and for the shapes of matrices.

use proptest::prelude::*;
use proptest::sample::select;

use crate::simpler::Simpler;

/// Lengths below 2,500: empty or tiny, around a warp's or a block's worth of elements or of 16-byte
/// packets, or anything.
pub fn lengths() -> impl Strategy<Value = usize> + Clone {
    let source = prop_oneof![
        1 => Just(0),
        5 => 0..20_usize,
        6 => around(&[32, 128, 256, 512, 1024, 2048]),
        5 => 0..2500_usize,
    ];
    let simpler = |len| shorter(len).collect();
    Simpler { source, simpler }
}

/// Lengths fail at edges, where a binary search would step over them.
fn shorter(len: usize) -> impl Iterator<Item = usize> {
    let edges = (4..16).flat_map(|power| (1 << power) - 1..=(1 << power) + 1);
    (0..10).chain(edges).filter(move |&edge| edge < len)
}

/// Sizes within 4 of one of these, such as the size of a kernel's tile.
pub fn around(edges: &[usize]) -> impl Strategy<Value = usize> + Clone + use<> {
    (select(edges.to_vec()), 0..9_usize).prop_map(|(edge, by)| (edge + by).saturating_sub(4))
}

/// Rows and columns: many short rows, or a few that end around what a team of threads holds, from one
/// warp's 1,024 elements to the largest block's 32,768.
pub fn matrix_shapes() -> impl Strategy<Value = (usize, usize)> + Clone {
    let source = prop_oneof![
        3 => (0..70_usize, 0..40_usize),
        4 => (1..8_usize, lengths()),
        1 => (1..4_usize, around(&[4096, 8192])),
        1 => (1..3_usize, prop_oneof![around(&[32_768]), 32_769..40_000_usize]),
    ];
    let simpler = |[rows, cols]: [usize; 2]| {
        let rows = rows.min(3);
        let smaller = shorter(cols).chain([cols]);
        smaller
            .flat_map(|cols| (0..=rows).map(move |rows| [rows, cols]))
            .collect()
    };
    let source = source.prop_map(<[usize; 2]>::from);
    Simpler { source, simpler }.prop_map(Into::into)
}

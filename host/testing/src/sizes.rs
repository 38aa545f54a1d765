//! Strategies for lengths and for the shape of a launch.

use proptest::prelude::*;
use proptest::sample::select;
use warpsmith::Call;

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
    // Lengths fail at edges, where a binary search would step over them.
    let simpler = |len| {
        let edges = (4..12).flat_map(|power| (1 << power) - 1..=(1 << power) + 1);
        (0..10).chain(edges).filter(|&edge| edge < len).collect()
    };
    Simpler { source, simpler }
}

/// Sizes within 4 of one of these, such as the size of a kernel's tile.
pub fn around(edges: &[usize]) -> impl Strategy<Value = usize> + Clone + use<> {
    (select(edges.to_vec()), 0..9_usize).prop_map(|(edge, by)| (edge + by).saturating_sub(4))
}

/// A grid and a block to launch in. Where one is `None`, the call keeps its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Blocks in the grid.
    pub grid: Option<(u32, u32, u32)>,
    /// Threads in each block.
    pub block: Option<(u32, u32, u32)>,
}

/// Odd grids and blocks, of one to three dimensions, for a kernel that should work in any.
pub fn layouts() -> impl Strategy<Value = Layout> + Clone {
    let grid = prop_oneof![
        (1..40_u32, Just(1), Just(1)),
        (1..4_u32, 1..4_u32, 1..3_u32)
    ];
    let block = prop_oneof![
        (1..300_u32, Just(1), Just(1)),
        (1..20_u32, 1..5_u32, 1..4_u32)
    ];
    (prop::option::of(grid), prop::option::of(block))
        .prop_map(|(grid, block)| Layout { grid, block })
}

impl Layout {
    /// The call, in this grid and block.
    pub fn shape<'a>(&self, mut call: Call<'a>) -> Call<'a> {
        if let Some(grid) = self.grid {
            call = call.grid(grid);
        }
        if let Some(block) = self.block {
            call = call.block(block);
        }
        call
    }
}

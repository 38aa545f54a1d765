//! Grids and blocks other than those that the runtime would choose.

use proptest::prelude::*;
use proptest::sample::select;
use warpsmith::{Call, Kernel, Launch};
use warpsmith_abi::{Argument, MAX_BLOCK, WARP, Work};

type Extents = (u32, u32, u32);

/// A grid and a block to launch in. Where one is `None`, the call keeps its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Blocks in the grid.
    pub grid: Option<Extents>,
    /// Threads in each block.
    pub block: Option<Extents>,
}

/// Odd grids and blocks, of one to three dimensions.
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
    /// The call, in as much of this layout as its kernel allows.
    ///
    /// A kernel with a fixed `block` keeps it, and a scan keeps its grid. A block that the kernel would
    /// refuse becomes a line of whole warps, within its `max_block`.
    pub fn shape<'a>(&self, mut call: Call<'a>) -> Call<'a> {
        let Self { grid, block } = self.fit(call.kernel());
        if let Some(grid) = grid {
            call = call.grid(grid);
        }
        if let Some(block) = block {
            call = call.block(block);
        }
        call
    }

    fn fit(self, kernel: &Kernel) -> Self {
        let (plan, bounds) = (kernel.plan(), kernel.bounds());
        let most = bounds.max_block.unwrap_or(MAX_BLOCK);
        let block = self.block.filter(|_| bounds.block.is_none());
        Self {
            grid: (self.grid).filter(|_| !matches!(plan.work, Work::Scan | Work::Frames)),
            block: block.map(|(x, y, z)| match x.saturating_mul(y).saturating_mul(z) {
                threads if threads <= most && plan.allows([x, y, z]) => (x, y, z),
                threads => (threads.min(most).next_multiple_of(WARP as u32), 1, 1),
            }),
        }
    }
}

/// A block gets no more elements than this, so that a thread's sum stays about as accurate as usual.
const ELEMENTS_PER_BLOCK: usize = 1 << 14;

/// How a runner changes the launches whose grid is left to the runtime.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Variation {
    grid: Option<Extents>,
    /// Whether a row gets a team that is too small to hold it, if even one warp is.
    has_small_teams: bool,
}

impl Variation {
    /// One block comes back for every tile and row.
    pub const SMALLEST: Self = Self {
        grid: Some((1, 1, 1)),
        has_small_teams: true,
    };

    /// Half of them change nothing. Most others have too few blocks for the work, and some too many.
    pub fn any() -> impl Strategy<Value = Self> {
        let lines = [1, 1, 2, 3, 37].map(|blocks| (blocks, 1, 1));
        let grids = select([&lines[..], &[(2, 3, 2)]].concat());
        let changed = (grids, prop::bool::weighted(0.7)).prop_map(|(grid, has_small_teams)| Self {
            grid: Some(grid),
            has_small_teams,
        });
        prop_oneof![Just(Self::default()), changed]
    }

    /// Returns the launch, and what was changed in it.
    pub fn apply(self, launch: Launch<'_>) -> (Launch<'_>, Layout) {
        let layout = Layout {
            grid: self.grid(&launch),
            block: self.team(&launch),
        };
        match launch.into_call() {
            Ok(call) => {
                let layout = layout.fit(call.kernel());
                (layout.shape(call).into(), layout)
            }
            Err(launch) => (launch, Layout::default()),
        }
    }

    fn grid(self, launch: &Launch<'_>) -> Option<Extents> {
        // With nothing to share out, a call that lacks a grid is a mistake, and must stay one.
        let (x, y, z) = (self.grid).filter(|_| launch.kernel().plan().work != Work::Unknown)?;
        let fewest = launch
            .elements()
            .map_or(0, |all| all.len / ELEMENTS_PER_BLOCK);
        Some((x.max(fewest as u32), y, z))
    }

    /// Whole warps that hold about half of a row. Only a kernel of rows gets another block: there the
    /// runtime's own choice follows the input, so the kernel cannot count on it.
    fn team(self, launch: &Launch<'_>) -> Option<Extents> {
        let plan = Some(launch.kernel().plan()).filter(|plan| plan.work == Work::Rows)?;
        let columns = launch.arguments().find(|it| it.param.is_columnwise());
        let warps = columns.map_or(0, Argument::cols) / (2 * WARP * plan.items_per_thread);
        let threads = (warps.max(1) * WARP).min(MAX_BLOCK as usize) as u32;
        (self.has_small_teams && launch.shape().block.is_none()).then_some((threads, 1, 1))
    }
}

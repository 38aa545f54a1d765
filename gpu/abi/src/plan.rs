//! How a kernel's work is shared out. The entry point and the runtime each derive it from the
//! parameters.

use crate::{Access, Param, Sharing, Slots, Space, Strides, param_bytes, products};

/// The bytes in the widest load or store of one thread.
pub const WIDE_ACCESS: usize = 16;

/// The threads in a warp.
pub const WARP: usize = 32;

/// The most threads in a block.
pub const MAX_BLOCK: u32 = 1024;

/// The most bytes of parameters that an entry point may have.
const MAX_PARAM_BYTES: usize = 4096;

/// The most static shared memory that a kernel may have, in bytes.
pub const MAX_STATIC_SHARED: usize = 48 << 10;

/// The most elements that a thread holds in registers, of a row or of a scan.
pub const MAX_HELD: usize = 32;

/// The elements of a ragged row that a thread loads together.
pub const SEGMENT_ITEMS: usize = 4;

/// The most elements that a kernel may have a thread take at a time.
const MAX_ITEMS: u32 = 64;

/// The most rows or columns in a tile.
pub const MAX_TILE: usize = 1 << 16;

/// The block of a kernel that shares out tiles, unless it or its caller names another.
pub const TILE_BLOCK: [u32; 3] = [32, 8, 1];

/// The most elements in a tile whose loops are unrolled for that block.
const MAX_UNROLLED_TILE: usize = 4096;

/// The fewest threads that share a row. Only [an aligned launch](Plan::least_team) has less than a warp.
pub const MIN_TEAM: u32 = 2;

/// The threads whose wide accesses cover a line of the cache.
const LINE_TEAM: u32 = 8;

/// What a kernel's grid follows from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Nothing: the caller sets it.
    Unknown,
    /// Elements, a few for each thread.
    Elements,
    /// Elements, many for each thread, since each block has a result to merge with the others'.
    GridStride,
    /// Elements, of which each block takes one run, in order.
    Scan,
    /// Rows, each for a *team*: the threads of a block that differ only along x.
    Rows,
    /// Tiles, each for a block.
    Tiles,
    /// The elements of each frame's output, among the threads of one block.
    Frames,
    /// Tiles of products, several for each block's pipeline.
    Products,
}

/// How a kernel's work is shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// What the grid follows from.
    pub work: Work,
    /// The adjacent elements that make a *vector*. It is one power of two for the whole kernel, so
    /// that an index has one owner in every buffer.
    pub vector_width: usize,
    /// The elements that a thread takes at a time: a power of two, and whole vectors.
    pub items_per_thread: usize,
    /// The bytes that it reads for each index, from the buffers or matrices that are shared out.
    pub read: usize,
    /// The bytes that it writes to them.
    pub written: usize,
    /// How many [`Strides`] follow the parameters. With none, the launch takes only dense views.
    pub strides: usize,
    /// How many parameters [have tensor maps](Param::has_map).
    pub maps: usize,
    /// Whether any parameter has a [natural alignment](Param::natural_align).
    pub gains_by_alignment: bool,
    /// Whether each block has a part of a `Total` to merge, and so should take many rows.
    pub has_total: bool,
    /// The fewest threads that share a row in an [aligned](crate::Form::Aligned) launch. Ragged rows take fewer than a
    /// matrix's, since their accesses are narrow, and each thread works out their bounds.
    pub least_team: u32,
    /// The elements in its largest tile.
    tile: usize,
}

impl Plan {
    /// # Panics
    ///
    /// If the parameters ask for work of two kinds. In a constant, that stops the build.
    pub const fn of(mut params: &[Param]) -> Self {
        let (mut vector_width, mut largest) = (1, 1);
        let (mut read, mut written, mut tile) = (0, 0, 0);
        let [mut elements, mut merges, mut scans, mut has_total] = [false; 4];
        let [mut rows, mut columns, mut tiles] = [false; 3];
        let [mut given_rows, mut given_columns, mut gains_by_alignment] = [false; 3];
        let (mut frames, mut is_once, mut strided) = (0, false, 0);
        let (mut maps, mut has_shared) = (0, false);
        let end = param_bytes(params);
        while let [param @ Param { sharing, size, .. }, rest @ ..] = params {
            let is_frames = matches!(param.space, Space::Mailbox);
            frames += is_frames as usize;
            is_once |= param.writes() && !matches!(param.access, Access::Atomic);
            if param.is_elementwise() || param.is_columnwise() || is_frames {
                vector_width = most(vector_width, vector_width_of(*size));
                largest = most(largest, *size);
            }
            if param.is_swept() {
                read += *size;
            }
            if param.writes() && (param.is_elementwise() || matches!(sharing, Sharing::Rows)) {
                written += *size;
            }
            elements |= param.is_elementwise();
            has_total |= matches!(sharing, Sharing::Total);
            merges |= param.is_atomic() || has_total;
            scans |= matches!(sharing, Sharing::Scan);
            rows |= param.is_rowwise();
            columns |= param.is_columnwise();
            given_rows |= param.is_rowwise() && param.given_at.is_none();
            given_columns |= (param.is_columnwise() || matches!(sharing, Sharing::Ragged))
                && param.given_at.is_none();
            if let Sharing::Tiles([_, rows, cols]) = sharing {
                (tiles, tile) = (true, most(tile, rows.saturating_mul(*cols)));
            }
            gains_by_alignment |= param.natural_align().is_some();
            strided += param.has_strides as usize;
            maps += param.has_map() as usize;
            has_shared |= matches!(param.space, Space::Shared);
            params = rest;
        }
        assert!(
            elements as u8 + (rows || columns) as u8 + tiles as u8 <= 1,
            "a kernel shares out elements, rows or tiles, and only one of those. Beside rows, take `InPerColumn`, `InPerRow`, `OutPerRow` or `InOutPerRow`. Take any other input as `&[T]` or `Matrix<T>`"
        );
        assert!(
            !(rows || columns) || (given_rows && given_columns),
            "a kernel with an element for each row or column needs an `InRows`, `OutRows`, `InOutRows` or `InRagged` that is not an `Option`"
        );
        assert!(
            frames == 0 || (frames == 1 && !(is_once || rows)),
            "a resident kernel has one `Frames`, and beside it only values, `&[T]`, `In`, `Matrix`, `Global` and `Shared`"
        );
        assert!(
            maps == 0 || !(elements || rows || tiles || has_total || has_shared || frames > 0),
            "beside an `Operand` or an `OutProduct`, a kernel takes only values, `&[T]`, `Matrix`, `Tensor`, `Global` and `Tally`"
        );
        assert!(
            maps <= products::MAX_MAPS,
            "a kernel has at most 8 of `Operand` and `OutProduct` together"
        );

        // Thirty-two registers' worth.
        let held = most(
            vector_width,
            4 * MAX_HELD / most(largest, 4).next_power_of_two(),
        );
        let (work, items_per_thread) = match () {
            () if maps > 0 => (Work::Products, vector_width),
            () if frames == 1 => (Work::Frames, vector_width),
            () if scans => (Work::Scan, held),
            () if elements && merges => (Work::GridStride, 4 * vector_width),
            () if elements => (Work::Elements, vector_width),
            () if rows => (Work::Rows, held),
            () if tiles => (Work::Tiles, vector_width),
            () => (Work::Unknown, vector_width),
        };
        let mut plan = Self {
            strides: strided,
            maps,
            work,
            vector_width,
            items_per_thread,
            read,
            written,
            gains_by_alignment,
            has_total,
            least_team: if columns { LINE_TEAM } else { MIN_TEAM },
            tile,
        };
        // The runtime may add two words of its own, and tensor maps with their padding.
        let added = 16 + (maps + (maps > 0) as usize) * products::MAPS_BYTES;
        let has_room = plan.end_of_strides(end) + added <= MAX_PARAM_BYTES;
        if !has_room || matches!(work, Work::Scan | Work::Frames) {
            plan.strides = 0;
        }
        plan
    }

    /// The only block that an [aligned](crate::Form::Aligned) launch may have, if there is just one.
    #[inline(always)]
    pub const fn aligned_block(self, bounds: Bounds) -> Option<[u32; 3]> {
        match (bounds.block, self.work) {
            (None, Work::Tiles) if self.tile <= MAX_UNROLLED_TILE => Some(TILE_BLOCK),
            (block, _) => block,
        }
    }

    /// Whether it shares out elements, and a thread may take any number at a time.
    pub const fn is_elementwise(self) -> bool {
        matches!(self.work, Work::Elements | Work::GridStride)
    }

    /// The elements that a thread takes at a time in every form, if the kernel's author or its cost sets that.
    #[inline(always)]
    pub const fn fixed_items(self, bounds: Bounds, is_heavy: bool) -> Option<usize> {
        match bounds.items_per_thread {
            Some(items) => Some(items as usize),
            None if self.is_elementwise() && is_heavy => Some(1),
            None => None,
        }
    }

    /// The same with this many items for a thread. Fewer than a vector go one at a time.
    #[inline(always)]
    #[must_use]
    pub const fn with_items(mut self, items: usize) -> Self {
        if items < self.vector_width {
            self.vector_width = 1;
        }
        self.items_per_thread = items;
        self
    }

    /// Whether [`Slots`] follow the strides.
    pub const fn has_slots(self) -> bool {
        self.strides > 0 && self.is_elementwise()
    }

    /// Where the strides and slots end, after parameters that end at `end`.
    pub const fn end_of_strides(self, end: usize) -> usize {
        match self.strides {
            0 => end,
            strides => {
                Strides::offset(end, strides) + self.has_slots() as usize * size_of::<Slots>()
            }
        }
    }

    /// Whether the work can be done in blocks of this shape.
    pub const fn allows(self, [x, y, z]: [u32; 3]) -> bool {
        let is_warps = x.is_multiple_of(WARP as u32) && z == 1;
        match self.work {
            Work::Scan => is_warps && y == 1,
            Work::Rows => is_warps && (y == 1 || x == WARP as u32),
            _ => true,
        }
    }
}

/// The fewest elements of `size` bytes that fill whole wide accesses: a power of two up to 16.
/// Larger elements go one at a time, to spare registers.
pub const fn vector_width_of(size: usize) -> usize {
    if size == 0 || size >= WIDE_ACCESS {
        1
    } else {
        WIDE_ACCESS >> size.trailing_zeros()
    }
}

/// `Ord::max`, for constants.
pub const fn most(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

/// The bytes of workspace that a parameter needs, in a grid of this many blocks.
pub const fn workspace_bytes(param: &Param, blocks: usize) -> usize {
    match param.sharing {
        // A counter, then each block's result.
        Sharing::Total => blocks
            .saturating_mul(param.size)
            .saturating_add(most(param.align, WIDE_ACCESS)),
        // A tree of totals, in which every 4 bytes lie beside a flag.
        Sharing::Scan => blocks.saturating_mul(2 * 8 * param.size.div_ceil(4)),
        _ => 0,
    }
}

/// What a kernel promises the compiler about its blocks: CUDA's launch bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bounds {
    /// The only block that it may be launched with.
    pub block: Option<[u32; 3]>,
    /// The most threads in a block.
    pub max_block: Option<u32>,
    /// The fewest blocks that a multiprocessor should have registers for.
    pub min_blocks: Option<u32>,
    /// The elements that a thread takes at a time.
    pub items_per_thread: Option<u32>,
}

impl Bounds {
    /// # Panics
    ///
    /// If no launch could keep the bounds. In a constant, that stops the build.
    pub const fn new(
        plan: Plan,
        mut block: Option<[u32; 3]>,
        mut max_block: Option<u32>,
        mut min_blocks: Option<u32>,
        items_per_thread: Option<u32>,
    ) -> Self {
        if let Some(items) = items_per_thread {
            assert!(
                plan.is_elementwise(),
                "`items_per_thread` is for a kernel that shares out elements, and is no scan and not resident"
            );
            assert!(
                items.is_power_of_two() && items <= MAX_ITEMS,
                "`items_per_thread` is a power of two, up to 64"
            );
        }
        if matches!(plan.work, Work::Products) {
            assert!(
                block.is_none() && max_block.is_none() && min_blocks.is_none(),
                "a kernel on the tensor cores has its pipeline's block: remove `block`, `max_block` and `min_blocks`"
            );
            (block, min_blocks) = (Some([products::BLOCK, 1, 1]), Some(1));
        }
        if let Some([x, y, z]) = block {
            let threads = x.saturating_mul(y).saturating_mul(z);
            assert!(
                matches!(threads, 1..=MAX_BLOCK) && z <= 64,
                "a block has from 1 to 1,024 threads, and at most 64 along z"
            );
            assert!(
                plan.allows([x, y, z]),
                "a scan needs a 1-D block of whole warps. So do rows, or else a block of (32, n)"
            );
            assert!(max_block.is_none(), "give `block` or `max_block`, not both");
        } else if let Some(threads) = max_block {
            assert!(
                matches!(threads, 1..=MAX_BLOCK) && threads.is_multiple_of(WARP as u32),
                "`max_block` is a multiple of 32, up to 1,024"
            );
        } else if matches!(plan.work, Work::Rows | Work::Scan | Work::Frames) {
            // Rows and scans hold many values, and are quickest with just the registers of the largest block.
            // With room for any block, a team or a resident kernel also has the same one on every device.
            max_block = Some(MAX_BLOCK);
            if min_blocks.is_none() {
                min_blocks = Some(1);
            }
        }
        if let Some(blocks) = min_blocks {
            assert!(
                blocks > 0 && (block.is_some() || max_block.is_some()),
                "`min_blocks` is at least 1, and needs `block` or `max_block`"
            );
        }
        Self {
            block,
            max_block,
            min_blocks,
            items_per_thread,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_is_the_fewest_elements_that_fill_wide_accesses() {
        for size in 1..=WIDE_ACCESS {
            let fewest = (1..).find(|n| (n * size).is_multiple_of(WIDE_ACCESS));
            assert_eq!(
                Some(vector_width_of(size)),
                fewest,
                "elements of {size} bytes"
            );
        }
        assert_eq!(vector_width_of(20), 1);
    }

    #[test]
    fn only_what_is_shared_out_sets_the_vector_width() {
        let params = [
            Param::of::<f64>(1, Access::Read, Sharing::Elements),
            Param::of::<u16>(1, Access::Write, Sharing::Elements),
            Param::of::<u8>(1, Access::Read, Sharing::None),
            Param::value::<u8>(),
        ];
        assert_eq!(Plan::of(&params).vector_width, 8);
    }

    #[test]
    fn a_thread_holds_whole_vectors_that_fit_its_registers() {
        let items_per_thread = |params: &[Param]| Plan::of(params).items_per_thread;
        let bytes = Param::of::<u8>(2, Access::Read, Sharing::Rows);
        let large = Param::of::<[u8; 300]>(2, Access::Write, Sharing::Rows);
        assert_eq!(items_per_thread(&[bytes]), MAX_HELD);
        assert_eq!(
            items_per_thread(&[Param::of::<f64>(1, Access::Write, Sharing::Scan)]),
            16
        );
        assert_eq!(items_per_thread(&[large]), 1);
        assert_eq!(items_per_thread(&[bytes, large]), 16);
    }
}

//! How a kernel's work is shared out. The entry point and the runtime each derive it from the
//! parameters.

use crate::{Param, ParamKind};

/// The bytes in the widest load or store of one thread.
pub const WIDE_ACCESS: usize = 16;

/// The threads in a warp.
pub const WARP: usize = 32;

/// The most threads in a block.
pub const MAX_BLOCK: u32 = 1024;

/// The most static shared memory that a kernel may have, in bytes.
pub const MAX_STATIC_SHARED: usize = 48 << 10;

/// The most elements that a thread holds in registers, of a row or of a scan.
pub const MAX_HELD: usize = 32;

/// The most rows or columns in a tile.
pub const MAX_TILE: usize = 1 << 16;

/// The fewest threads that share a row, in a [flat](crate::Form::Flat) launch. Any other takes whole warps.
pub const MIN_TEAM: u32 = 8;

/// What a kernel's grid follows from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Nothing: the caller sets it.
    Unknown,
    /// Elements, a few for each thread.
    Elements,
    /// Elements, many for each thread, since each block has a result to merge with the others'.
    Strided,
    /// Elements, of which each block takes one run, in order.
    Scan,
    /// Rows, each for a *team*: the threads of a block that differ only along x.
    Rows,
    /// Tiles, each for a block.
    Tiles,
    /// The elements of each frame's output, among the threads of one block.
    Frames,
}

/// How a kernel's work is shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// What the grid follows from.
    pub work: Work,
    /// The adjacent elements that make a *packet*. It is one power of two for the whole kernel, so
    /// that an index has one owner in every buffer.
    pub lanes: usize,
    /// The elements that a thread takes at a time: a power of two, and whole packets.
    pub slots: usize,
    /// The bytes that it reads for each index, from the buffers or matrices that are shared out.
    pub read: usize,
    /// The bytes that it writes to them.
    pub written: usize,
}

impl Plan {
    /// # Panics
    ///
    /// If the parameters ask for work of two kinds. In a constant, that stops the build.
    pub const fn of(mut params: &[Param]) -> Self {
        let (mut lanes, mut largest) = (1, 1);
        let (mut read, mut written) = (0, 0);
        let [mut elements, mut merges, mut scans] = [false; 3];
        let [mut rows, mut columns, mut tiles] = [false; 3];
        let (mut frames, mut is_once) = (0, false);
        while let [Param { kind, size, .. }, rest @ ..] = params {
            let is_frames = matches!(kind, ParamKind::Frames);
            frames += is_frames as usize;
            is_once |= kind.writes() && !matches!(kind, ParamKind::Global);
            if kind.is_elementwise() || kind.is_columnwise() || is_frames {
                lanes = most(lanes, lanes_of(*size));
                largest = most(largest, *size);
            }
            if kind.is_swept() {
                read += *size;
            }
            if kind.writes()
                && (kind.is_elementwise() || (kind.is_rowwise() && kind.is_columnwise()))
            {
                written += *size;
            }
            elements |= kind.is_elementwise();
            merges |= matches!(
                kind,
                ParamKind::Total | ParamKind::Global | ParamKind::Tally
            );
            scans |= matches!(kind, ParamKind::Scan);
            rows |= kind.is_rowwise();
            columns |= kind.is_columnwise();
            tiles |= matches!(kind, ParamKind::OutTiles);
            params = rest;
        }
        assert!(
            elements as u8 + (rows || columns) as u8 + tiles as u8 <= 1,
            "a kernel shares out elements, rows or tiles, and only one of those. Beside rows, take `InPerColumn`, `InPerRow`, `OutPerRow` or `InOutPerRow`. Take any other input as `&[T]` or `Matrix<T>`"
        );
        assert!(
            rows == columns,
            "a kernel with an element for each row or column needs an `InRows`, `OutRows` or `InOutRows`"
        );
        assert!(
            frames == 0 || (frames == 1 && !(is_once || rows)),
            "a resident kernel has one `Frames`, and beside it only values, `&[T]`, `In`, `Matrix`, `Global` and `Shared`"
        );

        // Thirty-two registers' worth.
        let held = most(lanes, 4 * MAX_HELD / most(largest, 4).next_power_of_two());
        let (work, slots) = match () {
            () if frames == 1 => (Work::Frames, lanes),
            () if scans => (Work::Scan, held),
            () if elements && merges => (Work::Strided, 4 * lanes),
            () if elements => (Work::Elements, lanes),
            () if rows => (Work::Rows, held),
            () if tiles => (Work::Tiles, lanes),
            () => (Work::Unknown, lanes),
        };
        Self {
            work,
            lanes,
            slots,
            read,
            written,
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
pub const fn lanes_of(size: usize) -> usize {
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
    match param.kind {
        // A counter, then each block's result.
        ParamKind::Total => blocks
            .saturating_mul(param.size)
            .saturating_add(most(param.align, WIDE_ACCESS)),
        // A tree of totals, in which every 4 bytes lie beside a flag.
        ParamKind::Scan => blocks.saturating_mul(2 * 8 * param.size.div_ceil(4)),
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
}

impl Bounds {
    /// # Panics
    ///
    /// If no launch could keep the bounds. In a constant, that stops the build.
    pub const fn new(
        plan: Plan,
        block: Option<[u32; 3]>,
        mut max_block: Option<u32>,
        mut min_blocks: Option<u32>,
    ) -> Self {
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
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_are_the_fewest_that_fill_wide_accesses() {
        for size in 1..=WIDE_ACCESS {
            let fewest = (1..).find(|n| (n * size).is_multiple_of(WIDE_ACCESS));
            assert_eq!(Some(lanes_of(size)), fewest, "elements of {size} bytes");
        }
        assert_eq!(lanes_of(20), 1);
    }

    #[test]
    fn only_what_is_shared_out_sets_the_lanes() {
        let params = [
            Param::of::<f64>("a", ParamKind::In),
            Param::of::<u16>("b", ParamKind::Out),
            Param::of::<u8>("table", ParamKind::Slice),
            Param::of::<u8>("flag", ParamKind::Value),
        ];
        assert_eq!(Plan::of(&params).lanes, 8);
    }

    #[test]
    fn a_thread_holds_whole_packets_that_fit_its_registers() {
        let slots = |params: &[Param]| Plan::of(params).slots;
        let bytes = Param::of::<u8>("bytes", ParamKind::InRows);
        let large = Param::of::<[u8; 300]>("large", ParamKind::OutRows);
        assert_eq!(slots(&[bytes]), MAX_HELD);
        assert_eq!(slots(&[Param::of::<f64>("x", ParamKind::Scan)]), 16);
        assert_eq!(slots(&[large]), 1);
        assert_eq!(slots(&[bytes, large]), 16);
    }
}

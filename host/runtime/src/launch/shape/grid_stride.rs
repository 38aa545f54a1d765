//! How many blocks share elements when each has a result to merge with the others'.

use warpsmith_abi::Param;

/// About as many threads as a large GPU holds at once, in few enough blocks that merging them is quick.
const WAVE: u64 = 1 << 18;
/// With fewer chunks for each thread, the merge costs more than further waves gain.
const CHUNKS: u64 = 8;
/// With fewer waves, the last one leaves the GPU part empty for too much of the time.
const FEWEST_WAVES: u64 = 4;
/// With more, blocks queue at the counter that tells which of them is last.
pub const MOST_BLOCKS: u64 = 8192;

/// The blocks of `size` threads for this many chunks.
///
/// One wave fixes each multiprocessor's share at the start, and all wait for the slowest. Over several,
/// the quicker take more blocks. That pays where a block merges only totals: a histogram's block adds
/// to every bin. Beside one [heavy](warpsmith_abi::facts::Facts::is_heavy) chunk, merging a total costs little.
pub fn blocks(params: &[Param], chunks: u64, size: u64, is_heavy: bool) -> u64 {
    let one_wave = chunks.min(WAVE).div_ceil(size);
    let is_short = !is_heavy && chunks / CHUNKS < FEWEST_WAVES * WAVE;
    if is_short || params.iter().any(Param::is_atomic) {
        one_wave
    } else {
        let several = match is_heavy {
            true => chunks.min(FEWEST_WAVES * WAVE),
            false => chunks / CHUNKS,
        };
        several.div_ceil(size).min(MOST_BLOCKS).max(one_wave)
    }
}

#[cfg(test)]
mod tests {
    use warpsmith_abi::{Access, Sharing};

    use super::*;

    #[test]
    fn only_long_totals_take_several_waves() {
        let input = Param::of::<f32>(1, Access::Read, Sharing::Elements);
        let total = Param::of::<f32>(1, Access::Write, Sharing::Total);
        for (chunks, size, expected) in [
            (96, 256, 1),
            (1 << 20, 256, 1024),
            ((1 << 23) - 32, 256, 1024),
            (1 << 23, 256, 4096),
            (3 << 22, 256, 6144),
            (1 << 24, 256, 8192),
            (1 << 40, 256, 8192),
            (1 << 24, 1024, 2048),
            (1 << 24, 64, 8192),
            (1 << 24, 16, 16_384),
        ] {
            let found = blocks(&[input, total], chunks, size, false);
            assert_eq!(found, expected, "{chunks} chunks in blocks of {size}");
        }
        for atomic in [Access::Atomic, Access::Accumulate] {
            let params = [input, total, Param::of::<f32>(1, atomic, Sharing::None)];
            assert_eq!(blocks(&params, 1 << 24, 256, false), 1024);
        }
        let heavy = |chunks| blocks(&[input, total], chunks, 256, true);
        assert_eq!([96, 1 << 20, 1 << 24].map(heavy), [1, 4096, 4096]);
    }
}

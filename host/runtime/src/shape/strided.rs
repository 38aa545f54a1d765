//! How many blocks share elements when each has a result to merge with the others'.

use warpsmith_abi::{Param, ParamKind};

/// About as many threads as a large GPU holds at once, in few enough blocks that merging them is quick.
const WAVE: u64 = 1 << 18;
/// With fewer turns for each thread, the merge costs more than further waves gain.
const TURNS: u64 = 8;
/// With fewer waves, the last one leaves the GPU part empty for too much of the time.
const FEWEST_WAVES: u64 = 4;
/// With more, blocks queue at the counter that tells which of them is last.
const MOST_BLOCKS: u64 = 8192;

/// The blocks of `size` threads for this many turns.
///
/// One wave fixes each multiprocessor's share at the start, and all wait for the slowest. Over several,
/// the quicker take more blocks. That pays where a block merges only totals: a histogram's block adds
/// to every bin.
pub fn blocks(params: &[Param], turns: u64, size: u64) -> u64 {
    let is_atomic = |param: &Param| matches!(param.kind, ParamKind::Global | ParamKind::Tally);
    let one_wave = turns.min(WAVE).div_ceil(size);
    if turns / TURNS < FEWEST_WAVES * WAVE || params.iter().any(is_atomic) {
        one_wave
    } else {
        let several = (turns / TURNS).div_ceil(size);
        several.min(MOST_BLOCKS).max(one_wave)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_totals_take_several_waves() {
        let of = |kinds: &[ParamKind], turns, size| {
            let params = kinds.iter().map(|&kind| Param::of::<f32>("", kind));
            blocks(&Vec::from_iter(params), turns, size)
        };
        for (turns, size, expected) in [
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
            let found = of(&[ParamKind::In, ParamKind::Total], turns, size);
            assert_eq!(found, expected, "{turns} turns in blocks of {size}");
        }
        for atomic in [ParamKind::Global, ParamKind::Tally] {
            let kinds = [ParamKind::In, ParamKind::Total, atomic];
            assert_eq!(of(&kinds, 1 << 24, 256), 1024);
        }
    }
}

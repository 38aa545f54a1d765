//! How many threads share elements when each block has a result to merge with the others'.

use warpsmith_abi::{Param, ParamKind};

/// About as many as a large GPU holds at once, and few enough blocks that merging them is quick.
const WAVE: u64 = 1 << 18;
/// With fewer turns for each thread, the merge costs more than further waves gain.
const TURNS: u64 = 8;
/// With fewer waves, the last one leaves the GPU part empty for too much of the time.
const FEWEST_WAVES: u64 = 4;
/// With more, blocks queue at the counter that tells which of them is last.
const MOST_WAVES: u64 = 8;

/// The threads for this many turns.
///
/// One wave fixes each multiprocessor's share at the start, and all wait for the slowest. Over several,
/// the quicker take more blocks. That pays where a block merges only totals: a histogram's block adds
/// to every bin.
pub fn threads(params: &[Param], turns: u64) -> u64 {
    let is_atomic = |param: &Param| matches!(param.kind, ParamKind::Global | ParamKind::Tally);
    if turns / TURNS < FEWEST_WAVES * WAVE || params.iter().any(is_atomic) {
        turns.min(WAVE)
    } else {
        (turns / TURNS).min(MOST_WAVES * WAVE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A sum's bits follow from these, and users are promised the same bits.
    #[test]
    fn only_long_totals_take_several_waves() {
        let of = |kinds: &[ParamKind], turns| {
            let params = kinds.iter().map(|&kind| Param::of::<f32>("", kind));
            threads(&Vec::from_iter(params), turns)
        };
        for (turns, expected) in [
            (96, 96),
            (1 << 20, 1 << 18),
            ((1 << 23) - 32, 1 << 18),
            (1 << 23, 1 << 20),
            (3 << 22, 3 << 19),
            (1 << 24, 1 << 21),
            (1 << 40, 1 << 21),
        ] {
            assert_eq!(of(&[ParamKind::In, ParamKind::Total], turns), expected);
        }
        for atomic in [ParamKind::Global, ParamKind::Tally] {
            let kinds = [ParamKind::In, ParamKind::Total, atomic];
            assert_eq!(of(&kinds, 1 << 24), 1 << 18);
        }
    }
}

//! cuda/memory.cu.

use anyhow::Result;
use warpsmith::Device;

use super::{BLOCK, check, group, sum, words};
use crate::cases;

cases! {
    atomics_work_in_global_and_shared_memory,
    hints_change_no_value,
    a_pipeline_copies_and_fills_with_zeros,
}

fn atomics_work_in_global_and_shared_memory(device: &Device) -> Result<()> {
    check(device, ["memory", "atomics"], |input, thread| {
        let block = group(input, thread, BLOCK);
        let small = |modulus| block.iter().map(|x| x % modulus).sum();
        let (least, most) = (
            block.iter().min().unwrap(),
            block.iter().max_by_key(|&&x| x as i32).unwrap(),
        );
        [
            &words(sum(block))[..],
            &words(u64::from(*least) << 8),
            &words(sum(block)),
            &[small(100), small(8), BLOCK as u32 % 10, *most],
            &[block.iter().fold(0, |all, x| all ^ x), sum(block) as u32],
        ]
        .concat()
        .repeat(2)
    })
}

fn hints_change_no_value(device: &Device) -> Result<()> {
    check(device, ["memory", "hints"], |input, thread| {
        [3, 0, 1, 2, 3]
            .map(|index| input[4 * thread + index])
            .into()
    })
}

fn a_pipeline_copies_and_fills_with_zeros(device: &Device) -> Result<()> {
    check(device, ["memory", "pipeline"], |input, thread| {
        vec![input[4 * (thread ^ (BLOCK - 1)) + 2], input[2 * thread], 0]
    })
}

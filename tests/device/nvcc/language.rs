//! cuda/language.cu.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_tests::assert_mentions;

use super::{BLOCK, builds, check, input, judge_rows, launch, starts_with};
use crate::{Needs, cases};

cases! {
    each_kind_of_storage_holds_its_values,
    structs_pass_by_value,
    virtual_and_recursive_calls_return,
    printf_counts_its_arguments,
    a_failed_assert_gives_its_condition: Needs::Emulator,
}

fn each_kind_of_storage_holds_its_values(device: &Device) -> Result<()> {
    check(device, ["language", "storage"], |input, thread| {
        let x = input[thread];
        vec![
            [2, 3, -5_i32, 7, 11][x as usize % 5] as u32,
            b"vd"[x as usize % 2].into(),
            (x % 7 + 9 - x % 9) % 9,
            input[thread ^ (BLOCK - 1)],
            0b101,
        ]
    })
}

fn structs_pass_by_value(device: &Device) -> Result<()> {
    let copied = [0xfd, 2.5_f64.to_bits(), 0x0004_0003_0200_0001];
    let (input, fixed) = (input(), [0, 0, 0x0013_0012_0011_0010]);
    judge_rows(
        device,
        ["language", "structs"],
        &[copied, fixed],
        |_, thread, row| {
            let x = input[thread];
            starts_with(
                row,
                &[
                    if x % 4 == 1 { 0x200 - 3 } else { 0x200 },
                    x % 100 * 5 / 2,
                    0x10 + x % 4,
                ],
            )
        },
    )
}

fn virtual_and_recursive_calls_return(device: &Device) -> Result<()> {
    check(device, ["language", "calls"], |input, thread| {
        let x = input[thread];
        vec![
            (x % 100).pow(2) >> (x & 1),
            [0, 1, 1, 2, 3, 5, 8][x as usize % 7],
        ]
    })
}

fn printf_counts_its_arguments(device: &Device) -> Result<()> {
    check(device, ["language", "printing"], |_, thread| {
        vec![if thread == 70 { 3 } else { 0 }]
    })
}

fn a_failed_assert_gives_its_condition(device: &Device) -> Result<()> {
    for (_, ptx) in builds(device, "language")? {
        let emulator = Device::emulator()?;
        let error = launch(&emulator, &emulator.load(&ptx)?, "asserting", &[]).unwrap_err();
        assert_mentions(
            error,
            &[
                "assertion failed: `thread() != 70` at language.cu:",
                "asserting(",
                "[6, 0, 0]",
            ],
        );
    }
    Ok(())
}

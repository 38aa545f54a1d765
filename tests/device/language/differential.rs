//! The same functions give the same bits on the host and in a kernel.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use warpsmith::{Device, LaunchConfig};
use warpsmith_fixtures_language::{self as language, Input, Log, WORDS, Words};
use warpsmith_testing::Case;

use super::inputs;
use crate::cases;

cases! {
    integers, floats, text, memory, control, calls, statics, crates,
    stable_sorts, unstable_sorts, selections, hostile_sorts, searches, strings, rearranging, collections,
}

macro_rules! subjects {
    ($($function:ident, $kernel:ident, $inputs:expr;)*) => {$(
        fn $function(device: &Device) -> Result<()> {
            let (stream, inputs) = (device.stream()?, $inputs);
            let (on_device, mut logs) = (stream.upload(&inputs)?, Case::new(&stream, &[]).output(inputs.len())?);
            let config = LaunchConfig::new(inputs.len().div_ceil(64) as u32, 64);
            // SAFETY: there is a log for each input, and the launch is 1-D.
            stream.launch(unsafe { language::$kernel(config, &on_device, &mut logs) })?;
            compare(language::$function, &inputs, &logs.read()?)
        }
    )*};
}

subjects! {
    integers, integers_kernel, inputs::integers();
    floats, floats_kernel, inputs::floats();
    text, text_kernel, [inputs::random(64), inputs::floats().into_iter().step_by(9).collect()].concat();
    memory, memory_kernel, inputs::random(64);
    control, control_kernel, inputs::random(256);
    calls, calls_kernel, inputs::random(64);
    statics, statics_kernel, inputs::random(128);
    crates, crates_kernel, inputs::floats();
    // Up to 20 elements are sorted by insertion. Small sorts change at 8, 9, 13, 16, 18 and 32, and the choice of a
    // pivot at 64. A stable sort merges eagerly up to 64, takes the heap above 4 KiB, and seeks longer runs above 4,096.
    stable_sorts, stable_sorts_kernel, inputs::sequences(&[0, 1, 2, 20, 21, 32, 33, 64, 65, 300], &[4200]);
    unstable_sorts, unstable_sorts_kernel, inputs::sequences(&[0, 1, 2, 20, 21, 26, 32, 33, 64, 150], &[600]);
    selections, selections_kernel, inputs::sequences(&[1, 2, 16, 17, 65], &[600]);
    hostile_sorts, hostile_sorts_kernel, vec![[1400, 0, 0], [1400, 1, 0]];
    searches, searches_kernel, inputs::sequences(&[0, 1, 2, 7, 15, 16, 17, 33, 70], &[300]);
    // Characters are counted by words from 32 bytes, and in chunks of 1,536.
    strings, strings_kernel, inputs::sequences(&[0, 1, 7, 16, 17, 33, 70], &[1700]);
    rearranging, rearranging_kernel, inputs::sequences(&[0, 1, 2, 22, 40], &[900]);
    collections, collections_kernel, inputs::sequences(&[0, 1, 11, 12, 40], &[300]);
}

/// Reports each expression that differs, with the first input on which it does.
fn compare(function: fn(Input, &mut Log), inputs: &[Input], logs: &[Words]) -> Result<()> {
    let mut differences = BTreeMap::new();
    for (&input, found) in inputs.iter().zip(logs) {
        let (mut expected, mut names) = ([0; WORDS], Vec::new());
        let mut listener = |text, ty| names.push((text, ty));
        let mut log = Log::new(&mut expected);
        log.listener = Some(&mut listener);
        function(input, &mut log);
        ensure!((1..=WORDS).contains(&names.len()), "the log does not fit");
        for (index, (text, ty)) in names.into_iter().enumerate() {
            let (found, expected) = (found[index], expected[index]);
            if found != expected {
                differences.entry(index).or_insert_with(|| {
                    format!("`{text}`: {ty} is {found:#x}, not {expected:#x}, for {input:x?}")
                });
            }
        }
    }
    let report: Vec<_> = differences.into_values().collect();
    ensure!(report.is_empty(), "{}", report.join("\n"));
    Ok(())
}

//! The same functions give the same bits on the host and in a kernel.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use warpsmith::{Device, LaunchConfig};
use warpsmith_fixtures_language::{self as language, Input, Log, WORDS, Words};
use warpsmith_testing::Case;

use super::inputs;
use crate::cases;

cases! { integers, floats, text, memory, control, calls, statics, crates }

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

//! Small kernels whose bytes must be a GPU's. docs/asynchronous.md has the commands.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use warpsmith::{Arg, Device, LaunchConfig};

use super::{copies, needs_hopper, products};
use crate::{Needs, cases};

cases! {
    the_emulator_agrees_with_the_recorded_gpu: Needs::Emulator,
    the_emulator_agrees_with_this_gpu: Needs::Gpu(0),
}

/// The bytes of shared memory that each kernel has.
pub const SHARED: usize = 32 << 10;

/// A kernel, and what to run it on.
pub struct Form {
    pub name: String,
    /// It may use `%in`, `%out`, the thread's index `%t`, and `%s`, which is the address of shared memory.
    pub body: String,
    pub launch: LaunchConfig,
    /// Each with a name.
    pub inputs: Vec<(String, Vec<u8>)>,
    /// What the output holds at the start.
    pub output: Vec<u8>,
}

impl Form {
    fn ptx(&self) -> String {
        format!(
            ".version 8.4\n.target sm_90a\n.address_size 64
            .extern .shared .align 1024 .b8 shared[];
            .visible .entry k(.param .u64 input, .param .u64 output) {{
                .reg .pred %p<4>; .reg .b16 %h; .reg .b32 %r<256>, %t, %s, %x, %y; .reg .b64 %d<32>, %in, %out, %at;
                ld.param.u64 %in, [input]; ld.param.u64 %out, [output];
                mov.u32 %t, %tid.x; mov.u32 %s, shared;
                {}
                ret;
            }}",
            self.body
        )
    }
}

fn forms() -> impl Iterator<Item = Form> {
    products::forms().into_iter().chain(copies::forms())
}

pub fn all_ptx() -> String {
    forms().map(|form| form.ptx()).collect()
}

/// Each input's name and output, in order.
fn run(device: &Device) -> Result<Vec<(String, Vec<u8>)>> {
    let (stream, mut results) = (device.stream()?, Vec::new());
    for form in forms() {
        let function = (device.load(&form.ptx()).context(form.name.clone())?).function("k")?;
        for (name, input) in &form.inputs {
            let name = format!("{}: {name}", form.name);
            let (input, mut output) = (stream.upload(input)?, stream.upload(&form.output)?);
            let args = [Arg::pointer(&input), Arg::pointer_mut(&mut output)];
            // SAFETY: the emulator checks each of these launches.
            unsafe {
                stream.launch_raw(&function, form.launch.shared_bytes(SHARED as u32), &args)?
            };
            drop(args);
            results.push((name.clone(), stream.download(&output).context(name)?));
        }
    }
    Ok(results)
}

fn digest(bytes: &[u8]) -> String {
    format!("{:.12x}", Sha256::digest(bytes))
}

/// Fails with the name of each result that differs, and its first wrong word.
fn compare(results: &[(String, Vec<u8>)], mut gpu: &[u8]) -> Result<()> {
    let mut failures = Vec::new();
    for (name, found) in results {
        let wanted = gpu
            .split_off(..found.len())
            .context("the GPU's results are of other forms")?;
        let words = |bytes: &[u8]| {
            Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes))
        };
        let pairs = words(found).into_iter().zip(words(wanted)).enumerate();
        if let wrong @ [(at, (found, wanted)), ..] =
            &Vec::from_iter(pairs.filter(|(_, (a, b))| a != b))[..]
        {
            failures.push(format!(
                "`{name}`: {} words differ; word {at} is {found:#x}, not {wanted:#x}",
                wrong.len()
            ));
        }
    }
    ensure!(
        failures.is_empty(),
        "{}\n{} of {} differ",
        failures.join("\n"),
        failures.len(),
        results.len()
    );
    Ok(())
}

fn the_emulator_agrees_with_the_recorded_gpu(emulator: &Device) -> Result<()> {
    let results = run(emulator)?;
    if let Some(dump) = env::var_os("WARPSMITH_REPLAY") {
        return compare(&results, &fs::read(dump)?);
    }
    let lines = include_str!("answers.txt").lines();
    let answers = HashMap::<_, _>::from_iter(lines.filter_map(|line| line.split_once(" = ")));
    let is_wrong =
        |(name, bytes): &&(String, Vec<u8>)| answers.get(&**name) != Some(&&*digest(bytes));
    let wrong = Vec::from_iter(results.iter().filter(is_wrong).map(|(name, _)| name));
    ensure!(
        wrong.is_empty(),
        "these differ from the recording, or are not in it: {wrong:#?}"
    );
    assert_eq!(results.len(), answers.len());
    Ok(())
}

fn the_emulator_agrees_with_this_gpu(gpu: &Device) -> Result<()> {
    needs_hopper(gpu)?;
    let results = run(gpu)?;
    let dump = Vec::from_iter(results.iter().flat_map(|(_, bytes)| bytes).copied());
    if let Some(folder) = env::var_os("WARPSMITH_RECORD") {
        let lines = results
            .iter()
            .map(|(name, bytes)| format!("{name} = {}\n", digest(bytes)));
        let heading = format!("# The start of each output's SHA-256, recorded on {gpu}.\n");
        fs::create_dir_all(&folder)?;
        fs::write(
            Path::new(&folder).join("answers.txt"),
            heading + &String::from_iter(lines),
        )?;
        fs::write(Path::new(&folder).join("dump.bin"), &dump)?;
    }
    compare(&run(&Device::emulator()?)?, &dump)
}

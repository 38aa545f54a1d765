//! What `nvcc` makes of the kernels in cuda/, against references on the CPU. generate.sh compiles them.

mod collectives;
mod language;
mod memory;
mod numbers;

use std::fmt::Debug;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use warpsmith::{Arg, Device, LaunchConfig, Module};

pub fn cases() -> Vec<crate::Case> {
    [
        collectives::cases,
        language::cases,
        memory::cases,
        numbers::cases,
    ]
    .iter()
    .flat_map(|cases| cases())
    .collect()
}

// As in common.cuh.
const BLOCK: usize = 64;
const THREADS: usize = 2 * BLOCK;
const ROW: usize = 32;

macro_rules! kept {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("ptx/", $name, ".ptx")))),*] };
}

pub const KEPT: [(&str, &str); 8] = kept![
    "collectives.sm_75.O3",
    "collectives.sm_90.O3",
    "language.sm_75.G",
    "language.sm_90.O3",
    "memory.sm_75.O3",
    "memory.sm_90.lineinfo",
    "numbers.sm_75.fast",
    "numbers.sm_90.O3"
];

/// The name and text of each build of `source` that `device` can run.
fn builds(device: &Device, source: &str) -> Result<Vec<(String, String)>> {
    let mut builds = Vec::from(KEPT.map(|(name, ptx)| (name.to_owned(), ptx.to_owned())));
    if let Some(folder) = env::var_os("WARPSMITH_NVCC_PTX") {
        builds.clear();
        for entry in fs::read_dir(folder).context("cannot read WARPSMITH_NVCC_PTX")? {
            let entry = entry?;
            builds.push((
                entry.file_name().display().to_string(),
                fs::read_to_string(entry.path())?,
            ));
        }
    }
    let is_old = device
        .info()
        .compute_capability
        .is_some_and(|capability| capability < (9, 0));
    builds.retain(|(name, _)| name.starts_with(source) && !(is_old && name.contains("sm_90")));
    ensure!(!builds.is_empty(), "there is no build of {source}.cu");
    Ok(builds)
}

fn input() -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..4 * THREADS).map(|_| rng.u32(..)).collect()
}

/// Each thread's row. Any `structs` follow the two buffers.
fn launch(
    device: &Device,
    module: &Module,
    kernel: &str,
    structs: &[[u64; 3]],
) -> Result<Vec<[u32; ROW]>> {
    let stream = device.stream()?;
    let (input, mut out) = (
        stream.upload(&input())?,
        stream.zeros::<[u32; ROW]>(THREADS)?,
    );
    let mut args = vec![Arg::pointer(&input), Arg::pointer_mut(&mut out)];
    args.extend(structs.iter().copied().map(Arg::value));
    let config = LaunchConfig::new(2, BLOCK as u32).shared_bytes(4 * BLOCK as u32);
    // SAFETY: every kernel keeps to the shape and buffers that common.cuh gives, and has no race.
    unsafe { stream.launch_raw(&module.function(kernel)?, config, &args)? };
    drop(args);
    Ok(stream.download(&out)?)
}

/// Has `judge` look at each thread's row, for each build. It is given the build's name and the thread.
fn judge_rows(
    device: &Device,
    [source, kernel]: [&str; 2],
    structs: &[[u64; 3]],
    judge: impl Fn(&str, usize, &[u32]) -> Result<()>,
) -> Result<()> {
    for (name, ptx) in builds(device, source)? {
        let module = device
            .load(&ptx)
            .map_err(|error| anyhow!("{name}: {error}"))?;
        let rows =
            launch(device, &module, kernel, structs).map_err(|error| anyhow!("{name}: {error}"))?;
        for (thread, row) in rows.iter().enumerate() {
            judge(&name, thread, row)
                .map_err(|error| anyhow!("thread {thread} of {name}: {error}"))?;
        }
    }
    Ok(())
}

fn starts_with<T: PartialEq + Debug>(row: &[T], expected: &[T]) -> Result<()> {
    let found = &row[..expected.len()];
    ensure!(found == expected, "found {found:?}, not {expected:?}");
    Ok(())
}

/// Checks that each thread's row starts with what `reference` makes of the input and the thread.
fn check(
    device: &Device,
    kernel: [&str; 2],
    reference: impl Fn(&[u32], usize) -> Vec<u32>,
) -> Result<()> {
    let input = input();
    judge_rows(device, kernel, &[], |_, thread, row| {
        starts_with(row, &reference(&input, thread))
    })
}

/// The words of the threads in `thread`'s group of `size`.
fn group(input: &[u32], thread: usize, size: usize) -> &[u32] {
    &input[thread / size * size..][..size]
}

fn sum<'a>(words: impl IntoIterator<Item = &'a u32>) -> u64 {
    words.into_iter().copied().map(u64::from).sum()
}

fn words(wide: u64) -> [u32; 2] {
    [wide as u32, (wide >> 32) as u32]
}

//! The counts against Nsight Compute's, which `record.py` has written to `nsight.csv`.

use std::collections::BTreeMap;

use warpsmith::emulator::{Config, Profile};
use warpsmith::{Arg, Device, DeviceId, Dim3, LaunchConfig};
use warpsmith_fixtures_slow::patterns::*;
use warpsmith_fixtures_slow::{BLOCK, LEN};
use warpsmith_testing::prelude::*;
use warpsmith_testing::profile_with;

use crate::{GRID, launch, manual, noise, planted, stock};

const ANSWERS: &str = include_str!("nsight.csv");
const TOLERANCE: f64 = 0.02;

/// The counts that are not within the tolerance, as docs/profiling.md says, and how far off each may be.
const MISSES: [(&str, &[&str], f64); 6] = [
    // The GPU counts one request fewer for each block.
    ("interleaved_tree", &["shared requests"], 0.03),
    // The GPU counts 16 more loads, which take no wavefront.
    ("matrices", &["shared requests"], 0.12),
    // Their threads poll shared memory, as often as the timing has it.
    ("matmul", SHARED, POLLED),
    ("linear_gelu", SHARED, POLLED),
    ("linear_swiglu", SHARED, POLLED),
    ("attention", SHARED, POLLED),
];
const POLLED: f64 = 0.4;
const SHARED: &[&str] = &["shared requests", "load wavefronts", "store wavefronts"];

fn launch_all(case: &Case<'_>) -> Result<()> {
    for kernel in planted::ALL.iter().flat_map(|planted| planted.twins) {
        launch(case, kernel)?;
    }
    launch(case, |x, out| ragged_loop(x, out))?;
    launch(case, |x, out| interleaved_tree(x, out))?;

    let x = case.input(&noise(LEN))?;
    macro_rules! gathers {
        ($($kernel:ident: $patterns:expr;)*) => {$(
            for (alike, eighths) in $patterns {
                let (mut table, mut out) = (case.input(&[0; 1024])?, case.output(LEN)?);
                case.launch($kernel(&x, alike, eighths, &mut table, &mut out).grid(GRID))?;
            }
        )*};
    }
    gathers! {
        gather_1: [(0, 8)];
        gather_2: [(0, 5)];
        gather_4: [(0, 8), (3, 3)];
        gather_8: [(0, 8), (1, 8), (2, 5), (4, 2)];
        gather_16: [(0, 8), (1, 5), (2, 8), (4, 2), (31, 8)];
    }

    let module = case.stream().device().load(include_str!("matrices.ptx"))?;
    let (matrices, mut out) = (module.function("matrices")?, case.output::<u32>(LEN)?);
    for [stride, pitch] in [[16, 16], [48, 128], [32, 144_u32]] {
        let (from, to) = (Arg::pointer(&x), Arg::pointer_mut(&mut out));
        let args = [from, to, Arg::value(stride), Arg::value(pitch)];
        let config = LaunchConfig::new(GRID, BLOCK as u32);
        #[allow(unsafe_code)]
        // SAFETY: each thread reads 16 bytes within the first 48 KiB, and writes 16 of its own.
        unsafe { case.stream().launch_raw(&matrices, config, &args) }?;
    }

    for (_, kernel) in manual::STEPS {
        manual::transpose(case, kernel, (200, 150))?;
    }
    stock::launch_repeatable(case, (64, 1024))?;
    stock::launch_products(case)
}

/// Each count's name and value, and the columns whose sum it is.
#[rustfmt::skip]
fn counts(profile: &Profile) -> [(&'static str, u64, &'static [&'static str]); 6] {
    let total = profile.total;
    [
        ("global requests", total.global().requests, &["global_load_requests", "global_store_requests"]),
        ("load sectors", total.global_loads.transactions, &["global_load_sectors"]),
        ("store sectors", total.global_stores.transactions, &["global_store_sectors"]),
        ("shared requests", total.shared().requests, &["shared_loads", "shared_stores", "matrix_loads", "matrix_stores"]),
        ("load wavefronts", total.shared_loads.transactions, &["shared_load_wavefronts"]),
        ("store wavefronts", total.shared_stores.transactions, &["shared_store_wavefronts"]),
    ]
}

#[test]
fn the_counts_are_those_of_nsight_compute() -> Result<()> {
    let mut rows =
        (ANSWERS.lines().filter(|line| !line.starts_with('#'))).map(|line| line.split(','));
    let names = rows.next().unwrap();
    let answers = Vec::from_iter(rows.map(|row| BTreeMap::from_iter(names.clone().zip(row))));
    // The seed is fixed, since the counts of the kernels that poll depend on it.
    let profiles = profile_with(Config::default(), launch_all)?;
    assert_eq!(profiles.len(), answers.len(), "run record.py again");

    let (mut surprises, extents) = (String::new(), |Dim3 { x, y, z }| format!("{x}x{y}x{z}"));
    for (profile, answer) in profiles.iter().zip(answers) {
        let (entry, launch) = (&profile.entry, profile.launch);
        let ours = [entry.clone(), extents(launch.grid), extents(launch.block)];
        let theirs = ["entry", "grid", "block"].map(|name| answer[name]);
        assert_eq!(ours, theirs, "run record.py again");
        for (count, ours, columns) in counts(profile) {
            let theirs: u64 = (columns
                .iter()
                .map(|name| answer[name].parse::<u64>().unwrap()))
            .sum();
            let line = format!("{entry}: {ours} {count}, and {theirs} on the GPU\n");
            if ours != theirs {
                print!("{line}");
            }
            let miss =
                (MISSES.iter()).find(|(name, counts, _)| name == entry && counts.contains(&count));
            if ours.abs_diff(theirs) as f64 > miss.map_or(TOLERANCE, |miss| miss.2) * theirs as f64
            {
                surprises += &line;
            }
        }
    }
    assert!(surprises.is_empty(), "{surprises}");
    Ok(())
}

#[test]
#[ignore = "record.py runs it under Nsight Compute"]
fn launch_on_a_gpu() -> Result<()> {
    let stream = Device::open(DeviceId::Gpu(0))?.stream()?;
    launch_all(&Case::new(&stream, &[]))?;
    Ok(stream.synchronize()?)
}

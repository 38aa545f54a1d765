//! What `nvcc` makes of cuda/: whole pipelines against references, and the bugs that are planted in them.

use anyhow::{Result, bail, ensure};
use half::f16;
use warpsmith::emulator::{Config, Site};
use warpsmith::{Arg, Device, Error, Fault, LaunchConfig, Swizzle};

use super::needs_hopper;
use crate::{Needs, cases};

cases! {
    each_pipeline_gives_the_references_numbers,
    each_planted_bug_is_reported_at_both_its_lines: Needs::Emulator,
    without_checks_the_seed_decides_what_an_early_read_finds: Needs::Emulator,
}

const SOURCE: &str = include_str!("cuda/pipelines.cu");
const PIPELINES: &str = include_str!("ptx/pipelines.ptx");
const LIBRARY: &str = include_str!("ptx/library.ptx");

// As in pipelines.cu.
const M: usize = 64;
const N: usize = 8;
const K: usize = 96;
const STREAM: usize = 6 * 128;

/// By its number, from 1: the kernel, the mistake, and each start that its report may have.
const BUGS: [(&str, &str, &[&str]); 31] = [
    ("staged", "no wait for cp.async", &["missing wait"]),
    (
        "staged",
        "a wait that spares too many groups",
        &["missing wait"],
    ),
    (
        "staged",
        "no barrier after the wait",
        &["missing wait", "data race"],
    ),
    (
        "staged",
        "no barrier at the back edge",
        &["data race", "missing wait"],
    ),
    (
        "staged",
        "mma in half of a warp",
        &["not all of the threads"],
    ),
    (
        "staged",
        "a copy past the last step",
        &["a block exits while"],
    ),
    (
        "paired",
        "no fence after an mbarrier's initialisation",
        &["missing fence"],
    ),
    (
        "specialised",
        "too few bytes",
        &["wrong byte count: a phase of an mbarrier expects 2048 bytes, and its copies have 2304"],
    ),
    (
        "specialised",
        "too many bytes",
        &["wrong byte count: a phase of an mbarrier expects 2320 bytes, and its copies have 2304"],
    ),
    (
        "specialised",
        "no wait for a stage",
        &["missing wait", "still being read"],
    ),
    (
        "specialised",
        "a parity that never flips",
        &["wrong phase", "still being read"],
    ),
    (
        "specialised",
        "a wait at another stage's mbarrier",
        &["missing wait", "still being read"],
    ),
    (
        "specialised",
        "a stage released ahead of its product's wait",
        &["still being read"],
    ),
    (
        "specialised",
        "a producer that does not wait for a free stage",
        &["missing wait", "wrong byte count"],
    ),
    (
        "specialised",
        "an accumulator read ahead of its wait",
        &["a register is touched"],
    ),
    (
        "specialised",
        "no proxy fence ahead of a store",
        &["missing proxy fence"],
    ),
    (
        "specialised",
        "an exit with a store in flight",
        &["a block exits while"],
    ),
    (
        "specialised",
        "a tile rewritten while a store reads it",
        &["still being read"],
    ),
    (
        "specialised",
        "an mbarrier that expects too many arrivals",
        &["deadlock: phase 0 of an mbarrier never ends, as 1 of its 2"],
    ),
    (
        "specialised",
        "wgmma in three warps of four",
        &["not all of the threads"],
    ),
    (
        "from_registers",
        "no proxy fence after ordinary stores",
        &["missing proxy fence"],
    ),
    (
        "from_registers",
        "a proxy fence ahead of the wait for cp.async",
        &["missing proxy fence"],
    ),
    (
        "from_registers",
        "registers of A rewritten in flight",
        &["a register is touched"],
    ),
    (
        "streamed",
        "no proxy fence between ordinary reads and a refill",
        &["missing proxy fence"],
    ),
    (
        "streamed",
        "no proxy fence after stores to global memory",
        &["missing proxy fence"],
    ),
    (
        "streamed",
        "a wait for only a store's reads",
        &["missing wait"],
    ),
    (
        "streamed",
        "a source changed while it is copied",
        &["still being read"],
    ),
    (
        "paired",
        "a multicast that does not wait for the other block",
        &["missing wait", "data race", "wrong byte count"],
    ),
    (
        "paired",
        "no barrier ahead of a read of the other block",
        &["data race"],
    ),
    (
        "paired",
        "an exit while the other block reads",
        &["exited block"],
    ),
    (
        "in_place",
        "a wait for only a reduction's reads",
        &["missing wait"],
    ),
];

fn random(len: usize, seed: u64) -> Vec<f16> {
    let mut draw = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| f16::from_f32(draw.f32() - 0.5)).collect()
}

/// What the kernel gives, and what it should.
fn run(device: &Device, ptx: &str, kernel: &str, bug: u32) -> warpsmith::Result<[Vec<f64>; 2]> {
    let (stream, function) = (device.stream()?, device.load(ptx)?.function(kernel)?);
    let (a, b) = (random(M * K, 1), random(N * K, 2));
    let dot = |at: usize| {
        (0..K)
            .map(|k| f64::from(a[at / N % M * K + k]) * f64::from(b[at % N * K + k]))
            .sum()
    };
    let expected: Vec<f64> = match kernel {
        "staged" | "from_registers" => (0..M * N).map(dot).collect(),
        "specialised" => (0..2 * M * N).map(dot).collect(),
        _ => a[..STREAM].iter().map(|&x| f64::from(x) + 1.0).collect(),
    };
    let mut floats = stream.upload(&Vec::from_iter(a[..STREAM].iter().map(|&x| f32::from(x))))?;
    let (a, b, mut out) = (
        stream.upload(&a)?,
        stream.upload(&b)?,
        stream.upload(&vec![f32::NAN; expected.len()])?,
    );
    let (left, right, mut whole);
    let (blocks, threads, mut args) = match kernel {
        "staged" | "from_registers" => (
            1,
            128,
            vec![
                Arg::pointer(&a),
                Arg::pointer(&b),
                Arg::pointer_mut(&mut out),
            ],
        ),
        "specialised" => {
            (left, right, whole) = (a.matrix(M, K)?, b.matrix(N, K)?, out.matrix_mut(2 * M, N)?);
            let maps = vec![
                Arg::tensor_map(&left, &[M, 16], Swizzle::Bytes32)?,
                Arg::tensor_map(&right, &[N, 16], Swizzle::Bytes32)?,
                Arg::tensor_map_mut(&mut whole, &[M, N], Swizzle::None)?,
            ];
            (1, 160, maps)
        }
        _ => {
            let blocks = 1 + u32::from(matches!(kernel, "paired" | "with_a_cluster"));
            (
                blocks,
                128,
                vec![Arg::pointer_mut(&mut floats), Arg::pointer_mut(&mut out)],
            )
        }
    };
    args.push(Arg::value(bug));
    // SAFETY: the kernels keep to these buffers, and only the emulator is given a bug.
    unsafe { stream.launch_raw(&function, LaunchConfig::new(blocks, threads), &args)? };
    drop(args);
    Ok([
        stream.download(&out)?.into_iter().map(f64::from).collect(),
        expected,
    ])
}

fn is_right([found, expected]: &[Vec<f64>; 2]) -> bool {
    found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < 1e-5)
}

fn seeded(seed: u64) -> warpsmith::Result<Device> {
    Device::emulator_with(Config::default().seed(seed))
}

fn each_pipeline_gives_the_references_numbers(device: &Device) -> Result<()> {
    needs_hopper(device)?;
    let own = [
        "staged",
        "specialised",
        "from_registers",
        "streamed",
        "in_place",
        "two_barriers",
        "paired",
    ]
    .map(|name| (PIPELINES, name));
    let library =
        ["with_a_barrier", "with_a_pipeline", "with_a_cluster"].map(|name| (LIBRARY, name));
    for seed in 0..16 {
        let device = if device.is_gpu() {
            device.clone()
        } else {
            seeded(seed)?
        };
        for (ptx, kernel) in own.into_iter().chain(library) {
            let results = run(&device, ptx, kernel, 0)?;
            ensure!(
                is_right(&results),
                "`{kernel}` under the seed {seed}: {results:?}"
            );
        }
    }
    Ok(())
}

/// Whether a line of the site has this mark in its comment.
fn is_marked(site: Option<&Site>, mark: &str) -> bool {
    let lines = site.iter().flat_map(|site| &site.source);
    lines.filter(|at| at.file == "pipelines.cu").any(|at| {
        let line = SOURCE.lines().nth(at.line as usize - 1).unwrap_or_default();
        (line.split_once("// "))
            .is_some_and(|(_, marks)| marks.split(", ").any(|each| each == mark))
    })
}

fn each_planted_bug_is_reported_at_both_its_lines(_: &Device) -> Result<()> {
    let mut failures = Vec::new();
    for ((kernel, mistake, starts), bug) in BUGS.into_iter().zip(1..) {
        for seed in 0..8 {
            let Err(Error::Fault(Fault::Emulator(fault))) =
                run(&seeded(seed)?, PIPELINES, kernel, bug)
            else {
                bail!("bug {bug}, {mistake}, is not reported under the seed {seed}");
            };
            let (at, other) = (format!("at {bug}"), format!("other {bug}"));
            let has = |marks: [&str; 2]| {
                is_marked(fault.site.as_deref(), marks[0])
                    && is_marked(fault.other.as_deref(), marks[1])
            };
            // Of two accesses that nothing orders, either may run first.
            let is_placed = has([&at, &other])
                || (starts.len() > 1 || starts == ["data race"]) && has([&other, &at]);
            if !is_placed
                || !starts
                    .iter()
                    .any(|start| fault.to_string().starts_with(start))
            {
                failures.push(format!("bug {bug}, {mistake}: {fault}"));
                break;
            }
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}

fn without_checks_the_seed_decides_what_an_early_read_finds(_: &Device) -> Result<()> {
    let unchecked = |seed| Device::emulator_with(Config::default().seed(seed).checks(false));
    for bug in [0, 1, 15] {
        let kernel = if bug == 1 { "staged" } else { "specialised" };
        let results = (0..16)
            .map(|seed| run(&unchecked(seed)?, PIPELINES, kernel, bug))
            .collect::<Result<Vec<_>, _>>()?;
        ensure!(results.iter().all(is_right) == (bug == 0), "bug {bug}");
        let bits = |[found, _]: &[Vec<f64>; 2]| Vec::from_iter(found.iter().map(|x| x.to_bits()));
        ensure!(
            results.iter().all(|each| bits(each) == bits(&results[0])) == (bug == 0),
            "bug {bug}"
        );
    }
    Ok(())
}

//! One suite, run on the emulator and on a GPU. Tests that cannot run are reported as ignored, with
//! the reason. `WARPSMITH_DEVICE` narrows the run to one device, and a GPU must then be there.

#![allow(unsafe_code)]

mod arithmetic;
mod attributes;
mod bugs;
mod complex;
mod cooperative;
mod damaged_ptx;
mod dialect;
mod explanations;
mod faults;
mod foreign_ptx;
mod graphs;
mod heap;
mod instructions;
mod interop;
mod language;
mod launches;
mod math;
mod memory;
mod miscompiles;
mod nvcc;
mod older_barriers;
mod ordering;
mod owned_tier;
mod panics;
mod parameters;
mod partitions;
mod products;
mod programs;
mod queue;
mod raw_tier;
mod realtime;
mod routines;
mod statics;
mod stock;
mod streams;
mod support;
mod targets;
mod tensor_cores;
mod tensors;
mod timeline;
mod tuning;

use std::env;
use std::process::ExitCode;
use std::sync::RwLock;

use anyhow::Result;
use libtest_mimic::{Arguments, Completion, Trial};
use warpsmith::{Device, DeviceId};

/// What a test asks of its device.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    /// A GPU with this many GiB.
    Gpu(u64),
    Emulator,
    /// No other test on the GPU meanwhile, since a wait for the device reports any stream's panic.
    Quiet,
    /// A process of its own, and no `compute-sanitizer`: it makes the driver fail on purpose, or
    /// holds a stream back while others must run.
    Isolation,
    /// The same, and it measures the GPU's memory, so no other test may run meanwhile.
    Alone,
}

/// The error of a test that finds that it cannot run.
#[derive(Debug)]
struct Skipped(&'static str);

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "skipped: {}", self.0)
    }
}

impl std::error::Error for Skipped {}

fn completion(result: Result<()>) -> Result<Completion, libtest_mimic::Failed> {
    match result {
        Ok(()) => Ok(Completion::Completed),
        Err(error) if error.is::<Skipped>() => Ok(Completion::ignored_with(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

struct Case {
    name: String,
    needs: Needs,
    run: fn(&Device) -> Result<()>,
}

/// Lists a module's tests. One that is left out is dead code, which the lint refuses.
macro_rules! cases {
    ($($name:ident $(: $needs:expr)?),* $(,)?) => {
        pub fn cases() -> Vec<$crate::Case> {
            let module = module_path!().trim_start_matches("device::");
            vec![$($crate::Case {
                name: format!("{module}::{}", stringify!($name)),
                needs: [$($needs,)? $crate::Needs::Nothing][0],
                run: $name,
            }),*]
        }
    };
}
use cases;

fn main() -> Result<ExitCode> {
    if let Some(result) = bugs::command() {
        return result.map(|()| ExitCode::SUCCESS);
    }
    let chosen = DeviceId::from_env()?;
    let gpu = match chosen.map_or_else(|| Device::list().map(|devices| devices[0].id), Ok)? {
        DeviceId::Emulator if chosen.is_some() => Err("WARPSMITH_DEVICE is emulator"),
        DeviceId::Emulator => Err("there is no GPU"),
        id => Ok(Device::open(id)?),
    };

    let modules = [
        owned_tier::cases,
        parameters::cases,
        raw_tier::cases,
        routines::cases,
        launches::cases,
        attributes::cases,
        queue::cases,
        foreign_ptx::cases,
        memory::cases,
        ordering::cases,
        streams::cases,
        graphs::cases,
        statics::cases,
        heap::cases,
        partitions::cases,
        realtime::cases,
        targets::cases,
        timeline::cases,
        damaged_ptx::cases,
        explanations::cases,
        faults::cases,
        bugs::cases,
        complex::cases,
        cooperative::cases,
        dialect::cases,
        instructions::cases,
        interop::cases,
        language::cases,
        math::cases,
        miscompiles::cases,
        nvcc::cases,
        older_barriers::cases,
        panics::cases,
        products::cases,
        programs::cases,
        stock::cases,
        tensor_cores::cases,
        tensors::cases,
        tuning::cases,
        tuning::file::cases,
    ];
    let mut trials = Vec::new();
    for Case { name, needs, run } in modules.iter().flat_map(|cases| cases()) {
        if !matches!(needs, Needs::Gpu(_)) && !matches!(chosen, Some(DeviceId::Gpu(_))) {
            trials.push(Trial::ignorable_test(
                format!("emulator::{name}"),
                move || completion(run(&Device::emulator()?)),
            ));
        }
        if needs != Needs::Emulator {
            trials.push(on_gpu(format!("gpu::{name}"), needs, run, gpu.clone()));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// Only its locking matters, so poison is ignored.
static TURN: RwLock<()> = RwLock::new(());

fn on_gpu(
    name: String,
    needs: Needs,
    run: fn(&Device) -> Result<()>,
    gpu: Result<Device, &'static str>,
) -> Trial {
    Trial::ignorable_test(name.clone(), move || {
        let skip = |reason: &str| Ok(Completion::ignored_with(format!("skipped: {reason}")));
        match (gpu, needs) {
            (Err(reason), _) => return skip(reason),
            (Ok(gpu), Needs::Gpu(gib)) if gpu.info().memory < gib << 30 => {
                return skip(&format!("it needs {gib} GiB"));
            }
            (Ok(_), Needs::Isolation | Needs::Alone) if is_under_sanitizer() => {
                return skip("it cannot run under compute-sanitizer");
            }
            (Ok(gpu), Needs::Isolation | Needs::Alone) => {
                let _alone = (needs == Needs::Alone).then(|| TURN.write());
                let _beside_others = (needs != Needs::Alone).then(|| TURN.read());
                warpsmith_tests::in_child(&name, |_| {}, || run(&gpu))?;
            }
            (Ok(gpu), Needs::Quiet) => {
                let _alone = TURN.write();
                let result = run(&gpu);
                // No report is left for another test to find.
                _ = gpu.synchronize();
                result?
            }
            (Ok(gpu), _) => {
                let _beside_others = TURN.read();
                return completion(run(&gpu));
            }
        }
        Ok(Completion::Completed)
    })
}

/// Whether there is time for large inputs. Racecheck follows each access to shared memory on the host.
fn is_quick(device: &Device) -> bool {
    device.is_gpu() && !is_under_sanitizer()
}

fn is_under_sanitizer() -> bool {
    env::vars_os().any(|(name, _)| name.to_string_lossy().starts_with("NV_SANITIZER_"))
}

//! Compares the functions that were built into it: on the host, on the emulator, and on a GPU if there is one.
//!
//! It exits with 0 if all agree, with 3 if any differs, and with 1 if it could not compare them.

mod report;
mod trial;

use std::panic::resume_unwind;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, ensure};
use warpsmith::Device;
use warpsmith::emulator::Config;
use warpsmith_fuzz::{GROUPS, Group};

use crate::trial::{Runner, Tables, Trial};

const DIFFERS: u8 = 3;
/// Those that a kernel has PTX for. The emulator runs both.
const ARCHITECTURES: [u32; 2] = [75, 90];

fn main() -> Result<ExitCode> {
    Ok(ExitCode::from(if compare_all()? == 0 {
        0
    } else {
        DIFFERS
    }))
}

/// Prints a report on each function that differs, and returns how many do.
fn compare_all() -> Result<usize> {
    let gpu = Some(Device::auto()?).filter(Device::is_gpu);
    let devices = match &gpu {
        Some(gpu) => format!("the emulator and {gpu}"),
        None => "the emulator (and no GPU)".to_owned(),
    };
    let count: usize = GROUPS.iter().map(|group| group.functions.len()).sum();
    ensure!(count > 0, "no function was built");

    let (tables, groups) = (Tables::new(), Mutex::new(GROUPS.iter()));
    let gpu = gpu.map(|device| (device, Mutex::new(())));
    let work = || -> Result<usize> {
        let next = || groups.lock().expect("`next` does not panic").next();
        (std::iter::from_fn(next))
            .map(|group| compare(group, &tables, gpu.as_ref()))
            .sum()
    };
    let differing = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
        (workers.into_iter())
            .map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .sum::<Result<usize>>()
    })?;
    let first = GROUPS[0].functions[0].0;
    println!(
        "{differing} of {count} functions from seed {first} differ between the host and {devices}"
    );
    Ok(differing)
}

/// Returns how many of the group's functions differ.
///
/// A fault ends all work on a GPU. So one function runs there at a time, under the lock, and the first to fail is the cause.
fn compare(group: &Group, tables: &Tables, gpu: Option<&(Device, Mutex<()>)>) -> Result<usize> {
    let new_emulators = || -> Result<Vec<_>> {
        let runners = ARCHITECTURES.map(|number| {
            let device = Device::emulator_with(Config::default().architecture(number))?;
            Runner::new(
                format!("the emulator for sm_{number}"),
                &device,
                group,
                tables,
            )
        });
        runners.into_iter().collect()
    };
    let mut emulators = new_emulators()?;
    let mut gpu = match gpu {
        Some((device, lock)) => Some((
            Runner::new(device.to_string(), device, group, tables)?,
            lock,
        )),
        None => None,
    };
    let mut differing = 0;
    for &(seed, on_host) in group.functions {
        let trial = Trial::new(seed, on_host, tables)?;
        let mut findings =
            Vec::from_iter(emulators.iter_mut().filter_map(|runner| runner.run(&trial)));
        if findings.iter().any(|finding| finding.found.is_err()) {
            // A fault has ended an emulator, and would end the GPU too.
            emulators = new_emulators()?;
        } else if let Some((gpu, lock)) = &mut gpu {
            let _alone = lock.lock();
            gpu.check_health()?;
            findings.extend(gpu.run(&trial));
        }
        if !findings.is_empty() {
            println!("{}", report::describe(&trial.function, &findings));
            differing += 1;
        }
    }
    Ok(differing)
}

#[test]
fn random_functions_give_the_hosts_bits() -> Result<()> {
    assert_eq!(compare_all()?, 0);
    Ok(())
}

//! Deletes steps and nodes from a program for as long as it still fails.

use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use warpsmith::Device;

use super::program::{Node, Step};
use super::run::Run;

/// A race shows in only some schedules.
const TRIES: u64 = 6;

/// The smallest program that was found in a limited time, with its error if any failed.
pub fn shrink(device: &Device, mut program: Vec<Step>) -> (Vec<Step>, Option<Error>) {
    let end = Instant::now() + Duration::from_secs(if device.is_gpu() { 3 } else { 20 });
    let mut last = None;
    let mut fails = |program: &[Step]| {
        let seeds = (0..TRIES).take_while(|_| Instant::now() < end);
        let mut errors = seeds.filter_map(|seed| attempt(device, seed, program).err());
        errors.next().map(|error| last = Some(error)).is_some()
    };
    for _ in 0..2 {
        delete(&mut program, &mut fails);
        for place in 0..program.len() {
            let mut trial = program.clone();
            if let Some(nodes) = recording(&mut program[place]) {
                delete(nodes, |fewer| {
                    *recording(&mut trial[place]).unwrap() = fewer.to_vec();
                    fails(&trial)
                });
            }
        }
    }
    (program, last)
}

fn recording(step: &mut Step) -> Option<&mut Vec<Node>> {
    match step {
        Step::Record(_, nodes) | Step::Update(_, nodes, _) => Some(nodes),
        _ => None,
    }
}

/// Tries long stretches first, from the end.
fn delete<T: Clone>(items: &mut Vec<T>, mut fails: impl FnMut(&[T]) -> bool) {
    let mut width = items.len().next_power_of_two();
    while width > 0 {
        for start in (0..items.len()).step_by(width).rev() {
            let mut fewer = items.clone();
            fewer.drain(start..items.len().min(start + width));
            if fails(&fewer) {
                *items = fewer;
            }
        }
        width /= 2;
    }
}

fn attempt(device: &Device, seed: u64, program: &[Step]) -> Result<()> {
    let device = super::schedule(device, seed)?;
    let mut run = Run::new(&device)?;
    let outcome = (program.iter().try_for_each(|step| run.step(step))).and_then(|()| run.finish());
    // No report is left for the next attempt to find.
    _ = device.synchronize();
    outcome
}

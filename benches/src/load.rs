//! Background work that fills a GPU.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use warpsmith::Stream;
use warpsmith_fixtures::frames::busy;

const BLOCK_TIME: Duration = Duration::from_micros(100);
/// How many times over one launch fills its multiprocessors.
const WAVES: u32 = 100;
const TRIAL: u32 = 1000;

/// Runs `work` while blocks of [`BLOCK_TIME`] fill every multiprocessor that `stream` has.
pub fn under_load<T>(stream: &Stream, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let all = stream.device().info().multiprocessors;
    let sms = all.map(|all| stream.partition().map_or(all, |part| part.sm_count()));
    // Eight of its blocks fill one.
    let blocks = sms.map_or(1, |sms| WAVES * sms * 8);
    let mut ones = stream.zeros(1)?;
    let mut launch = |rounds| stream.launch(busy(rounds, &mut ones).grid(blocks));
    launch(TRIAL)?;
    let wave = stream.time(|| launch(TRIAL))? / WAVES;
    let rounds = (f64::from(TRIAL) * BLOCK_TIME.div_duration_f64(wave)).min(1e5) as u32;

    launch(rounds)?;
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            while !is_over.load(Relaxed) {
                let earlier = stream.record()?;
                launch(rounds)?;
                earlier.synchronize()?;
            }
            stream.synchronize()
        });
        let outcome = work();
        is_over.store(true, Relaxed);
        load.join().map_err(|_| anyhow!("the load panicked"))??;
        outcome
    })
}

//! Background work that fills a GPU.

use std::time::Duration;

use anyhow::Result;
use warpsmith::Stream;
use warpsmith_fixtures::frames::{busy, occupy};
use warpsmith_optics::keep_busy;

const BLOCK_TIME: Duration = Duration::from_micros(100);
/// How many times over one launch fills its multiprocessors.
const WAVES: u32 = 40;

/// What the blocks do.
#[derive(Clone, Copy)]
pub enum Work {
    /// They watch the clock, so they all end together.
    Spin,
    /// They compute, and so end one by one.
    Hash,
}

/// Runs `work` while blocks of [`BLOCK_TIME`] fill every multiprocessor that `stream` has.
pub fn under_load<T>(stream: &Stream, load: Work, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let all = stream.device().info().multiprocessors;
    let sms = all.map(|all| stream.partition().map_or(all, |part| part.sm_count()));
    // Eight of its blocks fill one.
    let blocks = sms.map_or(1, |sms| WAVES * sms * 8);
    let mut ones = stream.zeros(1)?;
    let mut launch = |rounds| {
        let call = match load {
            Work::Spin => occupy(rounds),
            Work::Hash => busy(rounds, &mut ones),
        };
        stream.launch(call.grid(blocks))
    };
    let mut rounds = 1000;
    for _ in 0..if sms.is_some() { 3 } else { 0 } {
        let wave = stream.time(|| launch(rounds))? / WAVES;
        rounds = (f64::from(rounds) * BLOCK_TIME.div_duration_f64(wave)).clamp(100.0, 1e6) as u32;
    }

    Ok(keep_busy(stream, || launch(rounds), work)?.0)
}

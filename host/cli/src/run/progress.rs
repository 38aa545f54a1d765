//! Shows how far a long launch on the emulator has got.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use warpsmith::Device;

/// A launch that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
/// The longest time between two lines of a log.
const LONGEST_GAP: Duration = Duration::from_secs(30);

/// Calls `wait`, which waits for the device's one launch of so many blocks.
pub fn while_waiting<T>(device: &Device, blocks: u64, wait: impl FnOnce() -> T) -> T {
    let (is_waiting, end) = mpsc::channel::<()>();
    let show = move || {
        let (start, mut next_line, mut bar) = (Instant::now(), PATIENCE, None);
        while end.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)
            && let Some(finished) = device.finished_blocks()
        {
            let time = start.elapsed();
            if time < next_line {
                continue;
            }
            let bar = bar.get_or_insert_with(|| new_bar(blocks, time));
            bar.set_position(finished);
            // Standard error is no terminal.
            if bar.is_hidden() {
                eprintln!(
                    "progress: {finished} of {blocks} blocks in {} s",
                    time.as_secs()
                );
                next_line += next_line.min(LONGEST_GAP);
            }
        }
        bar.inspect(|bar| bar.finish_and_clear());
    };
    thread::scope(|scope| {
        // The launch does not need it.
        _ = thread::Builder::new().spawn_scoped(scope, show);
        let _is_waiting = is_waiting;
        wait()
    })
}

fn new_bar(blocks: u64, elapsed: Duration) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} blocks in {elapsed}");
    let style = style.expect("the template is valid");
    ProgressBar::new(blocks)
        .with_style(style)
        .with_elapsed(elapsed)
}

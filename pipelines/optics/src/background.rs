//! Keeping a stream busy beside other work.

use std::sync::mpsc::{self, TryRecvError};
use std::{panic, thread};

use anyhow::{Result, bail};
use warpsmith::Stream;

/// Runs `work` while another thread repeats `launch` in `stream`. It also returns how often that ran.
pub fn keep_busy<T>(
    stream: &Stream,
    mut launch: impl FnMut() -> warpsmith::Result<()> + Send,
    work: impl FnOnce() -> Result<T>,
) -> Result<(T, u64)> {
    // Loading a kernel may wait for those that run, so that is done first.
    launch()?;
    thread::scope(|scope| {
        // It is dropped when the work ends, even by a panic.
        let (working, is_working) = mpsc::channel::<()>();
        let background = scope.spawn(move || {
            let mut passes = 1;
            while is_working.try_recv() == Err(TryRecvError::Empty) {
                // One pass is always queued behind the one that runs.
                let earlier = stream.record()?;
                launch()?;
                earlier.synchronize()?;
                passes += 1;
            }
            stream.synchronize().map(|()| passes)
        });
        let outcome = work();
        drop(working);
        let passes = background
            .join()
            .unwrap_or_else(|payload| panic::resume_unwind(payload));
        match (outcome, passes) {
            (Err(error), Err(other)) => bail!("{error:#}; the background work failed too: {other}"),
            (outcome, passes) => Ok((outcome?, passes?)),
        }
    })
}

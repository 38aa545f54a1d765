//! The load that the frame cases run beside.

#[path = "../src/load.rs"]
mod load;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use warpsmith::Device;

use crate::load::{Work, under_load};

/// The benchmark reports a case that panics, and goes on to the next.
#[test]
fn the_load_ends_when_the_work_panics() -> Result<()> {
    for load in [Work::Spin, Work::Hash] {
        let stream = Device::emulator()?.stream()?;
        let (running, ended) = mpsc::channel::<()>();
        let case = thread::spawn(move || {
            let _running = running;
            under_load::<()>(&stream, load, || panic!("planted"))
        });
        assert_eq!(
            ended.recv_timeout(Duration::from_secs(60)),
            Err(RecvTimeoutError::Disconnected)
        );
        let panic = case.join().expect_err("the panic reaches the caller");
        assert_eq!(panic.downcast_ref(), Some(&"planted"));
    }
    Ok(())
}

//! Keeping a stream busy beside other work.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use warpsmith::Device;
use warpsmith_kernels::increment;
use warpsmith_optics::keep_busy;

const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn it_repeats_until_the_work_ends_and_counts_every_pass() -> Result<()> {
    let stream = Device::emulator()?.stream()?;
    let mut count = stream.zeros(1)?;
    let (launched, launches) = mpsc::channel();
    let launch = || {
        launched.send(()).expect("the receiver outlives it");
        stream.launch(increment(&mut count, 1.0))
    };
    let three_launches = || Ok((0..3).try_for_each(|_| launches.recv_timeout(PATIENCE))?);
    let ((), passes) = keep_busy(&stream, launch, three_launches)?;
    assert!(passes >= 3);
    assert_eq!(stream.download(&count)?, [passes as f32]);
    Ok(())
}

#[test]
fn it_ends_when_the_work_panics() -> Result<()> {
    let stream = Device::emulator()?.stream()?;
    let mut count = stream.zeros(1)?;
    let (running, ended) = mpsc::channel::<()>();
    let caller = thread::spawn(move || {
        let _running = running;
        let launch = || stream.launch(increment(&mut count, 1.0));
        keep_busy::<()>(&stream, launch, || panic!("planted"))
    });
    assert_eq!(
        ended.recv_timeout(PATIENCE),
        Err(RecvTimeoutError::Disconnected)
    );
    let panic = caller.join().expect_err("the panic reaches the caller");
    assert_eq!(panic.downcast_ref(), Some(&"planted"));
    Ok(())
}

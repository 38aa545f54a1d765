//! Keeping a stream busy beside other work.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{mem, thread};

use anyhow::{Result, anyhow};
use warpsmith::Device;
use warpsmith_kernels::{increment, vector_add};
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

#[test]
fn a_panic_in_the_background_reaches_the_caller() -> Result<()> {
    let stream = Device::emulator()?.stream()?;
    let caller = thread::spawn(move || {
        let (launched, launches) = mpsc::channel();
        let mut is_first = true;
        let launch = || {
            launched.send(()).expect("the receiver outlives it");
            assert!(mem::take(&mut is_first), "planted");
            Ok(())
        };
        let two_launches = || Ok((0..2).try_for_each(|_| launches.recv_timeout(PATIENCE))?);
        keep_busy(&stream, launch, two_launches)
    });
    let panic = caller.join().expect_err("the second launch panics");
    assert_eq!(panic.downcast_ref(), Some(&"planted"));
    Ok(())
}

#[test]
fn a_failed_launch_is_reported_whether_or_not_the_work_fails() -> Result<()> {
    let stream = Device::emulator()?.stream()?;
    let (short, long) = (stream.zeros(1)?, stream.zeros(2)?);
    let mut sums = stream.zeros(1)?;
    let refusal = stream.launch(vector_add(&short, &long, &mut sums));
    let refusal = refusal.expect_err("the lengths differ").to_string();

    for outcome in [Ok(()), Err(anyhow!("planted"))] {
        let fails = outcome.is_err();
        let (launched, launches) = mpsc::channel();
        let mut inputs = [&short, &long].into_iter();
        let launch = || {
            launched.send(()).expect("the receiver outlives it");
            let input = inputs.next().expect("no launch follows a failed one");
            stream.launch(vector_add(&short, input, &mut sums))
        };
        let work = || {
            (0..2).try_for_each(|_| launches.recv_timeout(PATIENCE))?;
            outcome
        };
        let error = keep_busy(&stream, launch, work).expect_err("the second launch fails");
        let error = error.to_string();
        assert!(error.contains(&refusal), "{error}");
        assert_eq!(error.starts_with("planted"), fails, "{error}");
    }
    Ok(())
}

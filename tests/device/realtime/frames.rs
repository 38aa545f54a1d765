//! What a loop does in either engine.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

use anyhow::{Context, Result};
use warpsmith::realtime::{FrameError, Layout};
use warpsmith::{Device, Error};
use warpsmith_fixtures::steps::add;
use warpsmith_fixtures_panics::panics::look_up;

use super::{Mirror, NEVER, assert_mirrors, in_each_engine, input_of, write};
use crate::support::{Gate, LEN, fails, holding};

in_each_engine! {
    frames_of_any_length_come_back_right,
    frames_in_flight_keep_their_order_and_their_parameters,
    a_frame_that_is_given_up_stays_in_flight: Needs::Isolation,
    a_frame_sees_the_work_before_it_and_none_after,
    memory_that_a_panic_spoiled_gives_no_result: Needs::Quiet,
    a_wrong_call_is_refused_and_loses_nothing: Needs::Quiet,
}

fn frames_of_any_length_come_back_right<E: Mirror>(device: &Device) -> Result<()> {
    // The last two have more packets than a block has threads.
    for len in [0, 1, 3, 4, 123, 124, 1024, 4095, 21_001] {
        let stream = device.stream()?;
        let offsets = stream.upload(&vec![7; len])?;
        let mut frames = E::start(stream, Layout::new(len, len), &offsets)?;
        for number in 0..if len > 1024 { 5 } else { 10 } {
            let frame = frames.exchange(&input_of(number, len))?;
            assert_eq!((frame.number(), frame.len()), (number, len));
            assert_mirrors(&frame, number, 1, 7);
        }
    }
    Ok(())
}

fn frames_in_flight_keep_their_order_and_their_parameters<E: Mirror>(
    device: &Device,
) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(6);
    for depth in [1, 2, 3, 6] {
        let stream = device.stream()?;
        let offsets = holding(&stream, 0)?;
        let mut frames = E::start(stream, Layout::new(LEN, LEN).in_flight(depth), &offsets)?;
        let (mut submitted, mut received) = (0, 0);
        while received < 60 {
            let in_flight = frames.in_flight();
            assert_eq!(in_flight as u64, submitted - received);
            if in_flight == 0 || (in_flight < depth && random.u8(..3) > 0) {
                E::set(&mut frames, submitted as u32, &offsets)?;
                assert_eq!(
                    frames.submit_with(|input| write(submitted, input))?,
                    submitted
                );
                submitted += 1;
            } else {
                assert_mirrors(&frames.receive()?, received, received as u32, 0);
                received += 1;
            }
        }
    }
    Ok(())
}

fn a_frame_that_is_given_up_stays_in_flight<E: Mirror>(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let offsets = holding(&stream, 5)?;
    // So that no kernel is loaded behind the gate.
    drop(E::start(device.stream()?, Layout::new(LEN, LEN), &offsets)?);
    let gate = Gate::shut(&stream)?;
    let mut frames = E::start(stream, Layout::new(LEN, LEN), &offsets)?;
    drop(offsets);

    frames.submit(&input_of(0, LEN))?;
    assert!(frames.receive_by(Instant::now())?.is_none());
    fails!(
        frames.submit(&input_of(1, LEN)),
        Error::Frame(FrameError::Full { in_flight: 1 })
    );
    drop(gate);
    let frame = frames.receive_by(Instant::now() + NEVER)?;
    assert_mirrors(&frame.context("it never came")?, 0, 1, 5);
    Ok(())
}

fn a_frame_sees_the_work_before_it_and_none_after<E: Mirror>(device: &Device) -> Result<()> {
    let other = device.stream()?;
    let mut offsets = holding(&other, 0)?;
    let mut frames = E::start(
        device.stream()?,
        Layout::new(LEN, LEN).in_flight(4),
        &offsets,
    )?;
    for round in 0..10 {
        for number in 4 * round..4 * round + 4 {
            frames.submit(&input_of(number, LEN))?;
            if number % 2 == 1 {
                other.launch(add(&mut offsets, 1))?;
            }
        }
        for number in 4 * round..4 * round + 4 {
            assert_mirrors(&frames.receive()?, number, 1, number as u32 / 2);
        }
    }
    Ok(())
}

fn memory_that_a_panic_spoiled_gives_no_result<E: Mirror>(device: &Device) -> Result<()> {
    let other = device.stream()?;
    let (past_the_end, mut offsets) = (holding(&other, 1000)?, holding(&other, 0)?);
    let mut frames = E::start(device.stream()?, Layout::new(LEN, LEN), &offsets)?;
    assert_mirrors(&frames.exchange(&input_of(0, LEN))?, 0, 1, 0);

    other.launch(look_up(&past_the_end, &past_the_end, &mut offsets))?;
    for number in 1..4 {
        fails!(frames.exchange(&input_of(number, LEN)), Error::Panic(_));
    }
    other.fill(&mut offsets, 9)?;
    assert_mirrors(&frames.exchange(&input_of(4, LEN))?, 4, 1, 9);

    // A frame is judged by the memory as it read it, and not as that is when it is received.
    other.fill(&mut offsets, 8)?;
    frames.submit(&input_of(5, LEN))?;
    other.launch(look_up(&past_the_end, &past_the_end, &mut offsets))?;
    fails!(other.synchronize(), Error::Panic(_));
    assert_mirrors(&frames.receive()?, 5, 1, 8);
    frames.submit(&input_of(6, LEN))?;
    other.fill(&mut offsets, 7)?;
    other.synchronize()?;
    fails!(frames.receive(), Error::Panic(_));
    assert_mirrors(&frames.exchange(&input_of(7, LEN))?, 7, 1, 7);
    Ok(())
}

fn a_wrong_call_is_refused_and_loses_nothing<E: Mirror>(device: &Device) -> Result<()> {
    let offsets = holding(&device.stream()?, 0)?;
    let start = |layout| E::start(device.stream()?, layout, &offsets);
    let refusal = |layout| start(layout).unwrap_err().to_string();
    for depth in [0, 1025] {
        assert!(refusal(Layout::new(LEN, LEN).in_flight(depth)).ends_with(&format!("not {depth}")));
    }
    assert!(refusal(Layout::new(LEN, 3)).contains("has 64"));
    assert!(refusal(Layout::new(usize::MAX, LEN)).contains("bytes"));

    let mut frames = start(Layout::new(LEN, LEN).in_flight(2))?;
    fails!(frames.receive(), Error::Frame(FrameError::Empty));
    fails!(
        frames.submit(&[1]),
        Error::Frame(FrameError::InputLength {
            expected: LEN,
            given: 1
        })
    );
    frames.submit(&input_of(0, LEN))?;
    fails!(
        frames.exchange(&input_of(1, LEN)),
        Error::Frame(FrameError::Busy { in_flight: 1 })
    );
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        frames.submit_with(|input| {
            write(99, input);
            resume_unwind(Box::new(()))
        })
    }));
    assert!(unwound.is_err());
    let unread = frames.try_submit_with(|_| Err(anyhow::anyhow!("no sensor")));
    assert_eq!(unread.unwrap_err().to_string(), "no sensor");
    assert_eq!(frames.submit(&input_of(1, LEN))?, 1);
    // A refusal looks at the oldest frame, which by now has ended.
    device.synchronize()?;
    fails!(
        frames.submit(&input_of(2, LEN)),
        Error::Frame(FrameError::Full { in_flight: 2 })
    );
    for number in 0..2 {
        assert_mirrors(&frames.receive()?, number, 1, 0);
    }
    Ok(())
}

//! What only a resident kernel does with its frames.

use std::time::Duration;

use anyhow::Result;
use warpsmith::emulator::FaultKind;
use warpsmith::realtime::{FrameError, FrameLoop, Layout, Port};
use warpsmith::{Device, Error, Fault};
use warpsmith_abi::frames::BLANK;
use warpsmith_fixtures::frames::{
    delay_frames, echo_frames, gain_frames, hasty_frames, hungry_frames, integrate_frames,
    mirror_frames, prepared_frames, tag_frames,
};
use warpsmith_fixtures::steps::add;
use warpsmith_fixtures_panics::panics::look_up;
use warpsmith_tests::assert_mentions;

use super::{assert_mirrors, input_of};
use crate::support::{LEN, fails, holding};
use crate::{Needs, cases};

cases! {
    any_bytes_cross_even_the_blank_word,
    what_the_body_does_not_write_is_zero,
    no_output_is_sent_before_its_owner_has_written_it,
    state_outlasts_launches,
    shared_memory_starts_as_zeros_and_outlasts_launches,
    what_is_prepared_before_serve_is_there_in_every_launch,
    the_block_and_so_a_sum_are_the_same_on_every_device,
    any_block_gives_the_same_frames,
    only_a_loop_launches_a_resident_kernel,
    a_return_ahead_of_a_barrier_is_reported: Needs::Emulator,
    an_earlier_panic_in_its_stream_costs_one_frame: Needs::Quiet,
}

fn any_bytes_cross_even_the_blank_word(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for len in [1, 7, 8, 9, 16, 17, 1001, 17_003] {
        let mut frames =
            FrameLoop::resident(device.stream()?, Layout::new(len, len), (), echo_frames)?;
        for share in [0, 1, 4, 2, 0, 4, 4, 1] {
            let words = (0..len).flat_map(|_| {
                if random.u8(..4) < share {
                    BLANK
                } else {
                    random.u64(..)
                }
                .to_ne_bytes()
            });
            let input = Vec::from_iter(words.take(len));
            assert_eq!(*frames.exchange(&input)?, input);
        }
    }
    Ok(())
}

fn what_the_body_does_not_write_is_zero(device: &Device) -> Result<()> {
    for (input_len, output_len) in [(3, 500), (500, 3), (0, 5), (5, 0)] {
        let layout = Layout::new(input_len, output_len);
        let mut frames = FrameLoop::resident(device.stream()?, layout, (), echo_frames)?;
        for value in 1..6 {
            let expected = (0..output_len).map(|i| if i < input_len { value } else { 0 });
            assert_eq!(
                *frames.exchange(&vec![value; input_len])?,
                Vec::from_iter(expected)
            );
        }
    }
    Ok(())
}

fn no_output_is_sent_before_its_owner_has_written_it(device: &Device) -> Result<()> {
    let (stream, tags) = (device.stream()?, Vec::from_iter(1..=200));
    let (layout, on_device) = (Layout::new(1, tags.len()), stream.upload(&tags)?);
    let mut frames = FrameLoop::resident(stream, layout, (), |port| tag_frames(port, &on_device))?;
    for number in 1..6 {
        let expected = tags.iter().map(|&tag| [number, tag, number, tag]);
        assert_eq!(*frames.exchange(&[number])?, Vec::from_iter(expected));
    }
    Ok(())
}

fn state_outlasts_launches(device: &Device) -> Result<()> {
    let (stream, layout) = (device.stream()?, Layout::new(300, 5));
    let mut total = stream.zeros(1)?;
    let mut frames = FrameLoop::resident(device.stream()?, layout, (), |port| {
        integrate_frames(port, &mut total, 1)
    })?;
    frames.set_watchdog(Duration::from_millis(1))?;
    let mut expected = 0;
    for value in 0..40 {
        expected += 300 * value;
        assert_eq!(*frames.exchange(&[value; 300])?, [expected; 5]);
        match value % 8 {
            2 => assert_eq!(stream.download(&total)?, [expected]),
            4 => {
                stream.launch(add(&mut total, 5))?;
                expected += 5;
            }
            6 => std::thread::sleep(Duration::from_millis(3)),
            _ => {}
        }
    }
    assert!(frames.launches() > 15, "{} launches", frames.launches());
    Ok(())
}

fn shared_memory_starts_as_zeros_and_outlasts_launches(device: &Device) -> Result<()> {
    for delay in [1, 19] {
        let mut frames = FrameLoop::resident(device.stream()?, Layout::new(1, 3), (), |port| {
            delay_frames(port, 3, delay)
        })?;
        let inputs = Vec::from_iter((0..45).map(|i| [1000, 0, 7, 500, 7][i % 5]));
        for (i, &input) in inputs.iter().enumerate() {
            let delayed = i.checked_sub(delay).map_or(0, |i| inputs[i]);
            let seen = inputs[..i].iter().filter(|&&old| old == input).count();
            let expected = [delayed, seen as u32, input % 3 * 10];
            assert_eq!(*frames.exchange(&[input])?, expected, "frame {i}");
            if i % 4 == 1 {
                // This launches the kernel again.
                frames.set_watchdog(Duration::from_millis(200))?;
            }
        }
        assert!(frames.launches() >= 12, "{} launches", frames.launches());
    }
    Ok(())
}

fn what_is_prepared_before_serve_is_there_in_every_launch(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut count) = (stream.upload(&[100, 200, 300])?, stream.zeros(1)?);
    let mut frames = FrameLoop::resident(device.stream()?, Layout::new(2, 2), (), |port| {
        prepared_frames(port, &table, &mut count, 3, 1)
    })?;
    for number in 1..=12_u32 {
        let expected = [300, 100].map(|entry| (entry + number).wrapping_sub(600));
        assert_eq!(*frames.exchange(&[2, 0])?, expected);
        if number % 3 == 0 {
            assert_eq!(stream.download(&count)?, [number]);
        }
    }
    assert!(frames.launches() >= 4, "{} launches", frames.launches());
    Ok(())
}

fn the_block_and_so_a_sum_are_the_same_on_every_device(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    let input = Vec::from_iter((0..4096).map(|_| random.f32() - 0.5));
    let results = |device: &Device| {
        let layout = Layout::new(input.len(), 2);
        let mut frames = FrameLoop::resident(device.stream()?, layout, (), hungry_frames)?;
        anyhow::Ok(frames.exchange(&input)?.to_vec())
    };
    let found = results(device)?;
    assert_eq!(
        (found[0], &found),
        (1024.0, &results(&Device::emulator()?)?)
    );
    // This is what keeps the driver from taking more registers than such a block has.
    let ptx = hungry_frames(Port::NEW).kernel().ptx().unwrap();
    assert_eq!(
        ptx.matches(".maxntid 1024").count(),
        ptx.matches(".entry ").count()
    );
    Ok(())
}

fn any_block_gives_the_same_frames(device: &Device) -> Result<()> {
    let offsets = holding(&device.stream()?, 3)?;
    for block in [
        (1, 1, 1),
        (2, 1, 1),
        (17, 1, 1),
        (18, 1, 1),
        (33, 1, 1),
        (4, 3, 5),
        (32, 1, 1),
        (64, 1, 1),
        (512, 1, 1),
    ] {
        let call = |port| mirror_frames(port, &offsets).block(block);
        let mut frames = FrameLoop::resident(device.stream()?, Layout::new(LEN, LEN), 2, call)?;
        for number in 0..6 {
            assert_mirrors(&frames.exchange(&input_of(number, LEN))?, number, 2, 3);
        }
    }
    Ok(())
}

fn only_a_loop_launches_a_resident_kernel(device: &Device) -> Result<()> {
    let (stream, layout) = (device.stream()?, Layout::new(LEN, LEN));
    let mut data = holding(&stream, 0)?;
    let error = fails!(
        stream.launch(gain_frames(Port::NEW)),
        Error::Frame(FrameError::OnlyResident { .. })
    );
    assert_mentions(error, &["gain_frames", "FrameLoop::resident"]);
    fails!(
        device.record(|g| g.launch(gain_frames(Port::NEW))),
        Error::Frame(FrameError::OnlyResident { .. })
    );

    // Neither an ordinary kernel, nor one whose frames are of other sizes.
    for call in [add(&mut data, 1), echo_frames(Port::NEW)] {
        let frames = FrameLoop::resident(device.stream()?, layout, (), |_: Port<u32, u8>| call);
        fails!(frames, Error::Frame(FrameError::NotResident { .. }));
    }
    let start = |layout, grid: u32| {
        FrameLoop::resident(device.stream()?, layout, 1.0, |port| {
            gain_frames(port).grid(grid)
        })
    };
    fails!(start(layout, 2), Error::Frame(FrameError::OneBlock { .. }));
    let error = fails!(
        start(Layout::new(1 << 15, 1 << 15), 1),
        Error::Frame(FrameError::TooLarge { .. })
    );
    assert_mentions(error, &["262148", "FrameLoop::replayed"]);
    fails!(
        start(layout, 1)?.set_watchdog(Duration::ZERO),
        Error::Frame(FrameError::Watchdog { .. })
    );
    Ok(())
}

fn a_return_ahead_of_a_barrier_is_reported(device: &Device) -> Result<()> {
    let mut frames = FrameLoop::resident(device.stream()?, Layout::new(1, 1), (), hasty_frames)?;
    let error = frames.exchange(&[0]).unwrap_err();
    assert!(
        matches!(&error, Error::Fault(Fault::Emulator(fault)) if matches!(fault.kind, FaultKind::Deadlock { .. })),
        "{error}"
    );
    Ok(())
}

fn an_earlier_panic_in_its_stream_costs_one_frame(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let past_the_end = holding(&stream, 1000)?;
    stream.launch(look_up(
        &past_the_end,
        &past_the_end,
        &mut holding(&stream, 0)?,
    ))?;
    let mut frames = FrameLoop::resident(stream, Layout::new(1, 1), (), echo_frames)?;
    fails!(frames.exchange(&[1]), Error::Panic(_));
    assert_eq!(*frames.exchange(&[2])?, [2]);
    Ok(())
}

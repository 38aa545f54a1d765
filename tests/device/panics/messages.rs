//! What a panic says, and what it leaves running.

use std::panic::{self, UnwindSafe};
use std::sync::Once;

use anyhow::Result;
use warpsmith::{Arg, Device, Error, LaunchConfig};
use warpsmith_fixtures_panics::panics::{self, FORMATTED_WAYS, LOOK_UP_LINE, PLAIN_WAYS};
use warpsmith_tests::assert_mentions;

use super::panic_of;
use crate::{Needs, cases};

cases! {
    a_bad_index_is_an_error_and_the_device_goes_on,
    a_panic_names_its_block_and_thread,
    plain_panics_say_what_the_host_would,
    formatted_panics_say_what_the_host_would,
    a_long_message_is_cut_between_characters,
    a_panic_within_a_panic_keeps_the_first,
    a_check_before_a_barrier_lets_all_see_the_value,
    a_waiting_thread_sees_its_own_launchs_panic,
    a_scan_ends_when_a_block_panics,
    a_panic_ends_its_block_at_the_next_barrier,
    a_foreign_host_gets_a_trap: Needs::Isolation,
    only_kernels_that_can_panic_pay_for_it: Needs::Emulator,
}

fn a_bad_index_is_an_error_and_the_device_goes_on(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut out) = (stream.upload(&[5, 6, 7])?, stream.zeros(5000)?);
    let mut indices = vec![1; 5000];
    indices[3210] = 1 << 30;
    let bad = stream.upload(&indices)?;
    // Aligned buffers take one entry point, and others the other.
    for start in [0, 1] {
        stream.launch(panics::look_up(
            &table,
            &bad.view(start..)?,
            &mut out.view_mut(start..)?,
        ))?;
        let error = stream.synchronize().unwrap_err();
        let place = format!("panics.rs:{LOOK_UP_LINE}:25");
        assert_mentions(&error, &["`look_up`", &place, "block [", "thread ["]);
        let message = panic_of::<()>(Err(error)).message;
        assert_eq!(
            message,
            "index out of bounds: the len is 3 but the index is 1073741824"
        );
    }
    stream.launch(panics::look_up(&table, &stream.zeros(5000)?, &mut out))?;
    assert_eq!(stream.download(&out)?, [5; 5000]);
    Ok(stream.synchronize()?)
}

fn a_panic_names_its_block_and_thread(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (block, thread) = ([3, 1, 2], [6, 4, 1]);
    stream.launch(
        panics::fail_at(block, thread)
            .grid((4, 2, 3))
            .block((8, 5, 2)),
    )?;
    let panic = panic_of(stream.synchronize());
    assert_eq!(
        (panic.kernel, panic.block, panic.thread),
        ("fail_at", block, thread)
    );
    Ok(())
}

fn host_message(fail: impl FnOnce() -> u32 + UnwindSafe) -> String {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !info
                .location()
                .is_some_and(|at| at.file().ends_with("src/panics.rs"))
            {
                usual(info);
            }
        }));
    });
    let payload = panic::catch_unwind(fail).unwrap_err();
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.unwrap_or_else(|| *payload.downcast().unwrap())
}

fn plain_panics_say_what_the_host_would(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (n, mut out) = (stream.upload(&[7; 300])?, stream.zeros(300)?);
    for way in 0..PLAIN_WAYS {
        stream.launch(panics::plainly(way, &n, &mut out))?;
        let panic = panic_of(stream.download(&out));
        let expected = match way {
            11 | 12 => "min > max, or either was NaN".to_owned(),
            13 => "byte range 7..10 is not within the string, or splits a character".to_owned(),
            _ => host_message(|| panics::fail_plainly(way, 7)),
        };
        assert_eq!(panic.message, expected);
        // `clamp` names itself as the place, on the host too.
        assert!(
            panic.file.ends_with("src/panics.rs") || matches!(way, 11 | 12),
            "{panic}"
        );
    }
    Ok(())
}

fn formatted_panics_say_what_the_host_would(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for way in 0..FORMATTED_WAYS {
        stream.launch(panics::with_format(way, 7).grid(1).block(1024))?;
        let expected = host_message(|| panics::fail_with_format(way, 7));
        assert_eq!(panic_of(stream.synchronize()).message, expected);
    }
    Ok(())
}

fn a_long_message_is_cut_between_characters(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (len, end) in [(5000, "…"), (351, ""), (352, "…")] {
        stream.launch(panics::at_length(len).grid(1))?;
        assert_eq!(
            panic_of(stream.synchronize()).message,
            format!(">{}{end}", "é".repeat(351))
        );
    }
    Ok(())
}

fn a_panic_within_a_panic_keeps_the_first(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    stream.launch(panics::twice().grid(2))?;
    assert_eq!(panic_of(stream.synchronize()).message, "the first");
    Ok(())
}

fn a_check_before_a_barrier_lets_all_see_the_value(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut out) = (stream.upload(&[5, 6, 7])?, stream.zeros(100)?);
    let mut broadcast = |index| {
        stream.launch(panics::broadcast(&table, index, &mut out).grid(1))?;
        stream.download(&out)
    };
    assert_eq!(broadcast(2)?, [7; 100]);
    // The barrier does not wait for the thread that panicked.
    assert_eq!(panic_of(broadcast(3)).thread, [0; 3]);
    Ok(())
}

fn a_waiting_thread_sees_its_own_launchs_panic(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // Twice, since a slot is used again.
    for (should_panic, polls) in [(1, 1 << 20), (0, 100), (1, 1 << 20), (0, 100)] {
        let mut saw = device.pinned::<u32>(32)?;
        let first = saw.read()?.as_ptr();
        // SAFETY: there is an element for each thread of a block.
        stream.launch(unsafe {
            panics::watch(LaunchConfig::new(2, 32), should_panic, polls, &mut saw)
        })?;
        assert_eq!(stream.synchronize().is_err(), should_panic == 1);
        // SAFETY: the launch has finished. No guard would lend out what it spoiled.
        let found = unsafe { first.cast::<[u32; 32]>().read_volatile() };
        assert_eq!(found, [should_panic; 32]);
    }
    Ok(())
}

fn a_scan_ends_when_a_block_panics(device: &Device) -> Result<()> {
    const LEN: usize = 60_000;
    let stream = device.stream()?;
    let (table, mut sums) = (stream.upload(&[1])?, stream.zeros(LEN)?);
    // Whole blocks end early, and those after them wait for their totals.
    let bad = Vec::from_iter((0..LEN).map(|index| u32::from(index < LEN / 2)));
    stream.launch(panics::scan_of_look_up(
        &table,
        &stream.upload(&bad)?,
        &mut sums,
    ))?;
    assert_mentions(panic_of(stream.download(&sums)), &["index out of bounds"]);

    stream.launch(panics::scan_of_look_up(
        &table,
        &stream.zeros(LEN)?,
        &mut sums,
    ))?;
    assert!(stream.download(&sums)?.into_iter().eq(1..=LEN as u32));
    Ok(())
}

fn a_foreign_host_gets_a_trap(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut out) = (stream.upload(&[5, 6, 7])?, stream.zeros::<u32>(1)?);
    let ptx = panics::look_up(&table, &table, &mut out)
        .kernel()
        .ptx()
        .unwrap();
    let function = device.load(ptx)?.function("look_up")?;
    let mut look_up = |index: u32| {
        let indices = stream.upload(&[index])?;
        let args = [
            Arg::slice(&table),
            Arg::slice(&indices),
            Arg::slice_mut(&mut out),
        ];
        // SAFETY: the kernel is safe, and these are its parameters.
        unsafe { stream.launch_raw(&function, LaunchConfig::new(1, 32), &args)? };
        stream.download(&out)
    };
    assert_eq!(look_up(2)?, [7]);
    assert!(matches!(look_up(3), Err(Error::Fault(_))));
    Ok(())
}

fn only_kernels_that_can_panic_pay_for_it(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut out) = (stream.zeros(0)?, stream.zeros(0)?);
    let flip = warpsmith_tests::without_paths(panics::flip(&x, &mut out).kernel().ptx().unwrap());
    // The note of what it overwrites is no code.
    let flip = flip.replace("// warpsmith facts", "");
    for word in ["warpsmith", ".func", "exit", "trap"] {
        assert!(!flip.contains(word), "`{word}` is in:\n{flip}");
    }
    let plainly =
        warpsmith_tests::without_paths(panics::plainly(0, &x, &mut out).kernel().ptx().unwrap());
    for word in ["3fmt", ".local", "callprototype", "stack bytes"] {
        assert!(!plainly.contains(word), "`{word}` is in:\n{plainly}");
    }
    Ok(())
}

fn a_panic_ends_its_block_at_the_next_barrier(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut out = stream.zeros(1)?;
    stream.launch(panics::follow(&stream.upload(&[0, 2, 0])?, 1, &mut out).grid(1))?;
    assert_eq!(stream.download(&out)?, [2]);
    stream.launch(panics::follow(&stream.upload(&[0, 2, 9])?, 1, &mut out).grid(1))?;
    assert!(
        panic_of(stream.download(&out))
            .message
            .ends_with("index is 9")
    );

    // Thread 1 is the one that would hand the sum to the second warp.
    let (table, mut indices) = (stream.upload(&[1])?, [0; 64]);
    stream.launch(panics::branch_on_a_sum(&table, &stream.upload(&indices)?, &mut out).grid(1))?;
    assert_eq!(stream.download(&out)?, [64]);
    indices[1] = 5;
    stream.launch(panics::branch_on_a_sum(&table, &stream.upload(&indices)?, &mut out).grid(1))?;
    assert_eq!(panic_of(stream.download(&out)).thread, [1, 0, 0]);
    Ok(())
}

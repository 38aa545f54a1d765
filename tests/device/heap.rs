//! A panic loses no memory on the heap.

use anyhow::Result;
use warpsmith::{Buffer, Call, Device, Error, LaunchConfig};
use warpsmith_fixtures_panics::heap::{
    WORDS, keep_and_panic, logged_scratch, scattered_scratch, scratch, scratch_at_a_barrier,
    summed_scratch, take_kept, trade_blocks,
};
use warpsmith_tests::assert_mentions;

use crate::support::fails;
use crate::{Needs, cases};

cases! {
    a_thread_that_panics_frees_its_memory: Needs::Quiet,
    blocks_are_freed_from_any_depth_and_after_any_history: Needs::Quiet,
    threads_that_a_barrier_ends_free_theirs: Needs::Quiet,
    a_block_that_a_static_holds_outlives_a_panic: Needs::Quiet,
    a_number_in_a_static_keeps_no_block_alive: Needs::Quiet,
    a_panic_frees_what_was_not_handed_to_a_static: Needs::Quiet,
    a_block_that_another_thread_frees_is_used_again: Needs::Quiet,
}

/// Each launch that panics has a quarter of a MiB or so, and together they have twice the heap.
fn outlasts_panics(
    device: &Device,
    message: &str,
    call: impl for<'a> Fn(&'a Buffer<u32>, &'a mut Buffer<u32>) -> Call<'a>,
) -> Result<()> {
    let stream = device.stream()?;
    let (bad, good) = (stream.upload(&[WORDS as u32; 256])?, stream.zeros(256)?);
    let mut out = stream.zeros(256)?;
    for _ in 0..64 {
        stream.launch(call(&bad, &mut out).grid(1).block(64))?;
        assert_mentions(fails!(stream.synchronize(), Error::Panic(_)), &[message]);
    }
    let mut out = stream.zeros(256)?;
    stream.launch(call(&good, &mut out).grid(1).block(64))?;
    assert_eq!(stream.download(&out)?, [1; 256]);
    Ok(())
}

fn a_thread_that_panics_frees_its_memory(device: &Device) -> Result<()> {
    outlasts_panics(device, "out of bounds", |at, out| scratch(at, out))
}

fn blocks_are_freed_from_any_depth_and_after_any_history(device: &Device) -> Result<()> {
    outlasts_panics(device, "out of bounds", |at, out| {
        scattered_scratch(at, out)
    })
}

fn threads_that_a_barrier_ends_free_theirs(device: &Device) -> Result<()> {
    outlasts_panics(device, "first < WORDS", |at, out| {
        scratch_at_a_barrier(at, out)
    })
}

fn a_block_that_a_static_holds_outlives_a_panic(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    stream.launch(keep_and_panic(77).grid(1).block(1))?;
    fails!(stream.synchronize(), Error::Panic(_));
    let mut out = stream.zeros(1)?;
    // SAFETY: one thread takes the one box.
    stream.launch(unsafe { take_kept(LaunchConfig::new(1, 1), &mut out) })?;
    assert_eq!(stream.download(&out)?, [77]);
    Ok(())
}

fn a_number_in_a_static_keeps_no_block_alive(device: &Device) -> Result<()> {
    outlasts_panics(device, "out of bounds", |at, out| summed_scratch(at, out))
}

fn a_panic_frees_what_was_not_handed_to_a_static(device: &Device) -> Result<()> {
    outlasts_panics(device, "out of bounds", |at, out| logged_scratch(at, out))
}

fn a_block_that_another_thread_frees_is_used_again(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    // Each round takes a MiB.
    for _ in 0..4 {
        let mut sums = stream.zeros(2)?;
        stream.launch(trade_blocks(21, &mut sums).grid(1))?;
        assert_eq!(stream.download(&sums)?, [210; 2]);
    }
    Ok(())
}

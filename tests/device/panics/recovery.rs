//! How an error names spoiled memory, and what makes that sound again.

use anyhow::Result;
use warpsmith::realtime::{FrameLoop, Layout};
use warpsmith::{Buffer, Device, Error, Panic, Stream};
use warpsmith_fixtures::steps::add;
use warpsmith_fixtures_panics::panics::{broadcast, flip, look_up};
use warpsmith_tests::{allocations, assert_mentions};

use super::panic_of;
use crate::cases;
use crate::graphs::recorded;
use crate::support::{fails, on_each_schedule};

cases! {
    the_error_names_the_way_from_the_panic_to_what_was_read,
    a_node_is_named_for_the_kernel_that_it_has_now,
    accepted_memory_keeps_its_values_and_spoils_nothing,
    accepting_is_ordered_among_streams_and_covers_only_its_view,
    a_frame_loop_goes_on_once_its_state_is_accepted,
    a_body_neither_clears_nor_spreads_the_poison_on_its_output,
    the_cost_of_spoiled_views_grows_with_their_number,
}

/// A hundred sevens, which a panic has spoiled without writing any.
fn spoiled_cache(stream: &Stream) -> Result<Buffer<u32>> {
    let mut cache = stream.upload(&[7; 100])?;
    stream.launch(broadcast(&stream.zeros(1)?, 5, &mut cache).grid(1))?;
    Ok(cache)
}

fn arguments(panic: &Panic) -> Vec<Option<(&str, &str)>> {
    panic.spoiled.iter().map(|memory| memory.argument).collect()
}

fn the_error_names_the_way_from_the_panic_to_what_was_read(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let cache = spoiled_cache(&stream)?;
    let (mut flipped, mut host) = (stream.zeros(100)?, device.pinned(100)?);
    stream.launch(flip(&cache, &mut flipped))?;
    stream.copy(&mut host, &flipped)?;
    let (origin, between) = (Some(("broadcast", "out")), Some(("flip", "out")));

    for panic in [
        panic_of(stream.synchronize()),
        panic_of(stream.download(&cache.view(3..4)?)),
    ] {
        assert_eq!(arguments(&panic), [origin]);
        assert!(panic.spoiled[0].overlaps(&cache) && !panic.spoiled[0].overlaps(&flipped));
        let place = format!("(400 bytes at {:#x})", cache.address());
        let name = "argument `out` of kernel `broadcast`";
        assert_mentions(panic, &["the index is 5", name, &place, "accept_spoiled"]);
    }
    let panic = panic_of(stream.download(&flipped));
    assert_eq!(arguments(&panic), [origin, between]);
    let panic = panic_of(host.read());
    assert_eq!(arguments(&panic), [origin, between, None]);
    assert!(panic.spoiled[2].overlaps(&host));
    Ok(())
}

fn a_node_is_named_for_the_kernel_that_it_has_now(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (cache, mut out, mut other) = (
        spoiled_cache(&stream)?,
        stream.zeros(100)?,
        stream.zeros(100)?,
    );
    let (mut graph, node) = device.record(|g| g.launch(flip(&cache, &mut out)))?;
    let last_name = |graph: &mut _, memory: &Buffer<u32>| {
        stream.replay(graph)?;
        let last = panic_of(stream.download(memory)).spoiled.pop().unwrap();
        assert!(last.overlaps(memory));
        anyhow::Ok(last.argument)
    };
    assert_eq!(last_name(&mut graph, &out)?, Some(("flip", "out")));
    graph.set(node, flip(&cache, &mut other))?;
    assert_eq!(last_name(&mut graph, &other)?, Some(("flip", "out")));
    graph.set(node, look_up(&cache, &cache, &mut other))?;
    assert_eq!(last_name(&mut graph, &other)?, Some(("look_up", "out")));
    Ok(())
}

fn accepted_memory_keeps_its_values_and_spoils_nothing(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut cache, mut answer) = (spoiled_cache(&stream)?, stream.zeros(100)?);
    stream.launch(broadcast(&cache, 1, &mut answer).grid(1))?;
    panic_of(stream.download(&answer));

    stream.accept_spoiled(&mut cache)?;
    assert_eq!(stream.download(&cache)?, [7; 100]);
    panic_of(stream.download(&answer));
    stream.accept_spoiled(&mut answer)?;
    stream.launch(broadcast(&cache, 1, &mut answer).grid(1))?;
    assert_eq!(stream.download(&answer)?, [7; 100]);

    let foreign = &mut Device::emulator()?.stream()?.zeros::<u32>(1)?;
    let error = fails!(stream.accept_spoiled(foreign), Error::WrongDevice { .. });
    assert_mentions(error, &["the memory to accept"]);
    Ok(stream.synchronize()?)
}

fn accepting_is_ordered_among_streams_and_covers_only_its_view(device: &Device) -> Result<()> {
    on_each_schedule(device, |_, [a, b, c]| {
        let (mut before, mut after) = (c.zeros(10)?, c.zeros(10)?);
        let mut cache = spoiled_cache(&a)?;
        c.launch(flip(&cache.view(10..20)?, &mut before))?;
        b.accept_spoiled(&mut cache.view_mut(10..20)?)?;
        c.launch(flip(&cache.view(10..20)?, &mut after))?;
        assert_eq!(c.download(&after)?, [!7; 10]);
        // Accepting is not being told.
        panic_of(a.synchronize());
        panic_of(c.download(&before));
        panic_of(c.download(&cache.view(9..20)?));
        panic_of(c.download(&cache.view(10..21)?));

        b.accept_spoiled(&mut cache)?;
        a.launch(broadcast(&after, 10, &mut cache).grid(1))?;
        assert_mentions(panic_of(b.download(&cache)), &["the index is 10"]);
        Ok(())
    })
}

fn a_frame_loop_goes_on_once_its_state_is_accepted(device: &Device) -> Result<()> {
    let other = device.stream()?;
    let mut cache = other.upload(&[7; 100])?;
    let mut frames = FrameLoop::replayed([device.stream()?], Layout::new(1, 1), |g, slot| {
        g.launch(look_up(&cache, slot.input, slot.output))
    })?;
    other.launch(broadcast(&other.zeros(1)?, 5, &mut cache).grid(1))?;
    for _ in 0..2 {
        assert!(panic_of(frames.exchange(&[3])).spoiled[0].overlaps(&cache));
    }
    other.accept_spoiled(&mut cache)?;
    assert_eq!(*frames.exchange(&[3])?, [7]);
    Ok(())
}

fn a_body_neither_clears_nor_spreads_the_poison_on_its_output(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut cache, ones) = (spoiled_cache(&stream)?, stream.upload(&[1; 100])?);
    let (flag, mut count) = (stream.upload(&[1])?, stream.zeros(1)?);
    let (body, _) = recorded(device, |g| {
        g.launch(flip(&ones, &mut cache))?;
        g.launch(add(&mut count, 1))
    })?;
    // The loop's bound is over once it is reported, and must not take the panic with it.
    stream.replay(&mut device.record(|g| g.while_loop(&flag, 2, body))?.0)?;
    fails!(stream.download(&count), Error::TurnLimit { .. });
    assert_eq!(stream.download(&count)?, [2]);
    assert_eq!(panic_of(stream.download(&cache)).kernel, "broadcast");
    Ok(())
}

/// It counts the bytes that the host allocates, which grow with the square of the number of views
/// if each step copies the list of them.
fn the_cost_of_spoiled_views_grows_with_their_number(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let cache = spoiled_cache(&stream)?;
    let cost = |views: usize| {
        let mut out = stream.zeros(2 * views)?;
        let before = allocations::bytes_so_far();
        for at in (0..views).map(|view| 2 * view) {
            stream.copy(&mut out.view_mut(at..=at)?, &cache.view(..1)?)?;
        }
        for at in 0..2 * views {
            assert_eq!(stream.download(&out.view(at..=at)?).is_ok(), at % 2 == 1);
        }
        anyhow::Ok(allocations::bytes_so_far() - before)
    };
    let (few, many) = (cost(500)?, cost(5000)?);
    assert!(many < 15 * few, "{few} bytes, and then {many}");
    Ok(())
}

//! Reserved multiprocessors, as kernels see them in `%smid`.

use std::collections::BTreeSet;
use std::thread;

use anyhow::Result;
use warpsmith::{Buffer, Call, Device, Error, Partition, Priority, Stream, Update};
use warpsmith_fixtures::steps::append;
use warpsmith_fixtures::target::multiprocessor;
use warpsmith_fixtures_panics::heap::{WORDS, scratch};
use warpsmith_fixtures_panics::panics::look_up;
use warpsmith_fixtures_panics::statics::{apply_gain, set_gain};
use warpsmith_tests::assert_mentions;

use crate::support::{fails, holding, slow_copy, value_of};
use crate::{Needs, cases};

cases! {
    streams_keep_to_their_own_sms: Needs::Quiet,
    graphs_stay_inside_through_every_change,
    children_and_bodies_stay_inside,
    counts_are_rounded_up_or_refused: Needs::Quiet,
    a_graph_is_refused_outside_its_partition,
    recordings_of_two_partitions_do_not_mix,
    memory_is_ordered_between_partitions,
    work_outlives_its_partition,
    a_stream_gives_a_signal_after_its_work,
    events_of_two_partitions_are_timed_against_each_other,
    threads_share_a_partition,
    a_static_is_the_same_in_every_partition: Needs::Quiet,
    a_kernel_panics_in_a_partition: Needs::Quiet,
    a_kernel_allocates_in_a_partition: Needs::Quiet,
}

const BLOCK: u32 = 32;

/// Memory for [`probe`], with enough blocks to reach every SM that they may.
fn room(stream: &Stream) -> Result<Buffer<u32>> {
    let blocks = if stream.device().is_gpu() {
        1 << 14
    } else {
        1 << 8
    };
    // A thread has four elements.
    Ok(stream.upload(&vec![u32::MAX; blocks * 4 * BLOCK as usize])?)
}

fn probe(room: &mut Buffer<u32>) -> Call<'_> {
    multiprocessor(room).block(BLOCK)
}

/// The SMs that have written. It leaves the memory as it was made.
fn seen(stream: &Stream, room: &mut Buffer<u32>) -> Result<BTreeSet<u32>> {
    let mut all = stream.download(room)?;
    all.dedup();
    let sms = BTreeSet::from_iter(all);
    assert!(!sms.contains(&u32::MAX), "the kernel did not run");
    stream.fill(room, u32::MAX)?;
    Ok(sms)
}

fn sms_of(stream: &Stream) -> Result<BTreeSet<u32>> {
    let mut room = room(stream)?;
    stream.launch(probe(&mut room))?;
    seen(stream, &mut room)
}

/// Each partition with a stream, and the SMs that only the other's work may use.
fn sides(device: &Device) -> Result<[(Partition, Stream, BTreeSet<u32>); 2]> {
    let (reserved, rest) = device.partition(8)?;
    let (ours, theirs) = (reserved.stream()?, rest.stream()?);
    let barred = [sms_of(&theirs)?, sms_of(&ours)?];
    Ok([
        (reserved, ours, barred[0].clone()),
        (rest, theirs, barred[1].clone()),
    ])
}

#[track_caller]
fn assert_keeps_out(sms: BTreeSet<u32>, barred: &BTreeSet<u32>) {
    assert!(sms.is_disjoint(barred), "{sms:?} has some of {barred:?}");
}

fn streams_keep_to_their_own_sms(device: &Device) -> Result<()> {
    let (reserved, rest) = device.partition(8)?;
    let urgent = reserved.stream_with(Priority::Highest)?;
    assert_eq!(urgent.priority(), *device.priorities().start());
    assert_eq!(urgent.partition(), Some(&reserved));
    assert_eq!(device.stream()?.partition(), None);

    let (ours, theirs) = (sms_of(&urgent)?, sms_of(&rest.stream()?)?);
    assert_eq!(
        [ours.len(), theirs.len()],
        [&reserved, &rest].map(|side| side.sm_count() as usize)
    );
    assert_eq!(sms_of(&device.stream()?)?, &ours | &theirs);
    assert_keeps_out(ours, &theirs);
    Ok(())
}

fn graphs_stay_inside_through_every_change(device: &Device) -> Result<()> {
    for (partition, stream, barred) in sides(device)? {
        let (mut first, mut second) = (room(&stream)?, room(&stream)?);
        let check = |graph: &mut _, room: &mut _| {
            stream.replay(graph)?;
            seen(&stream, room).map(|sms| assert_keeps_out(sms, &barred))
        };
        let (mut graph, node) = partition.record(|g| g.launch(probe(&mut first)))?;
        graph.upload(&stream)?;
        check(&mut graph, &mut first)?;
        graph.set(node, probe(&mut second))?;
        check(&mut graph, &mut second)?;
        graph.enable(node, false)?;
        graph.enable(node, true)?;
        check(&mut graph, &mut second)?;

        let mut g = stream.recording();
        g.launch(probe(&mut first))?;
        graph.update(&g)?;
        check(&mut graph, &mut first)?;
        let fill = g.fill(&mut second, 0)?;
        let copy = g.copy(&mut second, &first)?;
        assert!(matches!(graph.update_or_rebuild(&g)?, Update::Rebuilt(_)));
        graph.set_fill(fill, &mut second, 1)?;
        graph.set_copy(copy, &mut second, &first)?;
        check(&mut graph, &mut second)?;
    }
    Ok(())
}

fn children_and_bodies_stay_inside(device: &Device) -> Result<()> {
    for (partition, stream, barred) in sides(device)? {
        let mut rooms = [room(&stream)?, room(&stream)?, room(&stream)?];
        let (mut go_on, [mut child, mut then, mut turn]) =
            (stream.zeros(1)?, [(); 3].map(|()| partition.recording()));
        child.launch(probe(&mut rooms[0]))?;
        let inner = then.launch(probe(&mut rooms[1]))?;
        turn.launch(probe(&mut rooms[2]))?;
        turn.copy(&mut go_on, &stream.zeros(1)?)?;
        let (mut graph, _) = partition.record(|g| {
            g.child(child)?;
            g.fill(&mut go_on, 1)?;
            g.if_then(&go_on, then)?;
            g.while_loop(&go_on, 2, turn)
        })?;
        for _ in 0..2 {
            stream.replay(&mut graph)?;
            for room in &mut rooms {
                assert_keeps_out(seen(&stream, room)?, &barred);
            }
            rooms[1] = room(&stream)?;
            graph.set(inner, probe(&mut rooms[1]))?;
        }
    }
    Ok(())
}

fn counts_are_rounded_up_or_refused(device: &Device) -> Result<()> {
    let (least, rest) = device.partition(1)?;
    let (group, total) = (least.sm_count(), least.sm_count() + rest.sm_count());
    assert!(
        group > 1
            && device
                .info()
                .multiprocessors
                .is_none_or(|count| count == total)
    );
    assert_eq!(sms_of(&least.stream()?)?.len(), group as usize);
    assert_eq!(device.partition(group)?, (least.clone(), rest));
    let (larger, _) = device.partition(group + 1)?;
    assert!(larger.sm_count() > group && larger != least);

    // One less than all is rounded up to them, or beyond.
    for asked in [0, total - 1, total, total + 1, u32::MAX] {
        let error = fails!(device.partition(asked), Error::SmCount { .. });
        assert_mentions(error, &[&format!("{asked} of the device's {total} SMs")]);
    }
    Ok(())
}

fn a_graph_is_refused_outside_its_partition(device: &Device) -> Result<()> {
    let (reserved, rest) = device.partition(8)?;
    let streams = [device.stream()?, reserved.stream()?, rest.stream()?];
    let names = [
        "the whole device".to_owned(),
        reserved.to_string(),
        rest.to_string(),
    ];
    assert_eq!(
        names[1],
        format!("the {} reserved SMs", reserved.sm_count())
    );
    let mut data = holding(&streams[0], 0)?;
    for (own, digit) in (0..3).zip(1..) {
        let mut g = streams[own].recording();
        g.launch(append(&mut data, digit))?;
        let mut graph = g.instantiate()?;
        for other in (0..3).filter(|other| *other != own) {
            let error = fails!(
                streams[other].replay(&mut graph),
                Error::WrongPartition { .. }
            );
            assert_mentions(
                error,
                &[
                    &format!("graph is for {}", names[own]),
                    &format!("stream is for {}", names[other]),
                ],
            );
            fails!(graph.upload(&streams[other]), Error::WrongPartition { .. });
        }
        streams[own].replay(&mut graph)?;
    }
    assert_eq!(value_of(&streams[0], &data)?, 123);

    let mut foreign = Device::emulator()?
        .partition(8)?
        .0
        .recording()
        .instantiate()?;
    fails!(streams[1].replay(&mut foreign), Error::WrongDevice { .. });
    Ok(())
}

fn recordings_of_two_partitions_do_not_mix(device: &Device) -> Result<()> {
    let (reserved, rest) = device.partition(8)?;
    let streams = [device.stream()?, reserved.stream()?, rest.stream()?];
    let flag = streams[0].zeros(1)?;
    for (own, other) in [(0, 1), (1, 0), (1, 2)] {
        let (mut g, other) = (streams[own].recording(), || streams[other].recording());
        fails!(g.child(other()), Error::WrongPartition { .. });
        fails!(g.if_then(&flag, other()), Error::WrongPartition { .. });
        fails!(
            g.while_loop(&flag, 1, other()),
            Error::WrongPartition { .. }
        );
        let mut graph = g.instantiate()?;
        fails!(graph.update(&other()), Error::WrongPartition { .. });
        fails!(
            graph.update_or_rebuild(&other()),
            Error::WrongPartition { .. }
        );
        graph.update(&streams[own].recording())?;
    }
    Ok(())
}

fn memory_is_ordered_between_partitions(device: &Device) -> Result<()> {
    let (reserved, rest) = device.partition(8)?;
    let (urgent, background) = (reserved.stream()?, rest.stream()?);
    let (mut first, mut second) = (holding(&urgent, 1)?, holding(&background, 0)?);
    let ready = device.signal("ready")?;
    let (mut giver, _) = reserved.record(|g| {
        g.launch(append(&mut first, 2))?;
        g.signal(&ready)
    })?;
    let (mut taker, _) = rest.record(|g| {
        g.wait(&ready)?;
        g.launch(slow_copy(device, &first, &mut second))
    })?;
    urgent.replay(&mut giver)?;
    background.replay(&mut taker)?;
    urgent.launch(append(&mut first, 3))?;
    assert_eq!(
        [value_of(&urgent, &second)?, value_of(&background, &first)?],
        [12, 123]
    );
    Ok(())
}

fn work_outlives_its_partition(device: &Device) -> Result<()> {
    let whole = device.stream()?;
    let (from, mut to, mut room) = (holding(&whole, 7)?, holding(&whole, 0)?, room(&whole)?);
    let barred = sms_of(&device.partition(8)?.1.stream()?)?;
    {
        let (reserved, _) = device.partition(8)?;
        let (mut graph, _) = reserved.record(|g| g.launch(probe(&mut room)))?;
        let stream = reserved.stream()?;
        drop(reserved);
        stream.launch(slow_copy(device, &from, &mut to))?;
        stream.replay(&mut graph)?;
    }
    assert_eq!(value_of(&whole, &to)?, 7);
    assert_keeps_out(seen(&whole, &mut room)?, &barred);
    Ok(())
}

fn a_stream_gives_a_signal_after_its_work(device: &Device) -> Result<()> {
    let stream = device.partition(8)?.0.stream()?;
    let (from, mut to) = (holding(&stream, 7)?, holding(&stream, 0)?);
    let (start, end) = (device.timed_signal("start")?, device.timed_signal("end")?);
    let (mut taker, _) = device.record(|g| {
        g.wait(&end)?;
        g.launch(append(&mut to, 1))
    })?;
    let whole = device.stream()?;
    for _ in 0..3 {
        stream.signal(&start)?;
        stream.launch(slow_copy(device, &from, &mut to))?;
        stream.signal(&end)?;
        whole.replay(&mut taker)?;
        assert_eq!(value_of(&whole, &to)?, 71);
        assert!(!end.since(&start)?.is_zero());
    }
    Ok(())
}

fn events_of_two_partitions_are_timed_against_each_other(device: &Device) -> Result<()> {
    let (reserved, rest) = device.partition(8)?;
    let streams = [reserved.stream()?, rest.stream()?, device.stream()?];
    let (from, mut to) = (holding(&streams[0], 7)?, holding(&streams[0], 0)?);
    for (first, second) in [(0, 1), (1, 2), (2, 0)] {
        let start = streams[first].record_timed()?;
        streams[second].wait(&start)?;
        streams[second].launch(slow_copy(device, &from, &mut to))?;
        assert!(!streams[second].record_timed()?.since(&start)?.is_zero());
    }
    Ok(())
}

fn threads_share_a_partition(device: &Device) -> Result<()> {
    let (reserved, _) = device.partition(8)?;
    let work = |digit| {
        let stream = reserved.stream()?;
        for _ in 0..20 {
            let mut data = holding(&stream, 0)?;
            let (mut graph, _) = reserved.record(|g| g.launch(append(&mut data, digit)))?;
            stream.launch(append(&mut data, 9))?;
            stream.replay(&mut graph)?;
            assert_eq!(value_of(&stream, &data)?, 90 + digit);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|digit| scope.spawn(move || work(digit)));
        (threads.into_iter()).try_for_each(|thread| thread.join().unwrap())
    })
}

/// Launches a call in a stream, or replays it there as a graph.
fn submit(stream: &Stream, is_graph: bool, call: Call<'_>) -> Result<()> {
    if !is_graph {
        return Ok(stream.launch(call)?);
    }
    let mut recording = stream.recording();
    recording.launch(call)?;
    Ok(stream.replay(&mut recording.instantiate()?)?)
}

/// Runs a check for a stream of each partition and of the whole device, without and with a graph.
fn in_each_place(
    device: &Device,
    mut check: impl FnMut(&Stream, bool) -> Result<()>,
) -> Result<()> {
    let (reserved, rest) = device.partition(8)?;
    for stream in [reserved.stream()?, rest.stream()?, device.stream()?] {
        check(&stream, false)?;
        check(&stream, true)?;
    }
    Ok(())
}

fn a_static_is_the_same_in_every_partition(device: &Device) -> Result<()> {
    let mut gain = 100;
    in_each_place(device, |writer, is_graph| {
        gain += 1;
        let gains = holding(writer, gain)?;
        submit(writer, is_graph, set_gain(0, &gains, 0).grid(1).block(1))?;
        in_each_place(device, |reader, is_graph| {
            let mut x = holding(reader, 1)?;
            submit(reader, is_graph, apply_gain(0, &mut x))?;
            assert_eq!(value_of(reader, &x)?, gain);
            Ok(())
        })
    })
}

fn a_kernel_panics_in_a_partition(device: &Device) -> Result<()> {
    in_each_place(device, |stream, is_graph| {
        let (bad, mut out) = (holding(stream, 99)?, holding(stream, 0)?);
        submit(stream, is_graph, look_up(&bad, &bad, &mut out))?;
        assert_mentions(
            fails!(stream.download(&out), Error::Panic(_)),
            &["the index is 99"],
        );
        Ok(stream.synchronize()?)
    })
}

fn a_kernel_allocates_in_a_partition(device: &Device) -> Result<()> {
    in_each_place(device, |stream, is_graph| {
        let (bad, good) = (stream.upload(&[WORDS as u32; 64])?, stream.zeros(64)?);
        let mut out = stream.zeros(64)?;
        submit(stream, is_graph, scratch(&bad, &mut out))?;
        assert_mentions(
            fails!(stream.synchronize(), Error::Panic(_)),
            &["out of bounds"],
        );
        let mut out = stream.zeros(64)?;
        submit(stream, is_graph, scratch(&good, &mut out))?;
        assert_eq!(stream.download(&out)?, [1; 64]);
        Ok(())
    })
}

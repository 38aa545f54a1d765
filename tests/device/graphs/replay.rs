//! A replay's order, its memory and its panics.

use std::sync::Mutex;
use std::{mem, thread};

use anyhow::Result;
use warpsmith::{Device, Error, GraphError, LaunchConfig};
use warpsmith_fixtures::steps::{accumulate, add, append};
use warpsmith_fixtures_panics::panics::{flip, look_up};
use warpsmith_kernels as kernels;

use crate::panics::panic_of;
use crate::support::{LEN, fails, holding, on_each_schedule, scale, scaling, slow_copy, value_of};
use crate::{Needs, cases};

cases! {
    a_graph_keeps_what_it_uses,
    a_dropped_graph_finishes,
    replays_are_ordered_like_launches,
    reductions_and_tallies_start_afresh_at_each_replay,
    copies_go_in_every_direction,
    the_host_and_a_replay_take_turns_at_pinned_memory,
    nothing_is_a_graph_too,
    the_program_goes_on_while_it_records,
    another_devices_objects_are_refused,
    a_panic_in_a_replay_is_that_of_a_launch: Needs::Quiet,
    each_queued_replay_has_its_own_outcome: Needs::Quiet,
    panics_stay_with_their_replays_however_many_are_queued: Needs::Quiet,
    threads_share_buffers_and_a_graph,
}

fn a_graph_keeps_what_it_uses(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut out = stream.zeros::<f32>(3)?;
    let (mut graph, _) = device.record(|g| {
        let scale = scale(device)?;
        let (mut host, mut temporary) = (device.pinned(3)?, stream.zeros::<f32>(3)?);
        host.write()?.copy_from_slice(&[1.0, 2.0, 3.0]);
        g.copy(&mut temporary, &host)?;
        let args = scaling(2.0, &temporary, &mut out);
        // SAFETY: both buffers have three elements, and there is shared memory for them.
        unsafe { g.launch_raw(&scale, LaunchConfig::new(1, 32).shared_bytes(1024), &args) }
    })?;
    stream.synchronize()?;
    let (pattern, mut host) = (stream.upload(&[9.0_f32; 3])?, device.pinned::<f32>(3)?);
    host.write()?.fill(9.0);
    stream.replay(&mut graph)?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&out)?, [2.0, 4.0, 6.0]);
    assert_eq!(stream.download(&pattern)?, [9.0; 3]);
    Ok(())
}

fn a_dropped_graph_finishes(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, _]| {
        let (source, mut out) = (holding(&b, 1)?, holding(&b, 0)?);
        let (mut graph, _) = device.record(|g| g.launch(slow_copy(device, &source, &mut out)))?;
        a.replay(&mut graph)?;
        drop((graph, source, a));
        let _newcomer = holding(&b, 2)?;
        assert_eq!(value_of(&b, &out)?, 1);
        Ok(())
    })
}

fn replays_are_ordered_like_launches(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, b, c]| {
        let (mut data, mut spare) = (holding(&a, 0)?, holding(&a, 0)?);
        let mut slowly_append = |digit| {
            device.record(|g| {
                g.launch(slow_copy(device, &data, &mut spare))?;
                g.launch(append(&mut spare, digit))?;
                g.copy(&mut data, &spare)
            })
        };
        let ((mut one, _), (mut two, _)) = (slowly_append(1)?, slowly_append(2)?);
        a.replay(&mut one)?;
        b.replay(&mut two)?;
        c.launch(append(&mut data, 3))?;
        b.replay(&mut one)?;
        a.replay(&mut one)?;
        assert_eq!(value_of(&c, &data)?, 12_311);
        Ok(())
    })
}

fn reductions_and_tallies_start_afresh_at_each_replay(device: &Device) -> Result<()> {
    let (stream, len) = (device.stream()?, 20_000);
    let (mut x, bytes) = (stream.zeros::<f32>(len)?, stream.upload(&[7_u8; 100])?);
    let (mut totals, mut sums, mut counts) =
        (stream.zeros(2)?, stream.zeros(len)?, stream.zeros(256)?);
    let (mut graph, _) = device.record(|g| {
        g.launch(kernels::increment(&mut x, 1.0))?;
        g.launch(kernels::sum(&x, &mut totals.view_mut(..1)?))?;
        g.launch(kernels::max(&x, &mut totals.view_mut(1..)?))?;
        g.launch(kernels::scan(&x, &mut sums))?;
        g.launch(kernels::histogram(&bytes, &mut counts))
    })?;
    for round in [1.0, 2.0, 3.0] {
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&totals)?, [round * len as f32, round]);
        assert_eq!(stream.download(&sums)?[len - 2], round * (len - 1) as f32);
        assert_eq!(stream.download(&counts)?[6..9], [0, 100, 0]);
    }
    Ok(())
}

fn copies_go_in_every_direction(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let [mut first, mut second, mut third] = [(); 3].map(|()| device.pinned::<u32>(LEN).unwrap());
    let (mut up, mut across) = (holding(&stream, 0)?, holding(&stream, 0)?);
    let (mut graph, _) = device.record(|g| {
        g.copy(&mut up, &first)?;
        g.copy(&mut across, &up)?;
        g.copy(&mut second, &across)?;
        g.launch(add(&mut second, 1))?;
        g.copy(&mut third, &second)
    })?;
    for value in [10, 20] {
        first.write()?.fill(value);
        stream.replay(&mut graph)?;
        assert_eq!(*third.read()?, [value + 1; LEN]);
    }
    Ok(())
}

fn the_host_and_a_replay_take_turns_at_pinned_memory(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, ..]| {
        let (mut input, mut out) = (device.pinned(LEN)?, device.pinned(LEN)?);
        let (mut graph, _) = device.record(|g| g.launch(slow_copy(device, &input, &mut out)))?;
        let mut writing = input.write()?;
        fails!(
            a.replay(&mut graph),
            Error::Graph(GraphError::HostHoldsMemory)
        );
        writing.fill(1);
        drop(writing);

        let reading = input.read()?;
        a.replay(&mut graph)?;
        drop(reading);
        input.write()?.fill(2);
        let results = out.read()?;
        fails!(
            a.replay(&mut graph),
            Error::Graph(GraphError::HostHoldsMemory)
        );
        assert_eq!(*results, [1; LEN]);

        // A leaked guard counts until it cannot be alive.
        mem::forget(results);
        fails!(
            a.replay(&mut graph),
            Error::Graph(GraphError::HostHoldsMemory)
        );
        drop(out.write()?);
        a.replay(&mut graph)?;
        assert_eq!(*out.read()?, [2; LEN]);
        Ok(())
    })
}

fn nothing_is_a_graph_too(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [a, ..]| {
        let (mut none, mut host) = (a.zeros::<u32>(0)?, device.pinned(0)?);
        let (source, mut out) = (holding(&a, 1)?, holding(&a, 0)?);
        a.replay(&mut device.recording().instantiate()?)?;
        let (mut graph, _) = device.record(|g| {
            g.launch(slow_copy(device, &source, &mut out))?;
            g.join();
            g.copy(&mut host, &none)?;
            g.fill(&mut none, 1)?;
            g.launch(add(&mut none, 1))?;
            g.child(device.recording())?;
            g.join();
            g.launch(append(&mut out, 2))
        })?;
        a.replay(&mut graph)?;
        assert_eq!(value_of(&a, &out)?, 12);
        Ok(())
    })
}

fn the_program_goes_on_while_it_records(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut total = holding(&stream, 0)?;
    let (old, _) = device.record(|g| g.launch(add(&mut total, 100)))?;
    let abandoned = device.record(|g| {
        g.launch(add(&mut total, 100))?;
        g.copy(&mut total, &stream.zeros(1)?)
    });
    fails!(abandoned, Error::CopyLength { .. });

    let (mut graph, _) = device.record(|g| {
        let made_here = stream.upload(&[1; LEN])?;
        g.launch(accumulate(&made_here, &mut total))?;
        drop((old, made_here));
        assert_eq!(stream.download(&total)?, [0; LEN]);
        thread::scope(|scope| scope.spawn(|| device.pinned::<u8>(1)).join().unwrap())?;
        let (mut inner, _) = device.record(|g| g.launch(add(&mut total, 10)))?;
        stream.replay(&mut inner)?;
        stream.synchronize()
    })?;
    stream.replay(&mut graph)?;
    stream.replay(&mut graph)?;
    assert_eq!(value_of(&stream, &total)?, 12);
    Ok(())
}

fn another_devices_objects_are_refused(device: &Device) -> Result<()> {
    let (stream, other) = (device.stream()?, Device::emulator()?);
    let (mut ours, mut theirs) = (stream.zeros(0)?, other.stream()?.zeros(0)?);
    let (mut graph, node) = device.record(|g| g.launch(add(&mut ours, 1)))?;
    let mut recording = device.recording();
    let outcomes = [
        recording.launch(add(&mut theirs, 1)).map(drop),
        recording.copy(&mut ours, &theirs).map(drop),
        recording.fill(&mut theirs, 0).map(drop),
        recording.child(other.recording()).map(drop),
        recording.wait(&other.signal("theirs")?).map(drop),
        recording
            .if_then(&other.stream()?.zeros(1)?, device.recording())
            .map(drop),
        graph.set(node, add(&mut theirs, 1)),
        graph.update(&other.recording()),
        graph.upload(&other.stream()?),
        other.stream()?.replay(&mut graph),
        stream.signal(&other.signal("theirs")?),
    ];
    for outcome in outcomes {
        fails!(outcome, Error::WrongDevice { .. });
    }
    Ok(())
}

fn a_panic_in_a_replay_is_that_of_a_launch(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut index) = (holding(&stream, 5)?, stream.upload(&[99])?);
    let [mut out, mut later, mut beside] = [(); 3].map(|()| stream.zeros(1).unwrap());
    stream.launch(look_up(&table, &index, &mut out))?;
    let launched = panic_of(stream.synchronize());

    let (mut graph, _) = device.record(|g| {
        g.launch(look_up(&table, &index, &mut out))?;
        g.launch(flip(&out, &mut later))?;
        g.launch(look_up(&table, &table.view(..1)?, &mut beside))
    })?;
    for _ in 0..3 {
        stream.fill(&mut index, 99)?;
        stream.replay(&mut graph)?;
        assert_eq!(panic_of(stream.synchronize()), launched);
        assert_eq!(panic_of(stream.download(&later)), launched);
        assert_eq!(stream.download(&beside)?, [5]);

        stream.fill(&mut index, 0)?;
        stream.replay(&mut graph)?;
        stream.synchronize()?;
        assert_eq!(stream.download(&later)?, [!5]);
    }
    Ok(())
}

fn each_queued_replay_has_its_own_outcome(device: &Device) -> Result<()> {
    const REPLAYS: usize = 700;
    let stream = device.stream()?;
    let (table, mut index, mut out) = (holding(&stream, 5)?, stream.zeros(1)?, stream.zeros(1)?);
    let (mut graph, _) = device.record(|g| g.launch(look_up(&table, &index, &mut out)))?;
    let (mut results, is_bad) = (stream.zeros(REPLAYS)?, |replay| replay % 7 == 3);
    for replay in 0..REPLAYS {
        stream.fill(
            &mut index,
            if is_bad(replay) {
                1000 + replay as u32
            } else {
                0
            },
        )?;
        stream.replay(&mut graph)?;
        stream.copy(&mut results.view_mut(replay..=replay)?, &out)?;
    }
    for replay in 0..REPLAYS {
        let result = stream.download(&results.view(replay..=replay)?);
        if is_bad(replay) {
            assert!(
                panic_of(result)
                    .message
                    .ends_with(&(1000 + replay).to_string())
            );
        } else {
            assert_eq!(result?, [5]);
        }
    }
    Ok(())
}

/// No borrow keeps a replay from the memory that another thread is launching on.
fn panics_stay_with_their_replays_however_many_are_queued(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (table, mut indices, mut outs) = (stream.upload(&[7])?, stream.zeros(3)?, stream.zeros(3)?);
    // A later graph takes over the records of an earlier one, with rows of another length.
    for kernels in [3, 2, 3] {
        let (mut graph, ()) = device.record(|g| {
            (0..kernels).try_for_each(|at| {
                g.launch(look_up(
                    &table,
                    &indices.view(at..=at)?,
                    &mut outs.view_mut(at..=at)?,
                ))
                .map(drop)
            })
        })?;
        for queued in [1, 5, 2, 11, 3, 11] {
            // 0 is the table's only index, and any other names the replay and the kernel.
            let index = |replay: usize, at: usize| match (queued + replay + 2 * at) % 4 {
                0 => 1 + 10 * replay + at,
                _ => 0,
            };
            let mut seen = stream.zeros(3 * queued)?;
            for replay in 0..queued {
                for at in 0..kernels {
                    stream.fill(&mut indices.view_mut(at..=at)?, index(replay, at) as u32)?;
                }
                stream.replay(&mut graph)?;
                for at in 0..kernels {
                    stream.copy(
                        &mut seen.view_mut(3 * replay + at..=3 * replay + at)?,
                        &outs.view(at..=at)?,
                    )?;
                }
            }
            for (replay, at) in
                (0..queued).flat_map(|replay| (0..kernels).map(move |at| (replay, at)))
            {
                let found = stream.download(&seen.view(3 * replay + at..=3 * replay + at)?);
                match index(replay, at) {
                    0 => assert_eq!(found?, [7]),
                    bad => assert!(
                        panic_of(found)
                            .message
                            .ends_with(&format!("the index is {bad}"))
                    ),
                }
            }
        }
    }
    Ok(())
}

fn threads_share_buffers_and_a_graph(device: &Device) -> Result<()> {
    const THREADS: u32 = 64;
    const ROUNDS: u32 = 6;
    let common = device.stream()?;
    let (mut counter, mut other) = (holding(&common, 0)?, holding(&common, 0)?);
    let mut record = || {
        device.record(|g| {
            g.copy(&mut other, &counter)?;
            g.launch(add(&mut other, 1))?;
            g.copy(&mut counter, &other)
        })
    };
    let graphs = [Mutex::new(record()?.0), Mutex::new(record()?.0)];
    let (counter, passed) = (Mutex::new(counter), Mutex::new(None));
    let work = |thread: u32| -> Result<()> {
        let own = device.stream()?;
        for round in thread..thread + ROUNDS {
            let stream = if round.is_multiple_of(4) {
                &common
            } else {
                &own
            };
            match round % 3 {
                2 => stream.launch(add(&mut *counter.lock().unwrap(), 1))?,
                which => stream.replay(&mut graphs[which as usize].lock().unwrap())?,
            }
            // Each thread drops what another has just used.
            let mut scratch = stream.zeros(LEN)?;
            let (mut graph, _) = device.record(|g| g.launch(accumulate(&other, &mut scratch)))?;
            stream.replay(&mut graph)?;
            let _theirs = passed.lock().unwrap().replace((graph, scratch));
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|thread| scope.spawn(move || work(thread))));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!(
        value_of(&common, &*counter.lock().unwrap())?,
        THREADS * ROUNDS
    );
    Ok(())
}

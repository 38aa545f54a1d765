//! Long runs, and many threads.

use std::sync::Mutex;

use std::thread;

use anyhow::Result;
use warpsmith::Error;
use warpsmith_fixtures::mixing::{mix, risk, stir, total};
use warpsmith_tests::allocations;

use crate::fake::{keep_up, live_handles, settled_handles, streams, swap_context, with_fake};
use crate::tour::FEATURES;

/// Checks that the most that is held in `count` turns is what was held in the first tenth.
fn assert_flat(count: u32, mut turn: impl FnMut(u32) -> Result<()>) -> Result<()> {
    // The numbers of handles and of bytes.
    let mut most = [(0, 0); 2];
    for number in 0..count {
        turn(number)?;
        let (handles, bytes) = &mut most[usize::from(number >= count / 10)];
        *bytes = allocations::bytes_held().max(*bytes);
        if number % 31 == 0 {
            *handles = live_handles().max(*handles);
        }
    }
    let [early, late] = most;
    assert!(
        late.0 <= early.0 && late.1 <= early.1,
        "{early:?} grew to {late:?}"
    );
    Ok(())
}

#[test]
fn a_million_replays_leave_handles_and_memory_flat() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let mut x = stream.zeros(4)?;
        let (mut graph, _) = stream.device().record(|g| g.launch(stir(&mut x, 0, 0)))?;
        assert_flat(1_000_000, |_| Ok(stream.replay(&mut graph)?))
    })
}

#[test]
fn so_do_replays_that_can_panic_in_two_streams_with_and_without_waits() -> Result<()> {
    with_fake(&[], || {
        keep_up();
        let streams = streams::<2>()?;
        let (mut x, y) = (streams[0].zeros(4)?, streams[0].zeros(4)?);
        let signal = streams[0].device().signal("half")?;
        let (mut graph, _) = streams[0].device().record(|g| {
            g.launch(risk(&mut x, &y, 0, 0, 1))?;
            g.signal(&signal)?;
            g.launch(risk(&mut x, &y, 1, 0, 1))
        })?;
        for waits in [false, true] {
            assert_flat(20_000, |turn| {
                let stream = &streams[turn as usize / 3 % 2];
                stream.replay(&mut graph)?;
                if waits {
                    stream.synchronize()?;
                }
                Ok(())
            })?;
        }
        Ok(())
    })
}

#[test]
fn so_do_a_hundred_thousand_updates() -> Result<()> {
    with_fake(&[], || {
        keep_up();
        let [stream] = streams()?;
        let (device, mut x) = (stream.device(), stream.zeros(4)?);
        let (mut graph, node) = device.record(|g| g.launch(stir(&mut x, 0, 0)))?;
        assert_flat(100_000, |turn| {
            match turn % 4 {
                0 => graph.set(node, stir(&mut stream.zeros(8)?, turn, 0))?,
                1 => {
                    let mut g = device.recording();
                    g.launch(stir(&mut x, turn, 0))?;
                    graph.update(&g)?;
                }
                _ => graph.set(node, stir(&mut x, turn, 0))?,
            }
            Ok(stream.replay(&mut graph)?)
        })
    })
}

#[test]
fn so_do_ten_thousand_graphs_that_are_built_and_dropped() -> Result<()> {
    with_fake(&[], || {
        keep_up();
        let [stream] = streams()?;
        let (device, x, signal) = (
            stream.device(),
            stream.zeros(4)?,
            stream.device().signal("s")?,
        );
        assert_flat(10_000, |_| {
            let (mut sum, mut body) = (stream.zeros(1)?, device.recording());
            body.launch(total(&mut sum, &x, 0, 0))?;
            let (mut graph, _) = device.record(|g| {
                g.while_loop(&sum, 2, body)?;
                g.call(|| {});
                g.signal(&signal)
            })?;
            stream.replay(&mut graph)?;
            Ok(stream.synchronize()?)
        })
    })
}

#[test]
fn sixty_four_threads_have_the_right_context_in_every_call() -> Result<()> {
    with_fake(&[], || {
        let streams = streams::<2>()?;
        let (device, input, mut x) = (
            streams[0].device(),
            streams[0].zeros(4)?,
            streams[1].zeros(4)?,
        );
        let (graph, node) = device.record(|g| g.launch(mix(&mut x, &input, 0, 0)))?;
        let (graph, x, passed) = (Mutex::new(graph), Mutex::new(x), Mutex::new(None));
        let work = |thread: usize| {
            // Every other thread belongs to another library, and must get its context back.
            let foreign = thread % 2 * 0xf00;
            swap_context(foreign);
            for turn in thread..thread + FEATURES.len() {
                FEATURES[turn % FEATURES.len()].1(&streams)?;
                let (stream, own) = (&streams[turn % 2], device.stream()?);
                stream.launch(stir(&mut *x.lock().unwrap(), 0, 0))?;
                own.replay(&mut graph.lock().unwrap())?;
                let mut out = own.zeros(4)?;
                (graph.lock().unwrap()).set(node, mix(&mut out, &input, 0, 0))?;
                let theirs = passed.lock().unwrap().replace((own.record()?, own, out));
                drop(theirs);
            }
            assert!(foreign == 0 || swap_context(0) == foreign);
            Ok::<_, Error>(())
        };
        thread::scope(|scope| {
            let threads = Vec::from_iter((0..64).map(|thread| scope.spawn(move || work(thread))));
            (threads.into_iter()).try_for_each(|thread| thread.join().unwrap())
        })?;
        drop((graph, x, passed, input));
        device.synchronize()?;
        drop(streams);
        assert_eq!(settled_handles(0), 0);
        Ok(())
    })
}

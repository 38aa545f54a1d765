//! Host callbacks. The stand-in ends the process at any call from its own thread.

use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use warpsmith::{Arg, Device, Error, Stream};
use warpsmith_fixtures::mixing::{risk, stir, total};
use warpsmith_tests::assert_mentions;

use crate::fake::{finish, live_handles, settled_handles, streams, with_fake};

/// The last handle of each thing whose drop calls the driver, with work in flight.
pub fn one_of_everything(stream: &Stream) -> Result<impl Send + use<>> {
    let device = stream.device();
    let (mut x, mut pinned, signal) = (stream.zeros(4)?, device.pinned(4)?, device.signal("s")?);
    let (mut graph, _) = device.record(|g| {
        g.launch(stir(&mut x, 0, 0))?;
        g.copy(&mut pinned, &x)?;
        g.call(|| {});
        g.signal(&signal)
    })?;
    stream.replay(&mut graph)?;
    let (events, module) = (
        [stream.record()?, signal.event()?],
        device.load(".version 7.8")?,
    );
    Ok((x, pinned, signal, graph, events, module, device.stream()?))
}

/// Tries every kind of call that would reach the driver, and checks that it is refused in this place.
pub fn attempts(stream: &Stream) -> Result<impl FnMut(&str) + Send + use<>> {
    let (device, stream) = (stream.device().clone(), stream.device().stream()?);
    let (mut x, mut sum, mut pinned) = (stream.zeros(4)?, stream.zeros(1)?, device.pinned(4)?);
    let (signal, event) = (device.timed_signal("s")?, stream.record_timed()?);
    let (mut graph, node) = device.record(|g| g.launch(stir(&mut x, 0, 0)))?;
    let module = device.load(".version 7.8\n.visible .entry raw() { ret; }")?;
    stream.signal(&signal)?;
    stream.copy(&mut pinned, &x)?;
    Ok(move |place: &str| {
        let mut g = device.recording();
        // SAFETY: nothing is captured.
        let nested = unsafe { g.capture(&[Arg::pointer(&x)], |_| Ok(())) }.map(drop);
        let outcomes = [
            ("capture", nested),
            ("open", Device::gpu(0).map(drop)),
            ("list", Device::list().map(drop)),
            ("stream", device.stream().map(drop)),
            ("pinned", device.pinned::<u8>(1).map(drop)),
            ("load", device.load(".version 7.8").map(drop)),
            (
                "load with a stack",
                device
                    .load(".version 7.8\n// warpsmith stack bytes: 9999\n")
                    .map(drop),
            ),
            ("function", module.function("raw").map(drop)),
            ("signal", device.signal("t").map(drop)),
            ("device wait", device.synchronize()),
            ("trim", device.trim()),
            ("memory in use", device.memory_in_use().map(drop)),
            ("zeros", stream.zeros::<u8>(1).map(drop)),
            ("launch", stream.launch(stir(&mut x, 0, 0))),
            ("fill", stream.fill(&mut x, 0)),
            ("copy", stream.copy(&mut x, &pinned)),
            ("download", stream.download(&x).map(drop)),
            ("guard", pinned.write().map(drop)),
            ("call", stream.call(drop)),
            ("record", stream.record().map(drop)),
            ("wait", stream.wait(&event)),
            ("stream wait", stream.synchronize()),
            ("query", event.is_done().map(drop)),
            ("event wait", event.synchronize()),
            ("time", event.since(&event).map(drop)),
            ("give", stream.signal(&signal)),
            ("signal's event", signal.event().map(drop)),
            ("signal's time", signal.since(&signal).map(drop)),
            ("replay", stream.replay(&mut graph)),
            ("upload", graph.upload(&stream)),
            ("set", graph.set(node, stir(&mut x, 1, 0))),
            ("enable", graph.enable(node, false)),
            ("update", graph.update_or_rebuild(&g).map(drop)),
            (
                "new kernel",
                g.launch(risk(&mut x, &sum, 0, 0, 1)).map(drop),
            ),
            ("workspace", g.launch(total(&mut sum, &x, 0, 0)).map(drop)),
            ("conditional", g.if_then(&sum, device.recording()).map(drop)),
            ("instantiate", g.instantiate().map(drop)),
        ];
        for (call, outcome) in outcomes {
            let is_refused = matches!(outcome, Err(Error::Confined { place: own }) if own == place);
            assert!(is_refused, "{call}: {outcome:?}");
        }
    })
}

#[test]
fn its_calls_are_refused() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut queued, mut recorded) = (attempts(&stream)?, attempts(&stream)?);
        let (sender, done) = mpsc::channel();
        let (mut graph, _) = stream.device().record(|g| {
            Ok(g.call(move || {
                recorded("a host callback");
                sender.send(()).unwrap();
            }))
        })?;
        stream.call(move |_| queued("a host callback"))?;
        stream.replay(&mut graph)?;
        stream.synchronize()?;
        Ok(done.try_recv()?)
    })
}

#[test]
fn its_drops_reach_the_driver_from_another_thread() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        for panics in [false, true] {
            let (owned, (sender, counts)) = (one_of_everything(&stream)?, mpsc::channel());
            stream.call(move |_| {
                let before = live_handles();
                drop(owned);
                sender.send([before, live_handles()]).unwrap();
                assert!(!panics, "on purpose");
            })?;
            match stream.synchronize() {
                Ok(()) => assert!(!panics),
                Err(error) => assert_mentions(error, &["callback panicked", "on purpose"]),
            }
            let [before, after] = counts.try_recv()?;
            assert_eq!(before, after);
            assert!(settled_handles(before - 10) <= before - 10);
        }
        drop(stream);
        assert_eq!(settled_handles(0), 0);
        Ok(())
    })
}

#[test]
fn it_may_own_the_last_handle_of_its_device() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (owned, (sender, done)) = (stream.zeros::<u8>(1)?, mpsc::channel());
        stream.call(move |outcome| sender.send((outcome, owned.len())).unwrap())?;
        drop(stream);
        finish();
        done.recv_timeout(Duration::ZERO)?.0?;
        assert_eq!(settled_handles(0), 0);
        Ok(())
    })
}

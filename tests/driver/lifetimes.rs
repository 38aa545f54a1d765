//! What is released, and when. The stand-in ends the process at any release before the last use.

use std::future::IntoFuture;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use anyhow::Result;
use warpsmith::{Arg, LaunchConfig};
use warpsmith_fixtures::mixing::{mix, stir, total};

use crate::fake::{CROSSING, calls, dropping, live_handles, settled_handles};
use crate::fake::{streams, with_fake};

#[test]
fn a_drop_never_stalls_the_host() -> Result<()> {
    with_fake(&[], || {
        let [first, second] = streams()?;
        let device = first.device();
        let (alone, shared, mut pinned) = (
            first.zeros::<f32>(4)?,
            first.zeros::<f32>(4)?,
            device.pinned(4)?,
        );
        second.copy(&mut pinned, &shared)?;
        let module = device.load(".version 7.8")?;

        assert_eq!(dropping(alone), "cuMemFreeAsync");
        assert_eq!(
            dropping(shared),
            format!("{CROSSING} {CROSSING} cuMemFreeAsync")
        );
        assert_eq!(dropping((pinned, module)), "");
        assert!(
            !calls(|| device.pinned::<u8>(0)).contains("cuMemFreeHost"),
            "the streams are busy"
        );
        assert!(
            !calls(|| first.synchronize()).contains("cuMemFreeHost"),
            "one stream is busy"
        );
        assert!(
            calls(|| device.synchronize())
                .ends_with("cuStreamSynchronize cuMemFreeHost cuLibraryUnload")
        );
        drop(device.pinned::<u8>(1)?);
        assert_eq!(
            calls(|| first.synchronize()),
            "cuStreamSynchronize cuMemFreeHost"
        );
        Ok(())
    })
}

#[test]
fn a_graph_keeps_its_memory_module_events_and_callbacks() -> Result<()> {
    with_fake(&[], || {
        let [first, second] = streams()?;
        let device = first.device();
        let (mut x, mut pinned) = (first.zeros::<u32>(4)?, device.pinned(4)?);
        let module = device.load(".version 7.8\n.visible .entry raw(.param .u64 x) { ret; }")?;
        let (function, signal) = (module.function("raw")?, device.signal("done")?);
        let (owned, shape) = (Arc::new(()), LaunchConfig::new(1, 1));
        let watch = Arc::downgrade(&owned);
        let (mut graph, _) = device.record(|g| {
            // SAFETY: the kernel does nothing.
            unsafe { g.launch_raw(&function, shape, &[Arg::pointer_mut(&mut x)])? };
            g.copy(&mut pinned, &x)?;
            g.call(move || drop(Arc::clone(&owned)));
            g.signal(&signal)
        })?;
        assert_eq!(dropping((x, pinned, function, module, signal)), "");
        device.synchronize()?;
        first.replay(&mut graph)?;
        second.replay(&mut graph)?;

        let released = dropping(graph);
        assert!(released.starts_with("cuGraphExecDestroy cuGraphDestroy"));
        for later in ["Synchronize", "cuMemFreeHost", "cuLibraryUnload"] {
            assert!(!released.contains(later), "{released}");
        }
        first.synchronize()?;
        assert_eq!(watch.strong_count(), 1, "the second replay has not run");

        drop((first, second));
        assert_eq!((settled_handles(0), watch.strong_count()), (0, 0));
        Ok(())
    })
}

#[test]
fn everything_can_be_dropped_in_any_order_during_a_replay() -> Result<()> {
    with_fake(&[], || {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..40 {
            let [first, second] = streams()?;
            let device = first.device().clone();
            let (x, mut sum, mut pinned) = (first.zeros(4)?, second.zeros(1)?, device.pinned(1)?);
            let signal = device.signal("summed")?;
            let (mut producer, _) = device.record(|g| {
                g.launch(total(&mut sum, &x, 0, 0))?;
                g.signal(&signal)
            })?;
            let (mut consumer, _) = device.record(|g| {
                g.wait(&signal)?;
                g.call(|| {});
                g.copy(&mut pinned, &sum)
            })?;
            first.replay(&mut producer)?;
            second.replay(&mut consumer)?;

            let mut all: [Box<dyn Send>; 9] = [
                Box::new(device),
                Box::new(first),
                Box::new(second),
                Box::new(x),
                Box::new(sum),
                Box::new(pinned),
                Box::new(signal),
                Box::new(producer),
                Box::new(consumer),
            ];
            rng.shuffle(&mut all);
            drop(all);
            assert_eq!(settled_handles(0), 0);
        }
        Ok(())
    })
}

#[test]
fn memory_that_a_change_replaces_is_freed_after_its_replays() -> Result<()> {
    with_fake(&[], || {
        let [home, other] = streams()?;
        let (mut old, mut new) = (home.zeros(4)?, home.zeros(8)?);
        let (mut graph, node) = home.device().record(|g| g.launch(stir(&mut old, 0, 0)))?;
        other.replay(&mut graph)?;
        assert_eq!(dropping(old), "");
        let changed = calls(|| graph.set(node, stir(&mut new, 0, 0)));
        assert!(changed.starts_with("cuGraphExecKernelNodeSetParams"));
        assert!(changed.ends_with("cuMemFreeAsync") && !changed.contains("Synchronize"));
        Ok(home.replay(&mut graph)?)
    })
}

#[test]
fn a_dropped_graphs_callback_is_released_without_a_wait() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (before, owned) = (live_handles(), stream.zeros::<u32>(1)?);
        let (mut graph, _) = (stream.device()).record(|g| Ok(g.call(move || _ = owned.len())))?;
        stream.replay(&mut graph)?;
        drop(graph);
        assert_eq!(live_handles(), before + 1);
        assert_eq!(settled_handles(before), before);
        Ok(())
    })
}

#[test]
fn a_leaked_future_guard_or_graph_is_only_a_leak() -> Result<()> {
    with_fake(&[], || {
        let [first, second] = streams()?;
        let (mut x, mut y, mut pinned) =
            (first.zeros(4)?, first.zeros(4)?, first.device().pinned(4)?);
        mem::forget(pinned.write()?);
        second.launch(mix(&mut x, &pinned, 0, 0))?;
        let mut future = second.record()?.into_future();
        let polled = Pin::new(&mut future).poll(&mut Context::from_waker(Waker::noop()));
        assert!(polled.is_pending());
        mem::forget(future);
        let (mut graph, _) = first.device().record(|g| g.launch(stir(&mut y, 0, 0)))?;
        second.replay(&mut graph)?;
        mem::forget(graph);

        // The future's watcher is calling the driver meanwhile.
        assert!(dropping(x).contains("cuMemFreeAsync"));
        assert!(!dropping((y, pinned)).contains("Free"));
        assert!(calls(|| first.device().synchronize()).contains("cuMemFreeHost"));
        Ok(())
    })
}

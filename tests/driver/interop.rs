//! Streams and memory that are lent to another library, or adopted from it.

use std::panic::{self, AssertUnwindSafe};
use std::{ptr, thread};

use anyhow::Result;
use warpsmith::dlpack::Tensor;
use warpsmith::{Arg, Buffer, Error, Stream};
use warpsmith_fixtures::mixing::{stir, total};
use warpsmith_tests::assert_mentions;

use crate::fake::{LAUNCH, calls, dropping, fail_after, finish, live_handles, logged, refused};
use crate::fake::{settled_handles, stop_failing, streams, swap_context, with_fake};
use crate::foreign::{Odd, Theirs, is_in_order, work};

/// Has the other library write a buffer, and then does `rest`.
fn lend(stream: &Stream, x: &mut Buffer<u32>, rest: impl FnOnce() -> Result<()>) -> Result<()> {
    let address = x.address();
    // SAFETY: the work uses only this buffer.
    unsafe {
        stream.lend(&[Arg::pointer_mut(x)], |raw| {
            work(raw, address);
            rest()
        })
    }
}

#[test]
fn lent_work_is_ordered_like_a_launch_and_bare_work_is_not() -> Result<()> {
    with_fake(&[], || {
        let [first, second, third] = streams()?;
        let mut x = first.zeros(4)?;
        let (outcome, log) = logged(|| lend(&first, &mut x, || Ok(())));
        outcome?;
        assert_eq!(log, "work");

        let ours = swap_context(0xc1);
        lend(&second, &mut x, || Ok(()))?;
        assert_eq!(swap_context(ours), 0xc1);
        third.launch(stir(&mut x, 0, 0))?;
        assert!(lend(&first, &mut x, || anyhow::bail!("no luck")).is_err());
        third.launch(stir(&mut x, 0, 0))?;
        let attempt = AssertUnwindSafe(|| lend(&second, &mut x, || panic!("on purpose")));
        assert!(panic::catch_unwind(attempt).is_err());
        first.download(&x)?;
        lend(&third, &mut x, || Ok(()))?;
        assert!(is_in_order(x.address()));
        assert_eq!(dropping(x), "cuMemFreeAsync");

        let mut y = first.upload(&[0; 4])?;
        first.launch(stir(&mut y, 0, 0))?;
        work(second.raw().unwrap(), y.address());
        assert!(!is_in_order(y.address()));
        finish();
        Ok(())
    })
}

#[test]
fn the_host_waits_for_lent_work_on_pinned_memory() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let mut pinned = stream.device().pinned::<u32>(4)?;
        // SAFETY: there is no work.
        unsafe { stream.lend(&[Arg::pointer(&pinned)], |_| Ok::<_, Error>(())) }?;
        assert_eq!(calls(|| pinned.read().map(drop)), "");
        assert_eq!(calls(|| pinned.write().map(drop)), "cuStreamSynchronize");
        Ok(())
    })
}

#[test]
fn inside_a_loan_calls_are_refused_and_drops_put_off() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut x, mut y) = (stream.zeros(4)?, stream.zeros::<u32>(4)?);
        let mut attempts = crate::callbacks::attempts(&stream)?;
        let owned = (
            crate::callbacks::one_of_everything(&stream)?,
            stream.export_mut(&mut y, &[4])?,
            Theirs::memory(Odd::Plain).into_buffer(&stream)?,
            Theirs::stream(Odd::Plain).into_stream(stream.device())?,
        );
        lend(&stream, &mut x, || {
            attempts("a loan of a stream");
            assert_mentions(lend(&stream, &mut y, || Ok(())).unwrap_err(), &["a loan"]);
            assert_mentions(refused(|| stream.export(&y, &[4])), &["a loan"]);
            assert_eq!(dropping(owned), "");
            Ok(())
        })?;
        drop((stream, x, y, attempts));
        assert_eq!(settled_handles(0), 0);
        Ok(())
    })
}

#[test]
fn adopted_memory_follows_its_stream_and_is_released_after_its_last_use() -> Result<()> {
    with_fake(&[], || {
        let [first, second, third] = streams()?;
        let memory = Theirs::memory(Odd::Plain);
        work(first.raw().unwrap(), memory.0);
        let mut x = memory.into_buffer(&first)?;
        second.launch(stir(&mut x, 0, 0))?;
        assert!(is_in_order(x.address()));

        let mut sums = [second.zeros(1)?, third.zeros(1)?];
        second.launch(total(&mut sums[0], &x, 0, 0))?;
        third.launch(total(&mut sums[1], &x, 0, 0))?;
        let log = dropping(x);
        assert!(
            !log.contains("Synchronize") && !log.contains("release"),
            "{log}"
        );
        let before = live_handles();
        assert_eq!(settled_handles(before - 1), before - 1);

        let x = Theirs::memory(Odd::Plain).into_buffer(&first)?;
        first.download(&x)?;
        assert_eq!(dropping(x), "release");
        Ok(())
    })
}

#[test]
fn an_owner_is_not_dropped_in_a_callback_or_a_capture() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let adopted = || -> Result<_> {
            let theirs = Theirs::stream(Odd::Plain).into_stream(stream.device())?;
            let x = Theirs::memory(Odd::Plain).into_buffer(&theirs)?;
            theirs.download(&x)?;
            Ok((x, theirs))
        };
        let (first, second) = (adopted()?, adopted()?);
        stream.call(move |_| drop(first))?;
        stream.synchronize()?;
        let calls = |_| {
            drop(second);
            Ok::<_, Error>(())
        };
        // SAFETY: nothing is captured.
        unsafe { stream.recording().capture(&[], calls) }?;
        drop(stream);
        assert_eq!(settled_handles(0), 0);
        Ok(())
    })
}

#[test]
fn memory_is_handed_back_in_order() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let theirs = Theirs::stream(Odd::Plain).into_stream(stream.device())?;
        let mut x = Theirs::memory(Odd::Plain).into_buffer(&theirs)?;
        stream.launch(stir(&mut x, 0, 0))?;
        // SAFETY: it is used in that stream, and freed after a wait.
        let (memory, log) = logged(|| unsafe { theirs.hand_back::<Theirs>(&mut x) });
        let memory = memory?;
        assert!(!log.contains("Synchronize"), "{log}");
        work(theirs.raw().unwrap(), memory.0);
        assert!(is_in_order(memory.0));
        assert_eq!(dropping(x), "");
        Ok(theirs.synchronize()?)
    })
}

#[test]
fn what_cannot_be_adopted_is_refused_and_released() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (device, pinned) = (stream.device(), stream.device().pinned::<u32>(4)?);
        let (memory, on_the_stack) = (Theirs::memory(Odd::Plain), [0_u32; 4]);
        let before = live_handles();
        // SAFETY: the buffer is not used.
        let at = |address, len| unsafe { stream.adopt::<u32>(address, len, ()) };
        assert_eq!(at(memory.0 + 4, 3)?.address(), memory.0 + 4);
        let of = |odd| Theirs::memory(odd).into_buffer(&stream);
        for (outcome, reason) in [
            (
                at(memory.0 + 4, 4),
                "ends after 12 bytes, and the elements take 16",
            ),
            (at(memory.0, usize::MAX), "ends after 16 bytes"),
            (at(memory.0 + 2, 1), "aligned to 4 bytes"),
            (at(0, 1), "not device memory"),
            (at(pinned.address(), 4), "not device memory"),
            (at(on_the_stack.as_ptr() as u64, 4), "not device memory"),
            (of(Odd::OnAnotherGpu), "on gpu:1, not on gpu:0"),
            (of(Odd::InAnotherContext), "primary context"),
        ] {
            assert_mentions(
                outcome.unwrap_err(),
                &["cannot adopt the memory at 0x", reason],
            );
        }

        // SAFETY: these numbers are not followed.
        let at = |raw: usize| unsafe { device.adopt_stream(raw as _, ()) };
        let of = |odd| Theirs::stream(odd).into_stream(device);
        for (outcome, reason) in [
            (at(2), "per-thread"),
            (at(usize::MAX), "-1"),
            (of(Odd::Capturing), "being captured"),
            (of(Odd::InAnotherContext), "other than the primary one"),
        ] {
            assert_mentions(outcome.unwrap_err(), &["cannot adopt the stream", reason]);
        }
        assert_eq!(live_handles(), before);
        Ok(())
    })
}

#[test]
fn an_adopted_stream_is_not_used_once_dropped_and_its_work_is_still_followed() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let theirs = Theirs::stream(Odd::Plain);
        let raw = theirs.raw();
        let theirs = theirs.into_stream(stream.device())?;
        assert_eq!((theirs.raw(), theirs.priority()), (Some(raw), -1));

        let (mut x, unused) = (theirs.zeros(4)?, theirs.zeros::<u32>(4)?);
        assert_eq!(calls(|| theirs.launch(stir(&mut x, 0, 0))), LAUNCH);
        work(raw, x.address());
        let (mut graph, _) = stream.device().record(|g| g.launch(stir(&mut x, 0, 0)))?;
        theirs.replay(&mut graph)?;
        let log = dropping(theirs);
        assert!(
            log.contains("release") && !log.contains("Synchronize"),
            "{log}"
        );

        drop(unused);
        stream.launch(stir(&mut x, 0, 0))?;
        stream.replay(&mut graph)?;
        assert!(is_in_order(x.address()));
        Ok(stream.device().synchronize()?)
    })
}

#[test]
fn a_wait_for_an_adopted_stream_covers_work_that_took_no_ticket() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let theirs = Theirs::stream(Odd::Plain).into_stream(stream.device())?;
        let waits: [&dyn Fn() -> warpsmith::Result<()>; 3] = [
            &|| theirs.synchronize(),
            &|| stream.device().synchronize(),
            &|| {
                stream
                    .wait(&theirs.record()?)
                    .and_then(|()| stream.synchronize())
            },
        ];
        for wait in waits {
            let memory = Theirs::memory(Odd::Plain);
            work(theirs.raw().unwrap(), memory.0);
            wait()?;
            assert_eq!(dropping(memory), "release");
        }
        Ok(())
    })
}

#[test]
fn the_legacy_stream_is_this_devices_whatever_context_is_current() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        // SAFETY: it lasts until it is dropped.
        let legacy = unsafe {
            (stream.device()).adopt_stream(ptr::null_mut(), Theirs::stream(Odd::Legacy))
        }?;
        assert_eq!(legacy.raw(), Some(1 as _));
        let mut x = stream.zeros(4)?;
        stream.launch(stir(&mut x, 0, 0))?;
        swap_context(0xc1);
        legacy.launch(stir(&mut x, 0, 0))?;
        assert!(is_in_order(x.address()));
        Ok(())
    })
}

#[test]
fn a_consumer_may_delete_a_tensor_while_its_work_is_queued() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        for keeps_the_buffer in [true, false] {
            let theirs = Theirs::stream(Odd::Plain).into_stream(stream.device())?;
            let mut x = stream.zeros::<u32>(4)?;
            let (raw, address) = (theirs.raw().unwrap(), x.address());
            let tensor: Tensor = theirs.export_mut(&mut x, &[2, 2])?;
            // The host sees all that it knows of finish, before the consumer starts.
            stream.device().synchronize()?;
            let (kept, _) = (keeps_the_buffer.then_some(x), dropping(theirs));
            work(raw, address);
            thread::spawn(|| drop(tensor)).join().unwrap();
            if let Some(mut x) = kept {
                stream.launch(stir(&mut x, 0, 0))?;
                assert!(is_in_order(address));
            }
        }
        drop(stream);
        assert_eq!(settled_handles(0), 0);
        Ok(())
    })
}

#[test]
fn whichever_call_fails_nothing_is_released_early_or_leaks() -> Result<()> {
    let run = |stream: &Stream| -> Result<()> {
        let theirs = Theirs::stream(Odd::Plain).into_stream(stream.device())?;
        let mut x = Theirs::memory(Odd::Plain).into_buffer(&theirs)?;
        lend(stream, &mut x, || Ok(()))?;
        theirs.download(&x)?;
        let tensor = theirs.export_mut(&mut x, &[4])?;
        work(theirs.raw().unwrap(), x.address());
        drop((tensor, theirs));
        stream.launch(stir(&mut x, 0, 0))?;
        assert!(is_in_order(x.address()));
        Ok(())
    };
    with_fake(&[], || {
        let mut errors = 0;
        for call in 0.. {
            let [stream] = streams()?;
            fail_after(call, 999);
            errors += u32::from(run(&stream).is_err());
            drop(stream);
            assert_eq!(settled_handles(0), 0, "call {call}");
            if stop_failing() {
                break;
            }
        }
        assert!(errors > 10, "only {errors} failures were reported");
        Ok(())
    })
}

/// Finished memory, whose owner panics as it is dropped.
fn with_a_panicking_owner(stream: &Stream) -> Result<Buffer<u32>> {
    struct Panics(Theirs);

    impl Drop for Panics {
        fn drop(&mut self) {
            panic!("on purpose, with {:?}", self.0);
        }
    }

    let memory = Theirs::memory(Odd::Plain);
    // SAFETY: the owner keeps the memory, and the stand-in runs no work.
    let buffer = unsafe { stream.adopt(memory.0, 4, Panics(memory)) }?;
    stream.synchronize()?;
    Ok(buffer)
}

#[test]
fn an_owner_that_panics_as_it_is_dropped_leaves_the_thread_its_context() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let buffer = with_a_panicking_owner(&stream)?;
        let ours = swap_context(0xc1);
        assert_eq!(dropping(buffer), "release");
        assert_eq!(swap_context(ours), 0xc1);
        Ok(())
    })
}

#[test]
fn an_owner_that_panics_as_a_graph_lets_go_leaves_the_change_whole() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut first, mut last) = (stream.zeros(4)?, stream.zeros(4)?);
        let (mut graph, node) = (stream.device()).record(|g| g.launch(stir(&mut first, 0, 0)))?;
        graph.set(node, stir(&mut with_a_panicking_owner(&stream)?, 0, 0))?;
        let change = AssertUnwindSafe(|| graph.set(node, stir(&mut last, 0, 0)));
        let changed = panic::catch_unwind(change);
        assert_eq!(dropping(last), "", "the node still uses it");
        changed.expect("a drop does not panic")?;
        Ok(stream.replay(&mut graph)?)
    })
}

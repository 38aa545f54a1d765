//! Captures of other libraries' calls. The stand-in ends the process at any other call during one.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use anyhow::Result;
use warpsmith::{Error, Recording, Refusal, Update};
use warpsmith_fixtures::mixing::stir;
use warpsmith_tests::assert_mentions;

use crate::fake::{ALLOCATION_NODE, CONDITIONAL_NODE, HOST_NODE, MEMSET_NODE};
use crate::fake::{fail_after, foreign_call, last_replay, live_handles, logged, refused};
use crate::fake::{settled_handles, streams, with_fake};

/// Captures a node of each of these types, and then does `rest`.
fn capture(g: &mut Recording, types: &[u32], rest: impl FnOnce() -> Result<()>) -> Result<()> {
    let calls = |stream: *mut c_void| {
        (types.iter()).for_each(|&node_type| foreign_call(stream, node_type));
        rest()
    };
    // SAFETY: the stand-in's calls use no memory.
    unsafe { g.capture(&[], calls) }.map(drop)
}

#[test]
fn one_that_fails_or_panics_is_ended_and_leaks_nothing() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut g, before) = (stream.device().recording(), live_handles());
        let mut fail = |types: &[u32], rest: &dyn Fn() -> Result<()>| {
            let attempt = AssertUnwindSafe(|| capture(&mut g, types, rest));
            let (outcome, calls) = logged(|| panic::catch_unwind(attempt));
            assert_mentions(calls, &["cuStreamBeginCapture cuStreamEndCapture"]);
            assert_eq!(live_handles(), before);
            outcome.map_or("it panicked".to_owned(), |own| own.unwrap_err().to_string())
        };
        assert_eq!(
            fail(&[MEMSET_NODE], &|| anyhow::bail!("no luck")),
            "no luck"
        );
        assert_eq!(
            fail(&[MEMSET_NODE], &|| panic!("on purpose")),
            "it panicked"
        );
        let invalidate = || {
            fail_after(0, 901);
            Ok(())
        };
        assert_mentions(
            fail(&[MEMSET_NODE], &invalidate),
            &["cuStreamEndCapture", "901"],
        );
        assert_mentions(fail(&[ALLOCATION_NODE], &|| Ok(())), &["allocate"]);
        assert_mentions(fail(&[CONDITIONAL_NODE], &|| Ok(())), &["conditional node"]);

        capture(&mut g, &[MEMSET_NODE], || Ok(()))?;
        stream.replay(&mut g.instantiate()?)?;
        assert_eq!(last_replay().matches("Foreign").count(), 1);
        Ok(())
    })
}

#[test]
fn calls_inside_one_are_refused() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut g, mut attempts) = (
            stream.device().recording(),
            crate::callbacks::attempts(&stream)?,
        );
        capture(&mut g, &[], || {
            attempts("a capture");
            Ok(())
        })?;
        Ok(stream.replay(&mut g.instantiate()?)?)
    })
}

#[test]
fn drops_inside_one_are_put_off_until_it_ends() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let mut g = stream.device().recording();
        for panics in [true, false] {
            let owned = crate::callbacks::one_of_everything(&stream)?;
            let rest = || {
                let handles = live_handles();
                drop(owned);
                assert_eq!(live_handles(), handles);
                assert!(!panics, "on purpose");
                Ok(())
            };
            let attempt = AssertUnwindSafe(|| capture(&mut g, &[MEMSET_NODE], rest));
            let (outcome, calls) = logged(|| panic::catch_unwind(attempt));
            assert_eq!(outcome.is_err(), panics);
            assert_mentions(calls, &["cuMemFreeAsync", "cuGraphExecDestroy"]);
        }
        drop((g, stream));
        assert_eq!(settled_handles(0), 0);
        Ok(())
    })
}

#[test]
fn other_threads_go_on_meanwhile() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let work = || {
            stream.launch(stir(&mut stream.device().pinned(4)?, 0, 0))?;
            capture(&mut stream.device().recording(), &[HOST_NODE], || Ok(()))?;
            Ok(stream.device().synchronize()?)
        };
        let mut g = stream.device().recording();
        capture(&mut g, &[MEMSET_NODE], || {
            thread::scope(|scope| scope.spawn(work).join().unwrap())
        })?;
        stream.replay(&mut g.instantiate()?)?;
        assert_eq!(last_replay().matches("Foreign").count(), 1);
        Ok(())
    })
}

#[test]
fn a_body_takes_only_the_captured_nodes_that_it_may() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut g, condition) = (stream.device().recording(), stream.zeros(1)?);
        let [mut memset, mut host] = [(); 2].map(|()| stream.device().recording());
        capture(&mut memset, &[MEMSET_NODE], || Ok(()))?;
        capture(&mut host, &[HOST_NODE], || Ok(()))?;
        g.if_then(&condition, memset)?;
        let (outcome, calls) = logged(|| g.if_then(&condition, host));
        assert_mentions(outcome.unwrap_err(), &["captured calls"]);
        assert_eq!(calls, "cuGraphDestroy");
        assert_mentions(refused(|| g.switch(&condition, [])), &["at least 1 body"]);
        Ok(stream.replay(&mut g.instantiate()?)?)
    })
}

#[test]
fn an_update_that_the_driver_refuses_can_rebuild() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let [mut one, mut two] = [(); 2].map(|()| stream.device().recording());
        capture(&mut one, &[MEMSET_NODE], || Ok(()))?;
        capture(&mut two, &[MEMSET_NODE; 2], || Ok(()))?;
        let mut graph = one.instantiate()?;
        let outcome = graph.update(&two);
        assert!(matches!(
            outcome,
            Err(Error::UpdateRefused(Refusal::Driver(_)))
        ));
        stream.replay(&mut graph)?;
        assert_eq!(last_replay().matches("Foreign").count(), 1);
        let outcome = graph.update_or_rebuild(&two)?;
        assert!(matches!(outcome, Update::Rebuilt(Refusal::Driver(_))));
        stream.replay(&mut graph)?;
        assert_eq!(last_replay().matches("Foreign").count(), 2);
        Ok(())
    })
}

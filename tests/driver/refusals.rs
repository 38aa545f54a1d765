//! Mistakes that never reach the driver, and sizes of zero, which do not either.

use anyhow::Result;
use warpsmith::{Error, GraphError, Recording, Refusal, Update};
use warpsmith_fixtures::mixing::{mix, stir, tally};
use warpsmith_tests::assert_mentions;

use crate::fake::{REPLAY, calls, last_replay, refused, streams, with_fake};

#[test]
fn a_stale_or_foreign_handle() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (device, mut x) = (stream.device(), stream.zeros(4)?);
        let mut record = || device.record(|g| g.launch(stir(&mut x, 0, 0)));
        let ((mut graph, stale), (_other, foreign), (_, dropped)) =
            (record()?, record()?, record()?);
        let mut longer = device.recording();
        longer.launch(stir(&mut x, 0, 0))?;
        longer.join();
        assert!(matches!(
            graph.update_or_rebuild(&longer)?,
            Update::Rebuilt(_)
        ));
        let later = longer.launch(stir(&mut x, 0, 0))?;
        for node in [stale, foreign, dropped, later] {
            for error in [
                refused(|| graph.set(node, stir(&mut x, 1, 0))),
                refused(|| graph.enable(node, false)),
            ] {
                assert!(matches!(error, Error::Graph(GraphError::ForeignNode)));
            }
        }
        Ok(())
    })
}

#[test]
fn a_change_that_would_race_or_break_a_limit() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (mut x, mut y, mut z) = (stream.zeros(4)?, stream.zeros(4)?, stream.zeros(4)?);
        let (input, pinned) = (stream.zeros(4)?, stream.device().pinned(4)?);
        let (mut graph, (node, copy)) = stream.device().record(|g| {
            g.launch(stir(&mut x, 0, 0))?;
            Ok((g.launch(stir(&mut y, 0, 0))?, g.copy(&mut z, &input)?))
        })?;
        stream.replay(&mut graph)?;
        let before = last_replay();

        for error in [
            refused(|| graph.set(node, stir(&mut x.view_mut(3..)?, 0, 0))),
            refused(|| graph.set(node, mix(&mut y, &x, 0, 0))),
            refused(|| graph.set_copy(copy, &mut z, &y)),
        ] {
            assert!(matches!(error, Error::UpdateRefused(Refusal::Race { .. })));
        }
        let mut chained = stream.device().recording();
        chained.launch(stir(&mut x, 1, 0))?;
        chained.launch(mix(&mut y, &x, 1, 0))?;
        assert_mentions(refused(|| graph.update(&chained)), &["from 3 to 2"]);
        chained.copy(&mut z, &input)?;
        assert_mentions(refused(|| graph.update(&chained)), &["cannot add an edge"]);

        let error = refused(|| graph.set_copy(copy, &mut z, &pinned));
        assert_mentions(error, &["other kinds of memory"]);
        let error = refused(|| graph.set_copy(copy, &mut z.view_mut(1..)?, &input));
        assert_mentions(error, &["4 elements to 3"]);
        for (grid, block, limit) in [
            (0, 32, "2147483647"),
            (1 << 31, 32, "2147483647"),
            (1, 1025, "1024"),
        ] {
            for error in [
                refused(|| graph.set(node, stir(&mut y, 0, 0).grid(grid).block(block))),
                refused(|| chained.launch(stir(&mut y, 0, 0).grid(grid).block(block))),
                refused(|| stream.launch(stir(&mut y, 0, 0).grid(grid).block(block))),
            ] {
                assert_mentions(error, &["`stir`", limit]);
            }
        }
        assert_eq!(calls(|| stream.replay(&mut graph)), REPLAY);
        assert_eq!(last_replay(), before);
        Ok(())
    })
}

#[test]
fn a_nesting_that_the_driver_forbids() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (device, condition) = (stream.device(), stream.zeros(1)?);
        let (signal, mut g) = (device.signal("inside")?, device.recording());
        let body = |what| -> warpsmith::Result<Recording> {
            let mut g = device.recording();
            match what {
                "signal" => g.signal(&signal)?,
                "wait" => g.wait(&signal)?,
                "host callback" => g.call(|| {}),
                _ => g.if_then(&condition, device.recording())?,
            };
            Ok(g)
        };
        for what in ["signal", "wait", "conditional node"] {
            let child = body(what)?;
            assert_mentions(refused(|| g.child(child)), &["a child graph", what]);
        }
        for what in ["signal", "wait", "host callback"] {
            for error in [
                refused(|| g.if_then(&condition, body(what)?)),
                refused(|| g.if_else(&condition, device.recording(), body(what)?)),
                refused(|| g.switch(&condition, [body(what)?])),
                refused(|| g.while_loop(&condition, 1, body(what)?)),
            ] {
                assert_mentions(error, &["the body of a conditional node", what]);
            }
        }
        let mut deep = device.recording();
        deep.child(body("host callback")?)?;
        assert_mentions(refused(|| g.if_then(&condition, deep)), &["host callback"]);

        stream.replay(&mut g.instantiate()?)?;
        assert_eq!(last_replay(), "");
        Ok(())
    })
}

#[test]
fn a_wait_whose_signal_is_not_fresh() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let signal = stream.device().signal("ready")?;
        let (mut graph, _) = stream.device().record(|g| g.wait(&signal))?;
        assert_mentions(refused(|| signal.event()), &["never been given"]);
        for _ in 0..2 {
            assert_mentions(refused(|| stream.replay(&mut graph)), &["`ready`", "skip"]);
            stream.signal(&signal)?;
            stream.replay(&mut graph)?;
        }
        Ok(())
    })
}

#[test]
fn a_size_of_zero() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        let (device, mut x, y) = (stream.device(), stream.zeros::<u32>(4)?, stream.zeros(4)?);
        let made = calls(|| {
            let (mut empty, mut units) = (stream.zeros::<u32>(0)?, stream.zeros::<()>(9)?);
            stream.copy(&mut empty, &device.pinned(0)?)?;
            stream.fill(&mut empty, 1)?;
            stream.fill(&mut units, ())?;
            stream.download(&x.view(2..2)?)
        });
        assert_eq!(made, "");

        // The stand-in refuses an empty copy, an empty memset and an empty grid.
        stream.launch(tally(&mut x.view_mut(..0)?, &y.view(..0)?, 0, 0))?;
        let (mut graph, [full, hollow]) = device.record(|g| {
            g.fill(&mut x.view_mut(..0)?, 1)?;
            g.launch(tally(&mut x.view_mut(..0)?, &y.view(..0)?, 0, 0))?;
            let full = g.copy(&mut x.view_mut(..2)?, &y.view(..2)?)?;
            Ok([full, g.copy(&mut x.view_mut(..0)?, &y.view(..0)?)?])
        })?;
        let mut copies_after = |node, range: std::ops::Range<usize>| -> Result<usize> {
            graph.set_copy(node, &mut x.view_mut(range.clone())?, &y.view(range)?)?;
            stream.replay(&mut graph)?;
            Ok(last_replay().matches("Copy").count())
        };
        assert_eq!(copies_after(full, 0..0)?, 0);
        assert_eq!(copies_after(full, 0..1)?, 1);
        assert_eq!(copies_after(hollow, 2..4)?, 2);
        assert_eq!(copies_after(hollow, 4..4)?, 1);
        Ok(())
    })
}

#[test]
fn a_size_that_overflows() -> Result<()> {
    with_fake(&[], || {
        let [stream] = streams()?;
        for error in [
            refused(|| stream.zeros::<u64>(usize::MAX / 4)),
            refused(|| stream.device().pinned::<u64>(usize::MAX / 4)),
        ] {
            assert!(matches!(error, Error::OutOfMemory { .. }));
        }
        Ok(())
    })
}

//! Programmatic edges. The stand-in ends the process if the kernel behind one would not wait.

use std::env;

use anyhow::Result;
use warpsmith::{Buffer, Graph, Node, Stream, node};
use warpsmith_fixtures::mixing::stir;

use crate::fake::{
    REPLAY, calls, fail_after, last_replay, logged, settled_handles, streams, with_fake,
};
use crate::tour::FEATURES;

const HOPPER: [(&str, &str); 1] = [("FAKE_ARCHITECTURE", "90")];
const EDGE: &str = "cuGraphAddDependencies";
const SET: &str = "cuGraphExecKernelNodeSetParams";

/// Three kernels in a row, and the middle one.
fn chain(stream: &Stream, x: &mut Buffer<u32>) -> warpsmith::Result<(Graph, Node<node::Kernel>)> {
    stream.device().record(|g| {
        let [_, middle, _] = [0, 1, 2].map(|salt| g.launch(stir(x, salt, 0)));
        middle
    })
}

#[test]
fn only_sm_90_and_later_get_them() -> Result<()> {
    let check = || {
        let [stream] = streams()?;
        let made = calls(|| chain(&stream, &mut stream.zeros(4)?));
        assert_eq!(made.matches(EDGE).count().to_string(), env::var("EDGES")?);
        Ok(())
    };
    [("75", "0"), ("89", "0"), ("90", "2"), ("120", "2")]
        .iter()
        .try_for_each(|(architecture, edges)| {
            with_fake(
                &[("FAKE_ARCHITECTURE", architecture), ("EDGES", edges)],
                check,
            )
        })
}

#[test]
fn every_feature_works_with_them_in_and_out_of_a_partition() -> Result<()> {
    with_fake(&HOPPER, || {
        let whole = streams()?;
        let (reserved, _) = whole[0].device().partition(8)?;
        for streams in [whole, [reserved.stream()?, reserved.stream()?]] {
            let made = calls(|| FEATURES.iter().try_for_each(|(_, run)| run(&streams)));
            assert!(made.contains(EDGE));
        }
        drop(reserved);
        assert_eq!(settled_handles(0), 0);
        Ok(())
    })
}

#[test]
fn a_replay_a_set_and_a_switch_are_still_one_call_each() -> Result<()> {
    with_fake(&HOPPER, || {
        let [stream] = streams()?;
        let mut x = stream.zeros(4)?;
        let (mut graph, middle) = chain(&stream, &mut x)?;
        assert_eq!(calls(|| graph.set(middle, stir(&mut x, 7, 0))), SET);
        assert_eq!(calls(|| stream.replay(&mut graph)), REPLAY);
        let with_seven = last_replay();

        assert_eq!(calls(|| graph.set(middle, stir(&mut x, 8, 0))), SET);
        assert_eq!(calls(|| graph.enable(middle, false)), SET);
        assert_eq!(calls(|| graph.set(middle, stir(&mut x, 7, 0))), "");
        assert_eq!(calls(|| stream.replay(&mut graph)), REPLAY);
        assert_ne!(last_replay(), with_seven);
        assert_eq!(calls(|| graph.enable(middle, true)), SET);
        stream.replay(&mut graph)?;
        assert_eq!(last_replay(), with_seven);
        Ok(())
    })
}

#[test]
fn a_switch_that_fails_leaves_the_graph_as_it_was() -> Result<()> {
    with_fake(&HOPPER, || {
        let [stream] = streams()?;
        let (mut graph, middle) = chain(&stream, &mut stream.zeros(4)?)?;
        stream.replay(&mut graph)?;
        let before = last_replay();
        fail_after(0, 999);
        graph.enable(middle, false).unwrap_err();
        let (outcome, made) = logged(|| stream.replay(&mut graph));
        outcome?;
        assert_eq!((made.matches(EDGE).count(), last_replay()), (2, before));
        Ok(())
    })
}

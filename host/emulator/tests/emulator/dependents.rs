//! Programmatic edges, with which a kernel starts before the one that it depends on is over.

use std::collections::BTreeSet;

use warpsmith_emulator::{Config, Task};

use crate::support::{Rig, pointer, shape};

const WAIT: &str = "griddepcontrol.wait;";
const ALLOW: &str = "griddepcontrol.launch_dependents;";
const BOTH: &str = "griddepcontrol.wait; griddepcontrol.launch_dependents;";
/// Takes several time slices.
const DAWDLE: &str =
    "mov.u32 %r3, 0; AGAIN: add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, 400; @%p0 bra AGAIN;";

/// What a chain of kernels leaves in any thread's word, under any of many seeds. Each kernel begins
/// as given and then appends its own digit, and `None` is a disabled one.
fn outcomes(blocks: u32, beginnings: &[Option<&str>]) -> BTreeSet<u32> {
    let threads = blocks as usize * 32;
    let run = |seed| {
        // A waiting thread must not use up its steps.
        let rig = Rig::with(Config::default().seed(seed).step_limit(1300));
        let (buffer, mut graph, mut last) = (rig.zeros(threads), rig.emulator.graph(), None);
        for (digit, beginning) in (1..).zip(beginnings) {
            let body = format!(
                "{} ld.global.u32 %r0, [%own]; mad.lo.u32 %r0, %r0, 10, {digit};",
                beginning.unwrap_or(BOTH)
            );
            let task = Task::Launch(
                rig.kernel("", &body),
                shape(blocks, 32),
                pointer(&buffer).into(),
            );
            let node = graph.add(graph.root(), &[], task).unwrap();
            graph.enable(node, beginning.is_some());
            if let Some(before) = last.replace(node) {
                graph.add_programmatic_edge(before, node);
            }
        }
        rig.stream.replay(&graph).unwrap();
        rig.words(&buffer, threads).unwrap()
    };
    (0..24).flat_map(run).collect()
}

#[test]
fn a_dependent_starts_early_and_only_its_wait_holds_it_back() {
    let slow = format!("{BOTH} {DAWDLE}");
    for blocks in [1, 9] {
        assert_eq!(outcomes(blocks, &[Some(&slow), Some(WAIT)]), [12].into());
    }
    assert!(outcomes(1, &[Some(&slow), Some("")]).contains(&21));
    // Even the shortest kernel gives way to it.
    assert!(outcomes(1, &[Some(ALLOW), Some("")]).contains(&21));
}

#[test]
fn it_starts_only_once_every_block_has_allowed_it_or_ended() {
    assert_eq!(outcomes(9, &[Some(DAWDLE), Some("")]), [12].into());
    let all_but_the_last = format!("setp.lt.u32 %p1, %r1, 2; @%p1 {ALLOW} {DAWDLE}");
    let only_the_last = "setp.lt.u32 %p1, %r1, 2; @%p1 ret;";
    assert_eq!(
        outcomes(3, &[Some(&all_but_the_last), Some(only_the_last)]),
        [1, 12].into()
    );
}

#[test]
fn a_kernel_that_leaves_early_or_is_disabled_breaks_a_chain() {
    let slow = format!("{BOTH} {DAWDLE}");
    let around = |middle| outcomes(1, &[Some(&slow), middle, Some(BOTH)]);
    assert_eq!(around(Some(BOTH)), [123].into());
    assert_eq!(around(Some("griddepcontrol.wait; ret;")), [13].into());
    assert!(around(Some("ret;")).contains(&31));
    assert!(around(None).contains(&31));
}

//! Makes bounds checks cheap, by putting a quick copy ahead of the code that has them.
//!
//! A check is a branch, and no load can be moved across a branch. So checked loads wait for each other, and a loop
//! with a check is not unrolled. The quick copy tests all its checks at once, then issues all its loads, and stores
//! last. If a test fails it has changed nothing, and the original runs in its place, with each check where it was.
//!
//! The copy of a loop does several iterations, and the original also does those that are left over.

mod effects;
mod lines;
mod ranges;
mod regions;
mod spans;
mod trace;

use std::collections::BTreeSet;

use warpsmith_abi::reflect::BEGIN_ROLE;

pub use self::effects::{Effect, Inputs};
use self::lines::Lines;
use self::regions::{Loop, Region};
use self::trace::Trace;
use crate::Result;
use crate::llvm::opcode::PHI;
use crate::llvm::{Block, Instruction, Machine, Module, Operand};

/// It runs after the optimiser, which would undo it. `entries` are those that `#[kernel]` made.
pub fn add_quick_copies(
    module: &mut Module,
    machine: &Machine,
    entries: &BTreeSet<String>,
) -> Result<()> {
    // This gives each loop one block before it. A module with nothing to copy stays just as it is.
    let mut simple = module.clone();
    simple.run_passes("function(loop-simplify)", None)?;
    let mut has_copies = false;
    // A pipeline's sums leave no registers for the loads that a copy would have in flight.
    for kernel in simple
        .kernels()
        .filter(|kernel| !kernel.has_call_of(BEGIN_ROLE))
    {
        let inputs = Inputs::of(kernel, entries.contains(&kernel.name()));
        let (loops, stretches) = regions::find(kernel, &inputs);
        has_copies |= !loops.is_empty() || !stretches.is_empty();
        // The end may be the jump into a loop, so it is cut off before the loop's copy comes ahead of that.
        let stretches =
            Vec::from_iter((stretches.iter()).map(|&[first, end]| (first, end.split_before())));
        loops.iter().for_each(|each| unroll(each, &inputs));
        for (first, last) in stretches {
            flatten(first, last, &inputs);
        }
    }
    if !has_copies {
        return Ok(());
    }
    *module = simple;
    let tidy = "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse,adce,simplifycfg)";
    module.run_passes(tidy, Some(machine))
}

/// Copies the code from `first` up to the jump that ends `last`.
fn flatten<'m>(first: Instruction<'m>, last: Block<'m>, inputs: &Inputs) {
    let before = first.split_before();
    let region = Region::between(first.block(), last);
    let start = region.head().add_before();
    before.redirect(region.head(), start);

    let mut trace = Trace::new(&region, inputs, start, region.head());
    trace.run(1, region.checks());
    leave(&region, &mut trace, 0, |block| {
        block.jump(last.successors()[0])
    });
}

/// Copies a loop.
fn unroll(found: &Loop<'_>, inputs: &Inputs) {
    let (before, head, latch, times) = (found.before, found.head, found.latch, found.times);
    let region = Region::between(head, latch);
    // `before` keeps only its jump, and becomes the way from the copy to the original.
    let outside = before.terminator().split_before();
    let (setup, start) = (before.add_before(), before.add_before());
    outside.redirect(before, setup);

    let all = region.blocks.iter().flat_map(|block| block.instructions());
    let accesses =
        all.filter(|&each| matches!(inputs.effect(each), Effect::Load | Effect::Ordered));
    let addresses = accesses.filter_map(|each| each.inputs().pop());
    let mut lines = Lines::of(&region, [setup, start], addresses.collect());
    let checks = lines.cover_checks();
    let others = head
        .phis()
        .into_iter()
        .filter(|phi| !lines.has(phi.as_operand()));
    let variables =
        Vec::from_iter(others.map(|phi| (phi, start.phi(region.first_value(phi), setup))));
    let has_room = lines.allow(times);
    setup.jump(start);

    let mut trace = Trace::new(&region, inputs, start, before);
    trace.iterate(&lines, &variables);
    for phi in head.phis() {
        let from_before = phi.incoming().iter().position(|&(_, from)| from == before);
        let value = trace.value(0, phi.as_operand());
        from_before
            .into_iter()
            .for_each(|at| phi.set_input(at, value));
    }
    trace.require(has_room);
    trace.run(times, checks);
    let nexts = Vec::from_iter(
        variables
            .iter()
            .map(|&(phi, copy)| (copy, trace.value(times - 1, region.next_value(phi)))),
    );

    let mut successors = latch.successors();
    let test =
        (successors.len() == 2).then(|| trace.value(times - 1, latch.terminator().inputs()[0]));
    leave(&region, &mut trace, times - 1, |last| {
        (nexts.into_iter()).for_each(|(phi, next)| phi.add_incoming(next, last));
        lines.advance(last, times);
        for successor in &mut successors {
            if *successor == head {
                *successor = start;
                continue;
            }
            for phi in successor.phis() {
                let from_latch = phi.incoming().into_iter().find(|&(_, from)| from == latch);
                from_latch
                    .into_iter()
                    .for_each(|(value, _)| phi.add_incoming(value, last));
            }
        }
        match test {
            Some(test) => last.branch(test, [successors[0], successors[1]]),
            None => last.jump(start),
        }
    });
    keep_small(&region);
}

/// Has `end` terminate the copy, and gives the code after the region the values of whichever of the two ran.
fn leave<'m>(
    region: &Region<'m>,
    trace: &mut Trace<'_, 'm>,
    time: usize,
    end: impl FnOnce(Block<'m>),
) {
    let is_outside = |user: &Instruction<'m>| !region.has(user.block());
    let all = region.blocks.iter().flat_map(|block| block.instructions());
    let used = Vec::from_iter(all.filter(|each| each.users().any(|user| is_outside(&user))));
    let copies = Vec::from_iter(used.iter().map(|each| trace.value(time, each.as_operand())));
    let last = trace.block();
    end(last);
    for (original, copy) in used.into_iter().zip(copies) {
        // `mem2reg` then puts the `phi`s where they are needed.
        let (value, variable): (Operand<'m>, _) = (
            original.as_operand(),
            original.add_variable_like(original.as_operand()),
        );
        let users = Vec::from_iter(original.users().filter(is_outside));
        original
            .block()
            .terminator()
            .precede_with_store(value, variable);
        last.terminator().precede_with_store(copy, variable);
        for user in users {
            let positions = user.inputs().into_iter().enumerate();
            for (position, _) in positions.filter(|(_, input)| input.id() == value.id()) {
                let place = match user.opcode() {
                    PHI => user.incoming()[position].1.terminator(),
                    _ => user,
                };
                user.set_input(position, place.precede_with_load(value, variable));
            }
        }
    }
}

/// A kernel has the registers of its greediest part. The back end would give a loop a counter for each index and
/// each address, and `ptxas` would unroll it.
fn keep_small(region: &Region<'_>) {
    let end = region.last().terminator();
    end.keep_loop_rolled();
    for phi in region.head().phis() {
        let from_latch = phi.incoming().into_iter().enumerate();
        for (position, (next, _)) in from_latch.filter(|(_, (_, from))| region.has(*from)) {
            if let Some(next) = next.integer().filter(|next| matches!(next.bits(), 32 | 64)) {
                phi.set_input(position, end.insert_opaque_copy(next).as_operand());
            }
        }
    }
}

//! Lets a thread that has failed a check run on to its checkpoint, and do nothing on the way.
//!
//! A jump straight there would be a branch for each check, which no load can pass. With a check for each element of a fragment,
//! every loaded value would wait in a register of its own, and the sums would spill. Each branch here goes round a few
//! instructions, so `ptxas` makes it a predicate.

use super::checkpoints::{Checkpoint, Site};
use super::variable::Variable;
use crate::finish::speculation::{Effect, Inputs};
use crate::llvm::opcode::{BRANCH, OR};
use crate::llvm::{Block, Comparison, Instruction};

/// Has a site go on where it would have panicked, or go to `check` if it cannot. On its first failure, a thread goes by the
/// empty block `note`, which is to set the variables in `notes`. All of those are 0 until then, and one is an integer that is not after.
pub fn pass_by<'m>(
    site: &Site<'m>,
    [note, check]: [Block<'m>; 2],
    notes: &[Variable<'m>],
    failed: Variable<'m>,
) {
    let block = site.branch.block();
    let other = (block.successors().into_iter()).find(|&to| site.goes_on && to != site.panic);
    let next = other.unwrap_or(check);
    let [join, test, end] = [(); 3].map(|()| next.add_before());
    block.redirect(next, join);
    block.redirect(site.panic, unless_failed(failed, [note, join]));
    note.jump(join);
    join.jump(test);
    end.jump(next);
    // One would tell. But LLVM and `ptxas` would put off choosing the others, and hold every site's index until the checkpoint.
    let integers = notes.iter().filter(|each| each.like.integer().is_some());
    let words =
        integers.map(|each| test.resize(test.freeze(each.load(join.terminator())), u64::BITS));
    let any = words
        .reduce(|a, b| test.compute(OR, a, b))
        .expect("one is an integer");
    let has_failed = test.compare(Comparison::Below, any.zero(), any);
    test.jump(end);
    failed.store(has_failed, end.terminator());
}

/// Has a thread that has failed take the shortest way out of each loop, and leave out all that could have an effect or fault.
/// What is left out gives zeros.
pub fn guard<'m>(checkpoint: &Checkpoint<'m>, failed: Variable<'m>) {
    for &(branch, nearer) in &checkpoint.ways_out {
        let (block, ways) = (branch.block(), branch.block().successors());
        let further = ways[1 - nearer];
        block.redirect(further, unless_failed(failed, [further, ways[nearer]]));
    }
    let inputs = Inputs::of(checkpoint.place.function(), false);
    let is_comment = |text: String| text.starts_with("//") && !text.contains('\n');
    for &each in &checkpoint.on_the_way {
        if each.opcode() == BRANCH && each.block().successors().len() == 2 {
            // After a failure its condition may be LLVM's poison.
            each.freeze_first_input();
        } else if inputs.effect(each) != Effect::None && !each.assembly().is_some_and(is_comment) {
            leave_out(each, failed);
        } else {
            each.allow_poison();
        }
    }
}

fn leave_out<'m>(instruction: Instruction<'m>, failed: Variable<'m>) {
    let (before, rest) = (instruction.split_before(), instruction.block());
    let own = rest.instructions()[1].split_before();
    before.redirect(own, unless_failed(failed, [own, rest]));
    if instruction.users().next().is_some() {
        let like = instruction.as_operand();
        let result = Variable {
            address: instruction.add_variable_like(like),
            like,
        };
        result.clear(before.terminator());
        instruction.replace_with(result.load(rest.instructions()[0]));
        result.store(like, own.terminator());
    }
}

/// A new block, which leads to the first of these, or to the second in a thread that has failed.
fn unless_failed<'m>(failed: Variable<'m>, ways: [Block<'m>; 2]) -> Block<'m> {
    let [test, fork] = [(); 2].map(|()| ways[0].add_before());
    test.jump(fork);
    fork.branch(failed.load(test.terminator()), [ways[1], ways[0]]);
    test
}

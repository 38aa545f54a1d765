//! Follows which values can differ between threads, and refuses a meeting that depends on one.

use std::collections::{BTreeSet, HashMap, HashSet};

use warpsmith_abi::reflect::{ALL_TOGETHER, BEGIN_ROLE, TENSOR_MAPS, TOGETHER, UNIFORM};

use super::map::Map;
use super::{Refusal, is_call_of, refuse};
use crate::finish::control::{Set, reverse_postorder};
use crate::finish::graph::closure;
use crate::llvm::opcode::{BRANCH, PHI};
use crate::llvm::{Flow, Instruction, Operand, Source};

const DIVERGES: &str = "every thread of a pipeline's role must get here together, and a condition or a loop round this can differ between threads. \
    It may depend on the tile's place, on parameters and on what they point to, but not on a thread's index, an atomic, or an element of a fragment";
const DIFFERS: &str = "every thread of a pipeline's role must use the same stage and the same place here, and this choice can differ between threads";

const BLOCKS_DIFFER: &str = "every block must run the same product or pipeline, into the same outputs, and here that can differ between blocks or threads. \
    It may depend on parameters and on what they point to, but not on a block's or a thread's index, or an atomic";

/// The special registers that a whole launch shares, and those that a block does.
const OF_LAUNCH: &[&str] = &[".nctaid.", ".ntid."];
const OF_BLOCK: &[&str] = &[".nctaid.", ".ntid.", ".ctaid."];

#[derive(Default)]
struct Analysis {
    /// The special registers that are the same in all the threads that it is about.
    registers: &'static [&'static str],
    /// The values that can differ, and the local variables whose contents can, by their ids.
    values: HashSet<usize>,
    variables: HashSet<usize>,
    /// Whether a variable's address has been stored or passed on, so that any pointer could be to it.
    has_escaped: bool,
    /// The blocks that only some threads may be in.
    varying: Set,
    /// For each block where threads that have parted meet again, and each branch that parts them: the blocks that they come from.
    joins: HashMap<usize, Vec<Set>>,
    branches: Set,
}

pub fn check<'m>(map: &Map<'m>) -> Result<(), Refusal<'m>> {
    let mut order = reverse_postorder(0, &map.control.successors);
    order.retain(|block| map.live.contains(block));
    let calls = |block, marker| {
        (map.instructions(block).iter().copied()).filter(move |each| is_call_of(each, marker))
    };

    let marked =
        (order.iter().copied()).filter(|&block| calls(block, ALL_TOGETHER).next().is_some());
    let ahead = closure(marked, |block| {
        map.control.predecessors[block].iter().copied()
    });
    let ahead = Vec::from_iter(order.iter().copied().filter(|block| ahead.contains(block)));
    let launch = Analysis::of(map, &ahead, OF_LAUNCH);
    for block in ahead {
        let differs = |call: &Instruction<'_>| {
            launch.varying.contains(&block) || launch.any_differs(&call.inputs())
        };
        refuse(calls(block, ALL_TOGETHER).find(differs), BLOCKS_DIFFER)?;
    }

    let role = Analysis::of(map, &order, OF_BLOCK);
    let parted =
        |&block: &usize| (map.first_meeting(block)).filter(|_| role.varying.contains(&block));
    for block in &order {
        if parted(block).is_some() {
            return refuse(order.iter().filter_map(parted), DIVERGES);
        }
        let differs = |call: &Instruction<'_>| role.any_differs(&call.inputs());
        refuse(calls(*block, TOGETHER).find(differs), DIFFERS)?;
    }
    Ok(())
}

impl Analysis {
    /// Goes through these blocks until it learns no more.
    fn of(map: &Map<'_>, blocks: &[usize], registers: &'static [&'static str]) -> Self {
        let mut analysis = Self {
            registers,
            ..Self::default()
        };
        loop {
            let before = analysis.size();
            for &block in blocks {
                (map.instructions(block).iter()).for_each(|each| analysis.visit(map, block, each));
            }
            if analysis.size() == before {
                return analysis;
            }
        }
    }

    /// It grows until the analysis is done.
    fn size(&self) -> usize {
        self.values.len()
            + self.variables.len()
            + self.branches.len()
            + usize::from(self.has_escaped)
    }

    fn any_differs(&self, values: &[Operand<'_>]) -> bool {
        values.iter().any(|value| self.values.contains(&value.id()))
    }

    fn visit(&mut self, map: &Map<'_>, block: usize, instruction: &Instruction<'_>) {
        let inputs = instruction.inputs();
        let mut differs = self.any_differs(&inputs);
        match instruction.flow() {
            _ if instruction.opcode() == BRANCH => {
                if differs && map.control.successors[block].len() > 1 && self.branches.insert(block)
                {
                    let mut between = map.between(block);
                    self.varying.extend(&between);
                    between.insert(block);
                    self.joins
                        .entry(map.control.join[block])
                        .or_default()
                        .push(between);
                }
                return;
            }
            Flow::Phi if !differs => {
                let incoming = instruction.incoming();
                let from = |blocks: &Set| {
                    Vec::from_iter(
                        incoming
                            .iter()
                            .filter(|(_, from)| blocks.contains(&map.number(*from)))
                            .map(|&(value, _)| value),
                    )
                };
                differs = (self.varying.contains(&block) && !are_alike(&inputs))
                    || self
                        .joins
                        .get(&block)
                        .into_iter()
                        .flatten()
                        .any(|blocks| !are_alike(&from(blocks)));
            }
            Flow::Load { is_weak } => differs |= !is_weak || self.contents_differ(inputs[0]),
            Flow::Store | Flow::Update { .. } => {
                if differs || self.varying.contains(&block) || instruction.flow() != Flow::Store {
                    inputs
                        .iter()
                        .for_each(|&input| self.variables.extend(bases(input).0));
                }
                if instruction.flow() == Flow::Store {
                    self.escape(&inputs[..1]);
                }
                differs = true;
            }
            _ if is_call_of(instruction, UNIFORM) || is_call_of(instruction, BEGIN_ROLE) => return,
            _ if instruction.intrinsic().as_deref() == Some("lifetime") => return,
            _ if matches!(
                instruction.intrinsic().as_deref(),
                Some("memset" | "memcpy" | "memmove")
            ) =>
            {
                let is_volatile = inputs[3].constant() != Some(0);
                let reads_differing = inputs[1].is_pointer() && self.contents_differ(inputs[1]);
                if differs || is_volatile || reads_differing || self.varying.contains(&block) {
                    self.variables.extend(bases(inputs[0]).0);
                }
            }
            _ if instruction.is_call() => {
                self.escape(&inputs);
                differs |= is_source(instruction, self.registers, &mut BTreeSet::new())
                    || (self.has_escaped && inputs.iter().any(Operand::is_pointer));
            }
            _ => {}
        }
        if differs {
            self.values.insert(instruction.id());
        }
    }

    /// Whether threads that read at one address could find different values there.
    fn contents_differ(&self, address: Operand<'_>) -> bool {
        let (variables, is_known) = bases(address);
        (self.has_escaped && !is_known) || variables.iter().any(|id| self.variables.contains(id))
    }

    /// Gives up on the variables that these values point into.
    fn escape(&mut self, values: &[Operand<'_>]) {
        for id in values.iter().flat_map(|&value| bases(value).0) {
            self.variables.insert(id);
            self.has_escaped = true;
        }
    }
}

/// Whether a `phi` gives the same whichever way a thread came. The optimiser may copy a step of a loop's counter into each way.
fn are_alike(inputs: &[Operand<'_>]) -> bool {
    let form = |input: &Operand<'_>| match input.instruction() {
        Some(each) if matches!(each.flow(), Flow::Add | Flow::Resize) => {
            (each.opcode(), each.input_ids())
        }
        _ => (PHI, vec![input.id()]),
    };
    BTreeSet::from_iter(inputs.iter().map(form)).len() <= 1
}

/// The local variables that an address may lie in, and whether it is sure to lie in no other.
fn bases(address: Operand<'_>) -> (Vec<usize>, bool) {
    let (mut open, mut seen, mut variables, mut is_known) =
        (vec![address], HashSet::new(), Vec::new(), true);
    while let Some(value) = open.pop().filter(|_| address.is_pointer()) {
        match value.source() {
            _ if !seen.insert(value.id()) => {}
            Source::Local => variables.push(value.id()),
            Source::Derived(more) => open.extend(more),
            Source::Call(_) | Source::Other => is_known = false,
            Source::Variable(_) | Source::Parameter | Source::Constant => {}
        }
    }
    (variables, is_known)
}

/// Whether it can give each thread another result from the same inputs. `seen` holds the functions that have been looked into.
fn is_source(
    instruction: &Instruction<'_>,
    registers: &[&str],
    seen: &mut BTreeSet<String>,
) -> bool {
    if let Some(text) = instruction.assembly() {
        let is_comment = text.starts_with("//") && !text.contains('\n');
        return !is_comment && (!instruction.has_no_effects() || text.contains('%'));
    }
    let Some(callee) = instruction.callee() else {
        return instruction.is_call()
            || matches!(
                instruction.flow(),
                Flow::Load { is_weak: false } | Flow::Update { .. }
            );
    };
    match callee.name() {
        name if name.contains(".sreg.") => !registers.iter().any(|each| name.contains(each)),
        name if callee.is_intrinsic() => {
            name.starts_with("llvm.nvvm.") && !callee.has_attribute("speculatable")
        }
        name if !callee.is_defined() => name != TENSOR_MAPS,
        name => {
            seen.insert(name)
                && callee
                    .instructions()
                    .any(|each| is_source(&each, registers, seen))
        }
    }
}

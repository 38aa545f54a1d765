//! Finds the volatile loads with which a thread waits for another.
//!
//! A wait may end at its first look, so only the code can tell. A *poll* is a load in a loop that
//! reads one address over again, and whose value decides when the loop ends.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use crate::Space;
use crate::machine::path::Path;
use crate::program::{Address, BarrierAction, Op, Program, Register, Slot, Source, Special};

/// The polls of each routine that has made a volatile load, or called one that did.
#[derive(Default)]
pub struct Polls(HashMap<usize, HashSet<u32>>);

impl Polls {
    /// Whether the path's load is a poll, or is inside a call that a loop makes in place of one.
    pub fn contains(&mut self, program: &Program, path: &Path) -> bool {
        let mut frames = path.callers.iter().copied().chain([(path.pc, path.frame)]);
        frames.any(|(pc, frame)| {
            let find = || ControlFlow::new(program, frame.routine).polls();
            self.0
                .entry(frame.routine)
                .or_insert_with(find)
                .contains(&pc)
        })
    }
}

/// Where a value may be kept. A whole state space counts as one place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Register(Register),
    Memory(Option<Space>),
}

/// Some of a routine's instructions, which are entered at `header`.
struct Region {
    header: u32,
    body: BTreeSet<u32>,
}

/// What some values depend on within a region.
#[derive(Default)]
struct Slice {
    instructions: HashSet<u32>,
    at_header: HashSet<Place>,
}

struct ControlFlow<'a> {
    program: &'a Program,
    code: Range<u32>,
    predecessors: HashMap<u32, Vec<u32>>,
}

impl<'a> ControlFlow<'a> {
    fn new(program: &'a Program, routine: usize) -> Self {
        let (code, mut predecessors) = (program.code_of(routine), HashMap::<_, Vec<_>>::new());
        for pc in code.clone() {
            for next in program.successors(pc) {
                predecessors.entry(next).or_default().push(pc);
            }
        }
        Self {
            program,
            code,
            predecessors,
        }
    }

    fn op(&self, pc: u32) -> &'a Op {
        &self.program.code[pc as usize].op
    }

    fn predecessors(&self, pc: u32) -> impl Iterator<Item = u32> {
        self.predecessors.get(&pc).into_iter().flatten().copied()
    }

    fn polls(&self) -> HashSet<u32> {
        let (mut polls, mut ends_of_waits) = (HashSet::new(), Vec::new());
        for (latch, header) in self.back_edges() {
            let region = self.natural_loop(latch, header);
            let exits = region.body.iter().copied().filter(|&pc| {
                let mut next = self.program.successors(pc);
                next.any(|next| !region.body.contains(&next)) || self.is_return(pc)
            });
            let mut deciding = self.deciding(&region, exits.clone());
            deciding.retain(|&pc| matches!(self.op(pc), Op::Call(_)) || self.rereads(&region, pc));
            if deciding.iter().any(|&pc| self.volatile_load(pc).is_some()) {
                ends_of_waits.extend(exits);
            }
            polls.extend(deciding);
        }
        if ends_of_waits.is_empty() {
            return polls;
        }

        // A wait's first look may come before its loop, and compilers unroll its last few.
        let whole = Region {
            header: self.code.start,
            body: self.code.clone().collect(),
        };
        let first_looks = self.deciding(&whole, ends_of_waits.into_iter()).into_iter();
        polls.extend(first_looks.filter(|&pc| self.volatile_load(pc).is_some()));
        let addresses = Vec::from_iter(polls.iter().filter_map(|&pc| self.spelling(pc)));
        let is_branch = |&pc: &u32| matches!(self.op(pc), Op::Branch { .. }) || self.is_return(pc);
        let mut copies = self.deciding(&whole, self.code.clone().filter(is_branch));
        copies.retain(|&pc| self.spelling(pc).is_some_and(|at| addresses.contains(&at)));
        &polls | &copies
    }

    fn is_return(&self, pc: u32) -> bool {
        matches!(self.op(pc), Op::Return | Op::Exit)
    }

    /// The branches to an instruction that a depth-first search has not yet left.
    fn back_edges(&self) -> Vec<(u32, u32)> {
        let entry = self.code.start;
        let mut stack = vec![(entry, self.program.successors(entry))];
        let (mut is_open, mut edges) = (HashMap::from([(entry, true)]), Vec::new());
        while let Some((pc, successors)) = stack.last_mut() {
            let (pc, Some(next)) = (*pc, successors.next()) else {
                is_open.extend(stack.pop().map(|(pc, _)| (pc, false)));
                continue;
            };
            match is_open.get(&next) {
                Some(true) => edges.push((pc, next)),
                Some(false) => {}
                None => {
                    is_open.insert(next, true);
                    stack.push((next, self.program.successors(next)));
                }
            }
        }
        edges
    }

    fn natural_loop(&self, latch: u32, header: u32) -> Region {
        let (mut body, mut pending) = (BTreeSet::from([header]), vec![latch]);
        while let Some(pc) = pending.pop() {
            if body.insert(pc) {
                pending.extend(self.predecessors(pc));
            }
        }
        Region { header, body }
    }

    /// The instructions that decide which way these branches go.
    fn deciding(&self, region: &Region, branches: impl Iterator<Item = u32>) -> HashSet<u32> {
        let needs = branches.flat_map(|pc| self.inputs(pc).into_iter().map(move |at| (pc, at)));
        self.slice(region, needs.collect()).instructions
    }

    /// Whether `pc` is a volatile load whose address nothing in the loop moves on, unless what it
    /// has read does.
    fn rereads(&self, region: &Region, pc: u32) -> bool {
        let Some(address) = self.volatile_load(pc) else {
            return false;
        };
        let needs = (address.base.register()).map(|base| (pc, Place::Register(base)));
        let slice = self.slice(region, Vec::from_iter(needs));
        let changes = |place: &Place| {
            matches!(place, Place::Register(_))
                && region.body.iter().any(|&pc| writes(self.op(pc), *place))
        };
        slice.instructions.contains(&pc) || !slice.at_header.iter().any(changes)
    }

    fn volatile_load(&self, pc: u32) -> Option<Address> {
        match self.op(pc) {
            Op::Load {
                address,
                ordering: Some(ordering),
                ..
            } if ordering.is_volatile => Some(*address),
            _ => None,
        }
    }

    /// A volatile load's address as the PTX has it. A shared variable's is put in a scratch register
    /// by the step before.
    fn spelling(&self, pc: u32) -> Option<(Address, Option<u32>)> {
        let address = self.volatile_load(pc)?;
        let variable = match self.op(pc.saturating_sub(1)) {
            &Op::Special {
                value: Special::Shared { variable },
                to,
            } if address.base == Source::Register(to) => Some(variable),
            _ => None,
        };
        Some((address, variable))
    }

    /// Follows back the places that are needed as each of these instructions starts.
    fn slice(&self, region: &Region, mut needs: Vec<(u32, Place)>) -> Slice {
        let (mut slice, mut seen) = (Slice::default(), HashSet::new());
        while let Some((pc, place)) = needs.pop() {
            if !seen.insert((pc, place)) {
                continue;
            }
            if pc == region.header {
                slice.at_header.insert(place);
            }
            for before in self.predecessors(pc).filter(|pc| region.body.contains(pc)) {
                let instruction = &self.program.code[before as usize];
                let is_source = writes(&instruction.op, place);
                if is_source && slice.instructions.insert(before) {
                    needs.extend(self.inputs(before).into_iter().map(|at| (before, at)));
                }
                if !is_source || instruction.guard.is_some() || matches!(place, Place::Memory(_)) {
                    needs.push((before, place));
                }
            }
        }
        slice
    }

    /// What an instruction's result, or its choice of path, is made from.
    fn inputs(&self, pc: u32) -> Vec<Place> {
        let instruction = &self.program.code[pc as usize];
        let (mut sources, mut memory) = (Vec::new(), None);
        sources.extend(instruction.guard.map(|(predicate, _)| predicate));
        match &instruction.op {
            Op::Compute { from, .. } => sources.extend(from),
            Op::Store { from, .. } => sources.extend(from),
            Op::Collective(collective) => sources.extend(collective.from),
            Op::BranchTable { index, .. } => sources.push(*index),
            Op::Barrier(barrier) => {
                if let BarrierAction::Reduce { predicate, .. } = barrier.action {
                    sources.push(predicate);
                }
            }
            // A value may pass through the stack, or reach the rest of its block through shared memory.
            Op::Load { address, .. } => {
                sources.push(address.base);
                memory = Some(address.space).filter(|&space| space != Some(Space::Global));
            }
            _ => {}
        }
        let registers = sources
            .into_iter()
            .filter_map(Source::register)
            .map(Place::Register);
        registers.chain(memory.map(Place::Memory)).collect()
    }
}

fn writes(op: &Op, place: Place) -> bool {
    let is_in_frame = |slot: &Slot| matches!(slot, Slot::Frame { .. });
    match (op, place) {
        (_, Place::Register(register)) => op.results().contains(&register),
        (Op::Store { address, .. }, Place::Memory(space)) => space == address.space,
        (Op::Call(call), Place::Memory(Some(Space::Local))) => call.results.iter().any(is_in_frame),
        _ => false,
    }
}

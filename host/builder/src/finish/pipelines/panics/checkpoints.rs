//! Finds a role's panics, and where its threads can vote on each.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter::successors;

use super::variable::Variable;
use crate::finish::control::{Control, Set};
use crate::finish::graph::closure;
use crate::finish::pipelines::map::{Map, Role};
use crate::llvm::{Block, Instruction};

/// A branch that leads to a panic.
pub struct Site<'m> {
    pub branch: Instruction<'m>,
    pub panic: Block<'m>,
    /// Whether it has a way that is no panic.
    pub goes_on: bool,
    /// What the panic reads.
    pub needs: Vec<Variable<'m>>,
}

pub struct Checkpoint<'m> {
    /// The instruction that it precedes.
    pub place: Instruction<'m>,
    pub sites: Vec<Site<'m>>,
    /// All that lies between those and it, but for the accesses of variables.
    pub on_the_way: Vec<Instruction<'m>>,
    /// The choices in loops on that way, each with the number of the successor that is nearer to the checkpoint.
    pub ways_out: Vec<(Instruction<'m>, usize)>,
    /// The variables that have one value all that way.
    pub steady: Set,
}

/// Begins a block wherever a checkpoint may go, so that every value which passes one crosses an edge.
pub fn prepare(map: &Map<'_>) {
    for block in Set::from_iter(map.roles().flat_map(|role| role.blocks)) {
        let fork = (map.successors(block).len() > 1).then(|| map.terminator(block));
        (map.first_meeting(block).or(fork)).map(|place| place.split_before());
    }
}

/// Where a checkpoint goes in a block that has been [prepared](prepare): ahead of its meeting or its choice, and of their loads.
fn place_in<'m>(map: &Map<'m>, block: usize) -> Instruction<'m> {
    match map.first_meeting(block).is_some() || map.successors(block).len() > 1 {
        true => map.instructions(block)[0],
        false => map.terminator(block),
    }
}

pub fn checkpoints<'m>(map: &Map<'m>, role: &Role<'m>, own: &Set) -> Vec<Checkpoint<'m>> {
    let control = &map.control;
    let controllers = |at: usize| control.controllers[at].iter().copied();
    let meetings = (map.live.iter().copied()).filter(|&at| map.first_meeting(at).is_some());
    let deciding = closure(meetings.flat_map(controllers), controllers);
    let mut all = BTreeMap::<usize, (Vec<Site<'m>>, Set)>::new();
    for &block in &role.blocks {
        let next = Some(control.successors[block][0]).filter(|&next| next != control.exit());
        for panic in map.panics(block) {
            // Where a role can only panic, its threads pass the vote, fail, and vote again.
            let last = next.map_or(block, |next| last_before_meeting(map, &deciding, next));
            let (sites, between) = all.entry(last).or_default();
            let is_new = |at: &usize| *at != last && !between.contains(at);
            let more = closure(next.filter(is_new), |at| {
                control.successors[at].iter().copied().filter(is_new)
            });
            between.extend(more);
            sites.push(Site {
                branch: map.terminator(block),
                panic: map.terminator(panic).block(),
                goes_on: next.is_some(),
                needs: needs(map, panic, own),
            });
        }
    }
    let instructions = |blocks: Vec<usize>| {
        blocks
            .into_iter()
            .flat_map(|at| map.instructions(at))
            .copied()
    };
    let stored = |blocks| {
        let variables = instructions(blocks).filter_map(|each| Variable::stored_by(&each, own));
        Set::from_iter(variables.map(|variable| variable.address.id()))
    };
    let checkpoint = |(last, (sites, between)): (usize, (_, Set))| {
        let (place, blocks) = (
            place_in(map, last),
            Vec::from_iter(between.iter().copied().chain([last])),
        );
        let above = successors(Some(last), |&at| (at != 0).then(|| control.dominator[at]));
        let ahead = instructions(blocks.clone()).take_while(|each| each.id() != place.id());
        Checkpoint {
            place,
            sites,
            on_the_way: Vec::from_iter(ahead.filter(|each| Variable::of(each, own).is_none())),
            ways_out: ways_out(map, &between, last),
            steady: &stored(above.collect()) - &stored(blocks),
        }
    };
    all.into_iter().map(checkpoint).collect()
}

fn ways_out<'m>(map: &Map<'m>, between: &Set, last: usize) -> Vec<(Instruction<'m>, usize)> {
    let control = &map.control;
    // Backward and breadth first, so that each block is found from a successor on its shortest way.
    let (mut open, mut nearer) = (VecDeque::from([last]), BTreeMap::new());
    while let Some(to) = open.pop_front() {
        for &from in &control.predecessors[to] {
            if between.contains(&from) && !nearer.contains_key(&from) {
                nearer.insert(from, to);
                open.push_back(from);
            }
        }
    }
    let is_choice_in_loop = |&(at, _): &(usize, usize)| {
        control.successors[at].len() > 1
            && Control::along(&control.successors, at, |_, to| to == last).contains(&at)
    };
    let way = |(at, to)| (map.terminator(at), usize::from(map.successors(at)[0] != to));
    nearer
        .into_iter()
        .filter(is_choice_in_loop)
        .map(way)
        .collect()
}

/// The last block that a thread in this one is sure to enter before any meeting. Every thread of the role
/// gets there, as the branches that are `deciding` whether a meeting runs are checked to be uniform.
fn last_before_meeting(map: &Map<'_>, deciding: &Set, mut block: usize) -> usize {
    let control = &map.control;
    let has_meeting = |blocks: Set| {
        (blocks.into_iter()).any(|at| at != control.exit() && map.first_meeting(at).is_some())
    };
    loop {
        let next = control.join[block];
        // Inside a loop of meetings, there would be a vote in each turn.
        let is_loop = || {
            control.predecessors[next]
                .iter()
                .any(|&latch| control.dominates(next, latch))
        };
        // Some threads may come round a loop more often than others, if they `continue` it ahead of its meeting.
        let is_uniform = || !control.is_controlled_by(block, |at| !deciding.contains(&at));
        if map.first_meeting(block).is_some()
            || next == control.exit()
            || has_meeting(map.between(block))
            || (is_loop()
                && is_uniform()
                && has_meeting(control.cycle(next, Some(control.dominator[next]))))
        {
            return block;
        }
        block = next;
    }
}

/// The variables that are read from this block on before they are written.
fn needs<'m>(map: &Map<'m>, block: usize, own: &Set) -> Vec<Variable<'m>> {
    let id = |each: &Instruction<'m>| Variable::of(each, own).map(|variable| variable.address.id());
    let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
    for load in map
        .from(block)
        .into_iter()
        .flat_map(|at| map.instructions(at))
        .filter(|each| each.is_load_of_local())
    {
        let first_use = |at: usize| {
            map.instructions(at)
                .iter()
                .find(|each| id(each) == id(load))
        };
        let reached = || {
            closure([block], |at| {
                map.successors(at)
                    .iter()
                    .copied()
                    .filter(move |_| first_use(at).is_none())
            })
        };
        if seen.insert(id(load))
            && reached()
                .into_iter()
                .filter_map(first_use)
                .any(Instruction::is_load_of_local)
        {
            found.extend(Variable::of(load, own));
        }
    }
    found
}

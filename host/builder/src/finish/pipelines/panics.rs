//! Puts off each panic of a role until its threads next meet.
//!
//! A thread that ended at once would strand its warpgroup, and might leave copies and products in flight. Instead it notes
//! which panic it was about to begin, and skips to a *checkpoint* ahead of the next meeting. There the role votes. If any
//! thread has failed, all go to the role's landing, where the device library ends their work. Only then does the panic go on.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_abi::reflect::RESUME_PANIC;

use super::is_call_of;
use super::map::{self, Map, Role};
use crate::Result;
use crate::finish::control::Set;
use crate::finish::graph::closure;
use crate::llvm::{Block, Comparison, Flow, Instruction, Module, Operand};

const VOTE: &str = "__warpsmith_has_any_failed";

/// A variable that stands for a value which crosses an edge, and a value of its type.
#[derive(Clone, Copy)]
struct Variable<'m> {
    address: Operand<'m>,
    like: Operand<'m>,
}

/// A branch that leads to a panic.
struct Site<'m> {
    branch: Instruction<'m>,
    panic: Block<'m>,
    /// What the panic reads.
    needs: Vec<Variable<'m>>,
}

struct Checkpoint<'m> {
    /// The instruction that it precedes.
    place: Instruction<'m>,
    sites: Vec<Site<'m>>,
    /// The blocks that a thread may skip on its way here.
    skipped: Set,
}

pub fn put_off(module: &mut Module, name: &str) -> Result<()> {
    map::prepare(module, name)?;
    let kernel = |module| Module::function(module, name).expect("it has a pipeline");
    let map = Map::of(kernel(module));
    if !(map.roles().flat_map(|role| role.blocks)).any(|block| map.panics(block).next().is_some()) {
        return Ok(());
    }
    let is_variable = |each: &Instruction<'_>| each.flow() == Flow::Alloca;
    let own = Set::from_iter(
        kernel(module)
            .instructions()
            .filter(is_variable)
            .map(|each| each.id()),
    );

    // With every value that crosses an edge in a variable, edges can be moved freely.
    module.run_passes_on(name, "reg2mem")?;
    // The second vote shows `ptxas` that a warp does not part on the first.
    module.define(&format!(
        r#"define i1 @{VOTE}(i32 %site, i32 %barrier, i32 %threads) convergent {{
            %any = call i32 asm sideeffect "{{ .reg .pred failed; setp.ne.u32 failed, $1, 0; barrier.red.or.pred failed, $2, $3, failed; vote.sync.any.pred failed, failed, -1; selp.u32 $0, 1, 0, failed; }}",
                "=r,r,r,r,~{{memory}}"(i32 %site, i32 %barrier, i32 %threads) convergent
            %is = icmp ne i32 %any, 0
            ret i1 %is
        }}"#
    ))?;
    let map = Map::of(module.function(name).expect("it has a pipeline"));
    for role in Vec::from_iter(map.roles()) {
        rewrite(module, &map, &role, &checkpoints(&map, &role, &own), &own);
    }
    module.make_internal(VOTE);
    module.run_passes_on(name, "mem2reg")
}

impl<'m> Variable<'m> {
    /// The one that an instruction loads or stores, unless that is one of the kernel's `own`.
    fn of(instruction: &Instruction<'m>, own: &Set) -> Option<Self> {
        let access = instruction.memory_access()?;
        let variable = access
            .address
            .instruction()
            .filter(|each| each.flow() == Flow::Alloca && !own.contains(&each.id()))?;
        Some(Self {
            address: variable.as_operand(),
            like: access.value.unwrap_or(instruction.as_operand()),
        })
    }

    fn copy_to(self, other: Self, before: Instruction<'m>) {
        before.precede_with_store(
            before.precede_with_load(self.like, self.address),
            other.address,
        );
    }

    /// `ptxas` would keep a register for an undefined value from the kernel's start.
    fn clear(self, before: Instruction<'m>) {
        before.precede_with_store(self.like.zero(), self.address);
    }
}

fn checkpoints<'m>(map: &Map<'m>, role: &Role<'m>, own: &Set) -> Vec<Checkpoint<'m>> {
    let mut all = Vec::<Checkpoint<'m>>::new();
    for (block, panic) in
        (role.blocks.iter()).flat_map(|&block| map.panics(block).map(move |panic| (block, panic)))
    {
        let site = Site {
            branch: map.terminator(block),
            panic: map.terminator(panic).block(),
            needs: needs(map, panic, own),
        };
        let next =
            Some(map.control.successors[block][0]).filter(|&next| next != map.control.exit());
        // Where a role can only panic, its threads pass the vote, fail, and vote again.
        let (last, place) = next.map_or((block, site.branch), |next| place_for(map, next));
        let position = all
            .iter()
            .position(|each| each.place.id() == place.id())
            .unwrap_or_else(|| {
                all.push(Checkpoint {
                    place,
                    sites: Vec::new(),
                    skipped: Set::new(),
                });
                all.len() - 1
            });
        let checkpoint = &mut all[position];
        let is_new = |at: &usize| !checkpoint.skipped.contains(at);
        let skipped = closure(next.filter(is_new), |at| {
            (map.control.successors[at].iter().copied()).filter(move |to| at != last && is_new(to))
        });
        checkpoint.skipped.extend(skipped);
        checkpoint.sites.push(site);
    }
    all
}

/// The last place that a thread in this block is sure to reach before any meeting, and its block. Every thread of the role
/// gets there, as the meetings are checked to be uniform.
fn place_for<'m>(map: &Map<'m>, mut block: usize) -> (usize, Instruction<'m>) {
    let control = &map.control;
    let has_meeting = |blocks: Set| {
        (blocks.into_iter()).any(|at| at != control.exit() && map.first_meeting(at).is_some())
    };
    loop {
        if let Some(meeting) = map.first_meeting(block) {
            return (block, meeting);
        }
        let next = control.join[block];
        // Inside a loop of meetings, there would be a vote in each turn.
        let is_loop = || {
            control.predecessors[next]
                .iter()
                .any(|&latch| control.dominates(next, latch))
        };
        if next == control.exit()
            || has_meeting(map.between(block))
            || (is_loop() && has_meeting(control.cycle(next, Some(control.dominator[next]))))
        {
            return (block, map.terminator(block));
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

/// Each of a site's needs, with its type and its place among those of that type.
fn keyed<'m>(site: &Site<'m>) -> impl Iterator<Item = ((usize, usize), Variable<'m>)> {
    let mut counts = BTreeMap::new();
    site.needs.iter().map(move |&need| {
        let ty = need.like.zero().id();
        (
            (
                ty,
                *counts
                    .entry(ty)
                    .and_modify(|count| *count += 1)
                    .or_default(),
            ),
            need,
        )
    })
}

fn rewrite<'m>(
    module: &'m Module,
    map: &Map<'m>,
    role: &Role<'m>,
    checkpoints: &[Checkpoint<'m>],
    own: &Set,
) {
    let number = |value| module.integer(u32::BITS, value);
    let new_variable = |like| Variable {
        address: role.begin.add_variable_like(like),
        like,
    };
    let (vote, failed) = (
        module.function(VOTE).expect("it was defined"),
        new_variable(number(0)),
    );
    // Its block may yet be split.
    let landing = map.instructions(role.landing)[0];
    let mut after_landing = map
        .from(role.landing)
        .into_iter()
        .flat_map(|block| map.instructions(block));
    let resume =
        *(after_landing.find(|each| is_call_of(each, RESUME_PANIC))).expect("a landing resumes");

    // The panics share slots for what they need. With one for each value, all would hold registers at a checkpoint.
    let mut slots = Vec::<(_, Variable<'m>)>::new();
    for (key, need) in checkpoints
        .iter()
        .flat_map(|each| &each.sites)
        .flat_map(keyed)
    {
        if slots.iter().all(|(other, _)| *other != key) {
            slots.push((key, new_variable(need.like)));
        }
    }
    let slot = |key| {
        slots
            .iter()
            .find(|(other, _)| *other == key)
            .expect("each has one")
            .1
    };
    let clear_slots = |before| slots.iter().for_each(|(_, slot)| slot.clear(before));

    let mut codes = 1..;
    for Checkpoint {
        place,
        sites,
        skipped,
    } in checkpoints
    {
        let (before, rest) = (place.split_before(), place.block());
        let [skip, check, fork] = [(); 3].map(|()| rest.add_before());
        before.redirect(rest, check);
        failed.clear(before.terminator());
        clear_slots(before.terminator());
        skip.jump(check);
        let stores = (skipped.iter().flat_map(|&block| map.instructions(block)))
            .filter(|each| each.flow() == Flow::Store);
        stores
            .filter_map(|store| Variable::of(store, own))
            .for_each(|variable| variable.clear(skip.terminator()));
        check.jump(fork);
        let inputs = [
            &[check
                .terminator()
                .precede_with_load(failed.like, failed.address)],
            &role.begin.inputs()[..],
        ]
        .concat();
        fork.branch(
            check
                .terminator()
                .precede_with_call(vote, &inputs)
                .expect("it takes three words"),
            [landing.block(), rest],
        );

        for (site, code) in sites.iter().zip(&mut codes) {
            let [leave, back] = [(); 2].map(|()| rest.add_before());
            site.branch.block().redirect(site.panic, leave);
            // Were the block empty, its moves would go ahead of the branch, where every thread makes them.
            let hidden = leave.opaque(number(code));
            leave.jump(skip);
            back.jump(site.panic);
            leave
                .terminator()
                .precede_with_store(hidden, failed.address);
            clear_slots(leave.terminator());
            for (key, need) in keyed(site) {
                need.copy_to(slot(key), leave.terminator());
                slot(key).copy_to(need, back.terminator());
            }
            let (earlier, later) = (resume.split_before(), resume.block());
            let (found, test) = (
                earlier
                    .terminator()
                    .precede_with_load(failed.like, failed.address),
                later.add_before(),
            );
            earlier.redirect(later, test);
            test.branch(
                test.compare(Comparison::Equal, found, number(code)),
                [back, later],
            );
        }
    }
}

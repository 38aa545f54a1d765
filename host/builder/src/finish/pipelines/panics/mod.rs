//! Puts off each panic of a role until its threads next meet.
//!
//! A thread that ended at once would strand its warpgroup, and might leave copies and products in flight. Instead it notes
//! which panic it was about to begin, and [runs on](run_on) to a *checkpoint* ahead of the next meeting. There the role votes.
//! If any thread has failed, all go to the role's landing, where the device library ends their work. Only then does the panic go on.

mod checkpoints;
mod run_on;
mod variable;

use std::collections::BTreeMap;

use warpsmith_abi::reflect::RESUME_PANIC;

use self::checkpoints::{Checkpoint, Site, checkpoints};
use self::variable::Variable;
use super::is_call_of;
use super::map::{self, Map, Role};
use crate::Result;
use crate::finish::control::Set;
use crate::llvm::{Comparison, Flow, Instruction, Module};

const VOTE: &str = "__warpsmith_has_any_failed";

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

    checkpoints::prepare(&map);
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
    let roles = map
        .roles()
        .map(|role| (checkpoints(&map, &role, &own), role));
    for (checkpoints, role) in Vec::from_iter(roles) {
        rewrite(module, &map, &role, &checkpoints);
    }
    module.make_internal(VOTE);
    module.run_passes_on(name, "mem2reg,sccp")
}

/// Where a role keeps what a panic needs until it goes on. Panics share a slot by the value's type and its place among those
/// of that type. With one for each value, all would hold registers at a checkpoint. A steady value has its own, by its id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Shared(usize, usize),
    Steady(usize),
}

/// Each of a site's needs, with its slot.
fn slotted<'m>(checkpoint: &Checkpoint<'m>, site: &Site<'m>) -> Vec<(Slot, Variable<'m>)> {
    let mut counts = BTreeMap::new();
    let slot = |&need: &Variable<'m>| {
        if checkpoint.steady.contains(&need.address.id()) {
            return (Slot::Steady(need.address.id()), need);
        }
        let ty = need.like.zero().id();
        let count = counts.entry(ty).and_modify(|count| *count += 1);
        (Slot::Shared(ty, *count.or_default()), need)
    };
    site.needs.iter().map(slot).collect()
}

fn rewrite<'m>(module: &'m Module, map: &Map<'m>, role: &Role<'m>, checkpoints: &[Checkpoint<'m>]) {
    let number = |value| module.integer(u32::BITS, value);
    let new_variable = |like| Variable {
        address: role.begin.add_variable_like(like),
        like,
    };
    let vote = module.function(VOTE).expect("it was defined");
    // Whether the thread has failed, and the number of the site where it did.
    let [failed, failed_at] = [module.integer(1, 0), number(0)].map(new_variable);
    // Its block may yet be split.
    let landing = map.instructions(role.landing)[0];
    let mut after_landing = map
        .from(role.landing)
        .into_iter()
        .flat_map(|block| map.instructions(block));
    let resume =
        *(after_landing.find(|each| is_call_of(each, RESUME_PANIC))).expect("a landing resumes");

    // In the order of their first use, since ids differ from one build to the next.
    let mut slots = Vec::<(Slot, Variable<'m>)>::new();
    for checkpoint in checkpoints {
        for (key, need) in (checkpoint.sites.iter()).flat_map(|site| slotted(checkpoint, site)) {
            if slots.iter().all(|(other, _)| *other != key) {
                slots.push((key, new_variable(need.like)));
            }
        }
    }
    let slot = |key| {
        (slots.iter().find(|(other, _)| *other == key))
            .expect("each has one")
            .1
    };
    let clear_all = |before| {
        failed.clear(before);
        failed_at.clear(before);
        slots.iter().for_each(|(_, slot)| slot.clear(before));
    };

    clear_all(role.begin);
    let mut codes = 1..;
    for checkpoint in checkpoints {
        let place = checkpoint.place;
        let (before, rest) = (place.split_before(), place.block());
        let [check, fork, land] = [(); 3].map(|()| rest.add_before());
        before.redirect(rest, check);
        check.jump(fork);
        land.jump(landing.block());
        let inputs = [
            &[failed_at.load(check.terminator())],
            &role.begin.inputs()[..],
        ]
        .concat();
        let has_any_failed = check.terminator().precede_with_call(vote, &inputs);
        fork.branch(has_any_failed.expect("it takes three words"), [land, rest]);
        // All are still zeros. Saying so frees their registers.
        clear_all(place);

        for (site, code) in checkpoint.sites.iter().zip(&mut codes) {
            let [note, back] = [(); 2].map(|()| check.add_before());
            let needs = slotted(checkpoint, site);
            let shared = needs
                .iter()
                .filter(|(key, _)| matches!(key, Slot::Shared(..)));
            let notes = Vec::from_iter(shared.map(|&(key, _)| slot(key)).chain([failed_at]));
            run_on::pass_by(site, [note, check], &notes, failed);
            failed_at.store(number(code), note.terminator());
            back.jump(site.panic);
            for (key, need) in needs {
                let keeper = if matches!(key, Slot::Steady(_)) {
                    land
                } else {
                    note
                };
                need.copy_to(slot(key), keeper.terminator());
                slot(key).copy_to(need, back.terminator());
            }
            let (earlier, later) = (resume.split_before(), resume.block());
            let (found, test) = (failed_at.load(earlier.terminator()), later.add_before());
            earlier.redirect(later, test);
            test.branch(
                test.compare(Comparison::Equal, found, number(code)),
                [back, later],
            );
        }
    }
    checkpoints
        .iter()
        .for_each(|each| run_on::guard(each, failed));
}

//! Makes the pipelines of the tensor cores safe, where types cannot.
//!
//! Their instructions need every thread of a warpgroup at once. So this [refuses](uniformity) a kernel in which only
//! some threads could reach one, and has a thread that panics [wait for the others](panics).

mod calls;
mod dependency;
mod map;
mod panics;
mod uniformity;

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_abi::facts::Facts;
use warpsmith_abi::reflect::{
    ALL_TOGETHER, BEGIN_ROLE, END_PIPELINE, END_ROLE, NEEDS_ADJACENT, NEEDS_PARTIALS, RESUME_PANIC,
    SET_UP_PIPELINE, TENSOR_MAPS, TOGETHER, UNIFORM, WAIT_FOR_DEPENDENCY,
};
use warpsmith_abi::{Form, barrier_assembly};

pub use self::calls::begin;
use self::map::Map;
use super::calls::CallGraph;
use super::hidden::no_maps;
use crate::llvm::opcode::{PHI, SELECT};
use crate::llvm::{Flow, Function, Instruction, Module, Operand};
use crate::{Error, Result};

const MARKERS: [&str; 12] = [
    ALL_TOGETHER,
    BEGIN_ROLE,
    END_PIPELINE,
    END_ROLE,
    NEEDS_ADJACENT,
    NEEDS_PARTIALS,
    RESUME_PANIC,
    SET_UP_PIPELINE,
    TENSOR_MAPS,
    TOGETHER,
    UNIFORM,
    WAIT_FOR_DEPENDENCY,
];

/// The instructions for which a kernel is refused, and why.
struct Refusal<'m>(Vec<Instruction<'m>>, &'static str);

/// Refuses these instructions, if there are any.
fn refuse<'m>(
    found: impl IntoIterator<Item = Instruction<'m>>,
    problem: &'static str,
) -> Result<(), Refusal<'m>> {
    match Vec::from_iter(found) {
        found if found.is_empty() => Ok(()),
        found => Err(Refusal(found, problem)),
    }
}

const HAS_BARRIER: &str = "a pipeline's threads have different roles, and cannot all meet at a barrier or reduce across the block";
const HAS_CALL: &str = "a kernel on the tensor cores is compiled with no calls, so it cannot print, allocate, recurse, call through a pointer, or use a pipeline in a function that never returns";
const FORMATS: &str = "this panic formats values into its message, for which a kernel on the tensor cores has no room. Give it a plain message: `assert!(a == b, \"why\")` for `assert_eq!`, and `.ok().expect(\"why\")` for a `Result`'s `unwrap`. A bounds check reports its numbers as usual";
const NOT_LAST: &str = "this follows a product's `store` or a `pipeline`, which must be the last thing that its kernel does. Move it ahead of that, or to another kernel";
const BOTH_WAYS: &str = "this needs an operand's rows adjacent, and another use needs its columns adjacent. Pass it once for each use";
const UNKNOWN_OPERAND: &str = "the builder cannot tell which parameter this operand is. Choose among operands with `if` or `match`";

/// Checks an optimised module, and adds what it learns to `facts`. `place` gives the source of a line of the module.
pub fn check(
    module: &mut Module,
    facts: &mut BTreeMap<String, Facts>,
    place: &dyn Fn(u32) -> Option<String>,
) -> Result<()> {
    for name in with_pipelines(module) {
        map::prepare(module, &name)?;
        let kernel = module.function(&name).expect("it was just found");
        let own = facts.entry(Form::kernel_of(&name).to_owned()).or_default();
        check_kernel(module, kernel, own).map_err(|Refusal(found, problem)| {
            // The later ones often only follow from the first, as do the drops at the end of a closure.
            let start = (found.iter())
                .filter_map(|at| at.lines().into_iter().find_map(place))
                .min_by_key(|place| place.rsplit(':').nth(1)?.parse::<u32>().ok())
                .map(|place| place + ": ");
            let (start, kernel) = (start.unwrap_or_default(), Form::kernel_of(&name));
            Error::Sharing {
                kernels: vec![format!("{start}in kernel `{kernel}`, {problem}")],
            }
        })?;
    }
    Ok(())
}

/// Puts off the panics of each role, and takes the markers out.
pub fn finish(module: &mut Module) -> Result<()> {
    let kernels = with_pipelines(module);
    dependency::mark(module, &kernels)?;
    for name in &kernels {
        panics::put_off(module, name)?;
        calls::end(module, name)?;
    }
    let mut touched = BTreeSet::new();
    module.edit(|module| {
        let calls = Vec::from_iter(MARKERS.iter().flat_map(|marker| module.calls_of(marker)));
        let mut maps = BTreeMap::new();
        for call in &calls {
            let function = call.function();
            touched.insert(function.name());
            match call.callee_name().as_deref() {
                Some(UNIFORM) => call.replace_with(call.inputs()[0]),
                Some(BEGIN_ROLE) => call.replace_with_constant(0),
                Some(TENSOR_MAPS) => {
                    call.replace_with(*maps.entry(function.name()).or_insert_with(|| {
                        function.begin_with_assembly(&no_maps(call.constant_inputs()[0]))
                    }))
                }
                _ => {}
            }
        }
        calls
    });
    (touched.iter())
        .try_for_each(|name| module.run_passes_on(name, "instsimplify,simplifycfg,adce"))
}

/// Among them are those that reach one only by a call that stays, which the check refuses.
fn with_pipelines(module: &Module) -> Vec<String> {
    let graph = CallGraph::of(module);
    let names = module.kernels().map(|kernel| kernel.name());
    (names.filter(|name| graph.reach(name, true).contains(BEGIN_ROLE))).collect()
}

fn is_call_of(instruction: &Instruction<'_>, name: &str) -> bool {
    instruction.callee_name().as_deref() == Some(name)
}

fn check_kernel<'m>(
    module: &'m Module,
    kernel: Function<'m>,
    facts: &mut Facts,
) -> Result<(), Refusal<'m>> {
    let barriers = [
        barrier_assembly!(sync).to_owned(),
        format!(barrier_assembly!(counting), "${0}", "${1}"),
    ];
    let is_barrier =
        |call: &Instruction<'_>| call.assembly().is_some_and(|text| barriers.contains(&text));
    refuse(kernel.calls().find(is_barrier), HAS_BARRIER)?;

    refuse(calls::formatting(module, kernel), FORMATS)?;
    refuse(calls::lasting(module, kernel), HAS_CALL)?;
    let map = Map::of(kernel);

    let has_effect = |each: &Instruction<'_>| match each.flow() {
        Flow::Store | Flow::Update { .. } => true,
        _ => {
            each.is_call()
                && each.intrinsic().is_none()
                && !each.has_no_effects()
                && !is_call_of(each, END_PIPELINE)
        }
    };
    let ends = kernel.calls().filter(|call| is_call_of(call, END_PIPELINE));
    refuse(
        ends.flat_map(|end| map.following(end)).find(has_effect),
        NOT_LAST,
    )?;

    uniformity::check(&map)?;

    for call in kernel.calls() {
        if is_call_of(&call, NEEDS_PARTIALS) {
            facts.partial_bytes = facts.partial_bytes.max(call.constant_inputs()[0] as usize);
        } else if is_call_of(&call, NEEDS_ADJACENT) {
            for bit in constants(call.inputs()[0]).ok_or(Refusal(vec![call], UNKNOWN_OPERAND))? {
                refuse(
                    (facts.adjacent >> (bit ^ 1) & 1 != 0).then_some(call),
                    BOTH_WAYS,
                )?;
                facts.adjacent |= 1 << bit;
            }
        }
    }
    Ok(())
}

/// The constants among which a value chooses, if it is such a choice.
fn constants(value: Operand<'_>) -> Option<Vec<u64>> {
    let (mut open, mut seen, mut found) = (vec![value], BTreeSet::new(), Vec::new());
    while let Some(value) = open.pop() {
        match value.constant() {
            Some(constant) => found.push(constant),
            None if !seen.insert(value.id()) => {}
            None => match value.instruction()? {
                each if each.opcode() == PHI || is_call_of(&each, UNIFORM) => {
                    open.extend(each.inputs())
                }
                each if each.opcode() == SELECT => open.extend(&each.inputs()[1..]),
                _ => return None,
            },
        }
    }
    Some(found)
}

//! Answers the requests of [`warpsmith_abi::reflect`].

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_abi::reflect::{
    ARCHITECTURE, BOUNDS, DYNAMIC_SHARED, DYNAMIC_SHARED_POINTER, HAS_FOR_LOOP,
    IS_ARCHITECTURE_SPECIFIC, IS_HEAVY, IS_SERVE_CHECKED, MARK_FOR_LOOP, MAY_MISS_REDUCTION,
    SPILL_ADDRESS, SPILLS, STATIC_SHARED, TENSOR_MAPS, UNIFORM, UNROLL,
};
use warpsmith_abi::{Form, MAX_STATIC_SHARED, WIDE_ACCESS};

use super::calls::CallGraph;
use super::sharing::Findings;
use super::spaces::{self, SharedStatic};
use crate::llvm::{ALWAYS_INLINE, Function, Instruction, Module, NEVER_INLINE, NO_EFFECTS};
use crate::{Error, Result};

/// The variable that stands for dynamic shared memory.
pub const DYNAMIC_ARRAY: &str = "shared$dynamic";

/// The entry points that `#[kernel]` made, which are those that state their bounds.
pub fn own_entries(module: &Module) -> BTreeSet<String> {
    (module.kernels())
        .filter(|&kernel| requests(kernel).any(|(name, _)| name == BOUNDS))
        .map(|kernel| kernel.name())
        .collect()
}

/// An entry point's wish that this many blocks of this many threads fit a multiprocessor.
pub struct MinBlocks {
    pub kernel: String,
    pub blocks: u64,
    pub threads: u64,
}

/// Answers all but what depends on [the target](super::targets), and returns the bounds that do. It runs
/// once `#[inline(always)]` has been obeyed, and trivial branches are gone.
pub fn answer(module: &Module, findings: &Findings) -> Result<Vec<MinBlocks>> {
    let (graph, shared) = (CallGraph::of(module), spaces::place(module)?);
    for kernel in module.kernels() {
        check_static_shared(module, &graph, &shared, kernel)?;
    }
    inline_unrolled_loops(module);

    let (mut dynamic, mut statics, mut bounds) = (None, 0.., Vec::new());
    for function in module.functions() {
        for (name, call) in requests(function) {
            match name.as_str() {
                HAS_FOR_LOOP => {
                    let reached = graph.reach(&function.name(), false);
                    call.replace_with_constant(reached.contains(MARK_FOR_LOOP).into());
                }
                IS_HEAVY => {
                    let is_heavy = findings.is_heavy(Form::kernel_of(&function.name()));
                    call.replace_with_constant(is_heavy.into());
                }
                SPILLS if function.is_kernel() => {
                    let spills = findings
                        .spilling
                        .contains(Form::kernel_of(&function.name()));
                    call.replace_with_constant(spills.into())
                }
                SPILLS => call.replace_with_constant((!findings.spilling.is_empty()).into()),
                MAY_MISS_REDUCTION => {
                    call.replace_with_constant(findings.may_miss_reduction.into())
                }
                IS_SERVE_CHECKED => call.replace_with_constant(0),
                UNROLL => call.unroll_loop(),
                BOUNDS => bounds.extend(set_bounds(function, &call.constant_inputs())),
                STATIC_SHARED => {
                    let name = format!("shared${}", statics.next().unwrap_or(0));
                    let bytes = Some(call.constant_inputs()[0].max(1));
                    call.replace_with_address(&module.add_shared(&name, bytes, WIDE_ACCESS));
                    function.inline_always();
                }
                DYNAMIC_SHARED | DYNAMIC_SHARED_POINTER => call
                    .replace_with_address(dynamic.get_or_insert_with(|| {
                        module.add_shared(DYNAMIC_ARRAY, None, WIDE_ACCESS)
                    })),
                _ => {}
            }
        }
    }
    drop_effects(module);
    Ok(bounds)
}

/// A kernel's model holds for any answer, so it only has its loops unrolled.
pub fn answer_for_model(module: &Module) {
    let all = module.functions().flat_map(requests);
    (all.filter(|(name, _)| name == UNROLL)).for_each(|(_, call)| call.unroll_loop());
    drop_effects(module);
}

/// With no effects, the requests whose answers are not used are dead code.
fn drop_effects(module: &Module) {
    for function in REQUESTS.iter().filter_map(|name| module.function(name)) {
        function.add_attributes(&NO_EFFECTS);
    }
}

const REQUESTS: &[&str] = &[
    ARCHITECTURE,
    BOUNDS,
    DYNAMIC_SHARED,
    DYNAMIC_SHARED_POINTER,
    HAS_FOR_LOOP,
    IS_ARCHITECTURE_SPECIFIC,
    IS_HEAVY,
    IS_SERVE_CHECKED,
    MARK_FOR_LOOP,
    MAY_MISS_REDUCTION,
    SPILLS,
    SPILL_ADDRESS,
    STATIC_SHARED,
    TENSOR_MAPS,
    UNIFORM,
    UNROLL,
];

fn requests(function: Function<'_>) -> impl Iterator<Item = (String, Instruction<'_>)> {
    let named = (function.calls()).filter_map(|call| Some((call.callee_name()?, call)));
    named.filter(|(name, _)| REQUESTS.contains(&name.as_str()))
}

/// Such a loop's bounds are constants only in the entry point, which knows the kernel's plan.
fn inline_unrolled_loops(module: &Module) {
    let mut callers: BTreeMap<String, Vec<Function<'_>>> = BTreeMap::new();
    for function in module.functions() {
        for callee in function.callees() {
            callers.entry(callee.name()).or_default().push(function);
        }
    }
    let mut open = vec![UNROLL.to_owned()];
    while let Some(callee) = open.pop() {
        for caller in callers.remove(&callee).unwrap_or_default() {
            if !caller.is_kernel() && !caller.has_attribute(NEVER_INLINE) {
                caller.add_attributes(&[ALWAYS_INLINE]);
                open.push(caller.name());
            }
        }
    }
}

/// The driver would refuse the kernel only when it is loaded.
fn check_static_shared(
    module: &Module,
    graph: &CallGraph,
    statics: &[SharedStatic],
    kernel: Function<'_>,
) -> Result<()> {
    let name = kernel.name();
    let reached = graph.within(&name, false);
    let requested = (reached.iter())
        .filter_map(|name| module.function(name))
        .flat_map(requests)
        .filter(|(name, _)| name == STATIC_SHARED)
        .map(|(_, call)| call.constant_inputs()[0]);
    let declared = (statics.iter())
        .filter(|each| each.users.iter().any(|user| reached.contains(&**user)))
        .map(|each| each.bytes);
    let bytes = (requested.chain(declared))
        .map(|bytes| bytes.next_multiple_of(WIDE_ACCESS as u64))
        .fold(0, u64::saturating_add);
    if bytes > MAX_STATIC_SHARED as u64 {
        let kernel = name.split('$').next().unwrap_or_default().to_owned();
        return Err(Error::StaticShared { kernel, bytes });
    }
    Ok(())
}

fn set_bounds(kernel: Function<'_>, bounds: &[u64]) -> Option<MinBlocks> {
    let &[x, y, z, max_threads, min_blocks] = bounds else {
        return None;
    };
    // PTX allows only one of the first two.
    if x != 0 {
        kernel.add_text_attribute("nvvm.reqntid", &format!("{x},{y},{z}"));
    } else if max_threads != 0 {
        kernel.add_text_attribute("nvvm.maxntid", &max_threads.to_string());
    }
    (min_blocks != 0).then(|| MinBlocks {
        kernel: kernel.name(),
        blocks: min_blocks,
        threads: max_threads.max(x * y * z),
    })
}

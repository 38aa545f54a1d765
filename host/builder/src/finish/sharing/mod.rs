//! Refuses a kernel whose results would depend on how its work is shared out among threads.
//!
//! A kernel reads as one thread's loops over every element, row or tile. It runs as many threads' loops,
//! each over a part. The two agree unless state passes from one iteration to the next, a thread skips its
//! part, or a whole team does what was written once. Types cannot rule those out, since a `for` loop
//! takes any `Iterator`. So this follows the values through [the kernel's model](warpsmith_abi::model).
//!
//! The same model shows what the launch has to allow for: the kernel's [`Facts`].

mod arithmetic;
mod arrays;
mod body;
mod combining;
mod cost;
mod dependence;
mod facts;
mod folds;
mod groups;
mod makers;
mod memory;
mod operations;
mod parts;
mod refusal;
mod rules;
mod sums;
mod trial;
mod walks;

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_abi::Form;
use warpsmith_abi::facts::Facts;
use warpsmith_abi::model::Marker;

use self::body::{Action, Body};
use self::rules::Analysis;
use super::calls::{CallGraph, POINTER};
use super::graph::closure;
use super::{SIMPLIFY, convergence, reflect};
use crate::llvm::{Flow, Function, Linkage, Module, NO_EFFECTS, Type};
use crate::{Error, Result};

/// What was learnt of a module's kernels.
#[derive(Default)]
pub struct Findings {
    /// By kernel. The bytes that spill are left at 0, since only the finished code shows them.
    facts: BTreeMap<String, Facts>,
    /// The kernels whose kept rows must spill.
    pub spilling: BTreeSet<String>,
    /// Some threads could miss a reduction of their warp or block, which must then count them.
    pub may_miss_reduction: bool,
}

impl Findings {
    pub fn is_heavy(&self, kernel: &str) -> bool {
        self.facts.get(kernel).is_some_and(|facts| facts.is_heavy)
    }

    /// The facts of each kernel that has any, given the bytes that spill in the finished code.
    pub fn facts(&self, spill_bytes: usize) -> BTreeMap<String, Facts> {
        let mut all = self.facts.clone();
        all.retain(|kernel, facts| {
            if self.spilling.contains(kernel) {
                facts.spill_bytes = spill_bytes;
            }
            *facts != Facts::default()
        });
        all
    }
}

/// Checks a module that nothing has optimised, and leaves it without its model. `place` gives the source
/// of a line of the module.
pub fn check(module: &Module, place: &dyn Fn(u32) -> Option<String>) -> Result<Findings> {
    let is_asked = |marker| markers(module, marker).next().is_some();
    let is_needed = [Marker::Begin, Marker::Combine, Marker::Everyone]
        .into_iter()
        .any(is_asked);
    let model = is_needed.then(|| module.clone());
    answer(module, false);
    let mut findings = Findings::default();
    let Some(mut model) = model.map(simplify).transpose()? else {
        return Ok(findings);
    };

    if markers(&model, Marker::Captures).next().is_some() {
        for (kernel, bodies) in bodies(&model) {
            if bodies.iter().any(|body| Analysis::of(body).spills()) {
                findings.spilling.insert(kernel);
            }
        }
    }
    // What those markers showed can now go to registers, where its values are told apart. A scratch array
    // that each iteration overwrites loses its first value, and with it the look of state.
    model.edit(|model| {
        markers(model, Marker::Captures)
            .flat_map(|each| each.call_sites())
            .collect()
    });
    model.run_passes(&format!("function(sroa,early-cse,{TIDY},dse,adce)"), None)?;

    for (kernel, bodies) in bodies(&model) {
        let (has_rows, mut facts) = (bodies.iter().any(Body::has_rows), Facts::default());
        for body in &bodies {
            let analysis = Analysis::of(body);
            (analysis.check(has_rows)).map_err(|refusal| refusal.explain(body, &kernel, place))?;
            analysis.add_facts(&mut facts);
            findings.may_miss_reduction |= analysis.may_miss_reduction();
        }
        findings.facts.insert(kernel, facts);
    }
    Ok(findings)
}

/// Each kernel's name and body, and then the bodies that it calls with markers in them. Those could not be
/// inlined, and are checked by themselves.
fn bodies<'m>(model: &'m Module) -> Vec<(String, Vec<Body<'m>>)> {
    let graph = CallGraph::of(model);
    let changing = changing(model, &graph);
    let has_markers = |name: &&str| {
        graph
            .callees(name)
            .any(|callee| Marker::named(callee).is_some())
    };
    let of_kernel = |kernel: Function<'m>| {
        let name = kernel.name();
        let outlined = graph.reach(&name, true).into_iter().filter(has_markers);
        let functions = [kernel]
            .into_iter()
            .chain(outlined.filter_map(|name| model.function(name)));
        (
            name,
            functions.map(|each| Body::of(each, &changing)).collect(),
        )
    };
    model.kernels().map(of_kernel).collect()
}

/// Collects results as `collect` does, but names every kernel that was refused.
pub fn gather<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    let refusals = results.iter().filter_map(|result| match result {
        Err(Error::Sharing { kernels }) => Some(kernels),
        _ => None,
    });
    let kernels = Vec::from_iter(refusals.flatten().cloned());
    if kernels.is_empty() {
        results.into_iter().collect()
    } else {
        Err(Error::Sharing { kernels })
    }
}

/// The declaration of a marker, if the module has one.
fn markers(module: &Module, marker: Marker) -> impl Iterator<Item = Function<'_>> {
    (module.functions()).filter(move |each| Marker::named(&each.name()) == Some(marker))
}

/// Tells the device library whether this is the model.
pub fn answer(module: &Module, is_model: bool) {
    for question in markers(module, Marker::IsModel) {
        for call in question.call_sites() {
            call.replace_with_constant(is_model.into());
        }
        question.add_attributes(&NO_EFFECTS);
    }
}

/// Leaves each kernel as one function of plain loops, with its variables in registers.
fn simplify(mut model: Module) -> Result<Module> {
    // A launch that panics has no results. Without the calls, no message takes a variable's address.
    model.edit(|model| {
        let blocks = model.functions().flat_map(|function| function.blocks());
        let calls = blocks.filter_map(|block| match block.instructions[..] {
            [.., call, end] if end.flow() == Flow::Unreachable => Some(call),
            _ => None,
        });
        calls.filter(|call| call.users().next().is_none()).collect()
    });
    // The general entry point runs the same source as the others.
    for entry in model
        .kernels()
        .filter(|entry| Form::kernel_of(&entry.name()) != entry.name())
    {
        entry.set_linkage(Linkage::Internal);
    }
    model.run_passes("globaldce", None)?;

    let graph = CallGraph::of(&model);
    // A small `Option` is returned as one integer. Were its variable inlined, the unset bits of a `None` would seem to
    // pass from one iteration to the next, and to decide when the loop ends.
    for name in reaching(&model, &graph, |action| {
        action == Action::Marker(Marker::HasNext)
    }) {
        let returns_integer = model.function(&name).is_some_and(|function| {
            function.instructions().any(|each| {
                each.flow() == Flow::Return && matches!(each.input_type(), Type::Integer(_))
            })
        });
        if returns_integer {
            model.run_passes_on(&name, "sroa")?;
        }
    }
    for name in reaching(&model, &graph, |action| action.is_followed()) {
        let function = model.function(&name).filter(|each| !each.is_kernel());
        if let Some(function) = function.filter(|_| !graph.recurses(&name, false)) {
            function.inline_always();
        }
    }
    answer(&model, true);
    convergence::mark(&model);
    model.run_passes(
        "function(lower-expect,simplifycfg),globaldce,always-inline,function(simplifycfg)",
        None,
    )?;
    reflect::answer_for_model(&model);
    // Once all is inlined, what is not yet known to be a constant is none.
    let known = "function(lower-constant-intrinsics)";
    model.run_passes(
        &format!("{SIMPLIFY},{known},globaldce,cgscc(function-attrs)"),
        None,
    )?;
    // Peeling or unrolling a walk would make it look like several.
    for step in markers(&model, Marker::HasNext) {
        step.add_attributes(&["noduplicate"]);
    }
    let unroll = "loop(loop-unroll-full),sroa,early-cse";
    model.run_passes(&format!("function({unroll},{TIDY},{unroll},{TIDY})"), None)?;
    Ok(model)
}

const TIDY: &str =
    "instcombine<no-verify-fixpoint>,correlated-propagation,jump-threading,simplifycfg";

/// The functions that could give another result, or have an effect, each time they are called.
fn changing(model: &Module, graph: &CallGraph) -> BTreeSet<String> {
    let mut names = reaching(model, graph, |action| action.is_changing());
    let prints = |name: &&str| {
        ["vprintf", POINTER]
            .iter()
            .any(|each| graph.reach(name, false).contains(each))
    };
    names.extend(
        graph
            .callers()
            .filter(prints)
            .chain(["vprintf"])
            .map(str::to_owned),
    );
    names
}

/// The functions that do such an action, themselves or through calls by name.
fn reaching(model: &Module, graph: &CallGraph, test: impl Fn(Action) -> bool) -> BTreeSet<String> {
    let mut callers = BTreeMap::<_, Vec<_>>::new();
    for caller in graph.callers().filter(|&caller| caller != POINTER) {
        for callee in graph.callees(caller) {
            callers.entry(callee).or_default().push(caller);
        }
    }
    let doing = model
        .functions()
        .filter(|each| each.instructions().any(|each| test(Action::of(each))));
    let doing = Vec::from_iter(doing.map(|each| each.name()));
    let above = |name| callers.remove(name).unwrap_or_default();
    let found = closure(doing.iter().map(String::as_str), above);
    found.into_iter().map(str::to_owned).collect()
}

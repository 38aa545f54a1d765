//! The passes that take one module from rustc's bitcode to PTX, in their order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpsmith_abi::{DEPENDENT_LAUNCH, Target};

use super::cures::Cures;
use super::lines::Chains;
use super::sharing::Findings;
use super::targets::Variant;
use super::{
    SIMPLIFY, arrays, atomics, barriers, casts, cold, convergence, copies, counts, dependents,
    fast_math, heap, limits, names, narrowing, notes, offsets, padding, panics, pipelines,
    recursion, reflect, resident, selects, sharing, signs, speculation, spills, steps, targets,
    unread,
};
use crate::llvm::{Context, Machine, Module};
use crate::{Result, os};

/// What any thread needs to finish a module.
pub struct Backend<'a> {
    pub llvm: &'a Path,
    pub cures: &'a Cures,
    /// Gives the source of one of the module's numbered lines.
    pub place: &'a dyn Fn(u32) -> Option<String>,
    /// Where to write the optimised module, as LLVM's text.
    pub final_module: Option<&'a Path>,
}

/// A module's PTX for one target.
#[derive(Deserialize, Serialize)]
pub struct Emitted {
    /// The target's place among those that were asked for.
    pub target: usize,
    pub ptx: String,
    /// The [`Facts`](warpsmith_abi::facts::Facts) of each kernel that has any, as a Rust expression.
    pub facts: BTreeMap<String, String>,
}

impl Backend<'_> {
    /// Checks, optimises and emits a module, in a context of its own. It gives PTX for the first target,
    /// and for each other whose PTX differs from that of the one before.
    pub fn finish(&self, bitcode: &[u8], targets: &[Target]) -> Result<Vec<Emitted>> {
        let context = Context::new(self.llvm)?;
        let mut module = context.parse(bitcode)?;
        module.tags_to_locations();
        targets::forget(&module);
        let findings = sharing::check(&module, self.place)?;
        convergence::mark(&module);
        selects::keep_roots_guarded(&module);
        fast_math::begin(&mut module);
        recursion::limit_inlining(&module);
        module.run_passes(
            "function(simplifycfg),globaldce,always-inline,function(simplifycfg)",
            None,
        )?;
        heap::swap_names(&module);
        let keeping = resident::check(&module, &findings)?;
        let entries = reflect::own_entries(&module);
        pipelines::begin(&module);
        let bounds = reflect::answer(&module, &findings)?;
        resident::keep_shared(&mut module, &keeping)?;
        module.run_passes(&format!("{SIMPLIFY},globaldce"), None)?;

        let (mut all, mut previous) = (Vec::new(), String::new());
        let mut indices = 0..;
        for Variant { module, targets } in targets::variants(module, &bounds, targets)? {
            let machine = context.machine(targets[0])?;
            let (ptx, facts) = self.emit(module, &machine, &findings, &entries)?;
            for (&target, index) in targets.iter().zip(&mut indices) {
                let adapted = adapt(&ptx, target, &entries);
                let directive = |target| format!("\n.target {target}\n");
                let code = adapted.replacen(&directive(targets[0]), "", 1);
                if code != previous {
                    let ptx = adapted.replacen(&directive(targets[0]), &directive(target), 1);
                    all.push(Emitted {
                        target: index,
                        ptx,
                        facts: facts.clone(),
                    });
                }
                previous = code;
            }
        }
        Ok(all)
    }

    /// Optimises and mends a module that has all its answers.
    fn emit(
        &self,
        mut module: Module,
        machine: &Machine,
        findings: &Findings,
        entries: &BTreeSet<String>,
    ) -> Result<(String, BTreeMap<String, String>)> {
        fast_math::contract(&mut module);
        unread::drop_loads(&mut module);
        steps::restore(&module);
        copies::align_constants(&module);
        module.run_passes("default<O3>", Some(machine))?;

        arrays::unroll(&mut module, machine)?;

        let mut facts = findings.facts(spills::place(&mut module));
        pipelines::check(&mut module, &mut facts, self.place)?;

        // The optimiser would undo these.
        speculation::add_quick_copies(&mut module, machine, entries)?;
        pipelines::finish(&mut module)?;
        selects::flatten(&mut module)?;
        casts::unguard(&module);
        casts::by_addition(&module);
        fast_math::end(&mut module);
        padding::pad(&module);
        signs::mend(&module);
        names::mend(&module)?;
        module.run_passes("globaldce", None)?;
        limits::check_operations(&module)?;
        heap::connect(&mut module)?;
        atomics::mend(&mut module)?;
        barriers::watch(&mut module)?;
        let stack = panics::connect(&mut module);
        module.run_passes("globaldce", None)?;
        copies::widen(&mut module)?;
        // The back end begins so, and the cures must see what comes of it.
        module.run_passes(
            "pre-isel-intrinsic-lowering,function(sroa<preserve-cfg>)",
            Some(machine),
        )?;
        self.cures.mend_module(&mut module);
        cold::separate(&mut module);

        let chains = Chains::flatten(&mut module);
        if let Some(path) = self.final_module {
            os::write(path, module.text().as_bytes())?;
        }

        // Told that a panic does not return, ptxas drops the `exit` after its call, and then keeps
        // registers for the code that happens to follow.
        let ptx = chains
            .spell(&module.emit(machine)?)
            .replace("\n.noreturn", "");
        let mut ptx = narrowing::mend(&self.cures.mend_ptx(offsets::mend(&ptx)));
        limits::check_sizes(&ptx)?;
        notes::add(&facts, &mut ptx);
        stack.note(&mut ptx);
        let sources = facts
            .into_iter()
            .map(|(kernel, facts)| (kernel, format!("{facts:?}")));
        Ok((ptx, sources.collect()))
    }
}

/// Makes the changes for a target that need no optimiser. `entries` are those that `#[kernel]` made.
fn adapt(ptx: &str, target: Target, entries: &BTreeSet<String>) -> String {
    match target.sm >= DEPENDENT_LAUNCH {
        true => dependents::begin(ptx, entries),
        false => counts::without_counting_barriers(ptx),
    }
}

//! Finds the targets for which a module's code differs, so that it is optimised once for all the others.
//!
//! A module depends on its target in two ways: it may [ask](warpsmith_abi::reflect::architecture), and it may
//! want more blocks on a multiprocessor than some targets hold.

use std::collections::BTreeMap;

use warpsmith_abi::reflect::{ARCHITECTURE, IS_ARCHITECTURE_SPECIFIC};
use warpsmith_abi::{FeatureSet, Target};

use super::SIMPLIFY;
use super::reflect::MinBlocks;
use crate::llvm::Module;
use crate::{Error, Result};

/// A module that has its answers, and the targets for which it is the same, the most portable first.
pub struct Variant {
    pub module: Module,
    pub targets: Vec<Target>,
}

/// Drops the architecture that rustc records for each function.
///
/// LLVM inlines only between functions whose records agree, and from release 23 even
/// `alwaysinline` obeys that. The builder's own helpers have no record, and `core`'s is of the
/// oldest architecture. The back end reads none of them: it has one architecture for a module.
pub fn forget(module: &Module) {
    for function in module.functions() {
        for key in ["target-cpu", "target-features"] {
            function.remove_text_attribute(key);
        }
    }
}

/// Those of `targets` that have the instructions which a module's kernels need.
pub fn suiting(
    kernels: &[String],
    needs: &BTreeMap<String, Target>,
    targets: &[Target],
) -> Result<Vec<Target>> {
    let need = needs.get(&kernels[0]);
    if let Some(other) = kernels.iter().find(|&kernel| needs.get(kernel) != need) {
        let first = &kernels[0];
        let problem =
            format!("shares a mutable static with `{first}`, so both must name the same `target`");
        return Err(Error::unsupported(other, problem));
    }
    let suits = |target: &Target| need.is_none_or(|&need| target.includes(need));
    Ok(targets.iter().copied().filter(suits).collect())
}

/// `module` is simplified, so that only the questions that matter are left in it.
pub fn variants(module: Module, bounds: &[MinBlocks], targets: &[Target]) -> Result<Vec<Variant>> {
    let is_asked = |name| !module.calls_of(name).is_empty();
    let asks = is_asked(ARCHITECTURE) || is_asked(IS_ARCHITECTURE_SPECIFIC);
    if !asks && bounds.is_empty() {
        let targets = targets.to_vec();
        return Ok(vec![Variant { module, targets }]);
    }

    let (mut variants, mut previous) = (Vec::<Variant>::new(), Vec::new());
    for &target in targets {
        let mut module = module.clone();
        answer(&module, bounds, target);
        if asks {
            module.run_passes("function(instsimplify,simplifycfg),globaldce", None)?;
        }
        let bitcode = module.bitcode();
        match variants.last_mut() {
            Some(variant) if bitcode == previous => variant.targets.push(target),
            _ => {
                if asks {
                    module.run_passes(SIMPLIFY, None)?;
                }
                let targets = vec![target];
                variants.push(Variant { module, targets });
            }
        }
        previous = bitcode;
    }
    Ok(variants)
}

fn answer(module: &Module, bounds: &[MinBlocks], target: Target) {
    let is_specific = target.features == FeatureSet::ArchitectureSpecific;
    let answers = [
        (ARCHITECTURE, target.sm.into()),
        (IS_ARCHITECTURE_SPECIFIC, is_specific.into()),
    ];
    for (question, answer) in answers {
        (module.calls_of(question).iter()).for_each(|call| call.replace_with_constant(answer));
    }
    for bound in bounds {
        // ptxas would ignore more than fit, with a warning.
        let blocks = bound.blocks.min(most_blocks(target, bound.threads));
        if let Some(kernel) = module.function(&bound.kernel) {
            kernel.add_text_attribute("nvvm.minctasm", &blocks.to_string());
        }
    }
}

/// How many blocks of this size are sure to fit a multiprocessor, by their threads alone.
fn most_blocks(target: Target, threads: u64) -> u64 {
    let (most_threads, most_blocks) = match target.sm {
        75 => (1024, 16),
        90 | 100 | 103 => (2048, 32),
        // An A100 holds more, but the PTX for `sm_80` serves `sm_86` and `sm_89` too.
        _ => (1536, 16),
    };
    (most_threads / threads.max(1).next_multiple_of(32)).min(most_blocks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turing_holds_half_as_many_blocks_as_hopper() {
        let most = |threads| [75, 90].map(|sm| most_blocks(Target::baseline(sm), threads));
        assert_eq!([32, 257, 1024].map(most), [[16, 32], [3, 7], [1, 2]]);
    }
}

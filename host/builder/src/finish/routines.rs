//! Supplies runtime routines, from the source that the host's own come from.
//!
//! On a CPU, LLVM calls a routine for an operation that has no instruction. For a GPU it aborts
//! instead, or for `%` on floats makes up an inexact formula. So those calls are made here.

use std::collections::BTreeSet;

use crate::Result;
use crate::llvm::opcode::{FP_TO_SI, FP_TO_UI, FREM, SI_TO_FP, UI_TO_FP};
use crate::llvm::{Instruction, Linkage, Module, Type};

/// LLVM's intrinsics that PTX has no exact instruction for. C's `libm` has each, by the same name.
const LIBM: [&str; 17] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2",
    "exp10", "log", "log2", "log10", "pow",
];

/// Links in those of `routines` that the program needs.
pub fn supply(module: &mut Module, routines: Module) -> Result<()> {
    // A kernel may well be called `exp`, so the kernels step aside while the routines come in.
    let kernels = |module: &Module, rename: fn(&str) -> String| {
        module
            .kernels()
            .for_each(|kernel| kernel.set_name(&rename(&kernel.name())));
    };
    kernels(module, |name| format!("{name}."));

    for instruction in module.instructions() {
        if let Some(routine) = routine_for(instruction) {
            instruction.replace_with_call(&routine);
        }
    }

    let own = BTreeSet::from_iter(module.definitions().map(|global| global.name()));
    for routine in routines.definitions().filter(|each| each.is_exported()) {
        // The linker copies such a definition only if something refers to it.
        routine.set_linkage(Linkage::LinkOnce);
    }
    module.link(routines)?;
    for routine in (module.definitions()).filter(|each| !own.contains(&each.name())) {
        routine.set_linkage(Linkage::Internal);
        routine.set_name(&format!("routine${}", routine.name()));
    }

    kernels(module, |name| name.trim_end_matches('.').to_owned());
    Ok(())
}

fn routine_for(instruction: Instruction<'_>) -> Option<String> {
    let operation = match instruction.opcode() {
        FREM => "fmod".to_owned(),
        FP_TO_SI => "fptosi".to_owned(),
        FP_TO_UI => "fptoui".to_owned(),
        SI_TO_FP => "sitofp".to_owned(),
        UI_TO_FP => "uitofp".to_owned(),
        _ => instruction.intrinsic()?,
    };
    let (input, result) = (instruction.input_type(), instruction.result_type());
    // The names of a float in libgcc's routines, and in libm's.
    let (mode, suffix) = match (input, result) {
        (Type::F32, _) | (_, Type::F32) => ("sf", "f"),
        (Type::F64, _) | (_, Type::F64) => ("df", ""),
        _ => return None,
    };
    let is_128_bit = [input, result].contains(&Type::Integer(128));
    Some(match operation.as_str() {
        // These two saturate, so they also serve for the intrinsics behind `as`.
        "fptosi" if is_128_bit => format!("__fix{mode}ti"),
        "fptoui" if is_128_bit => format!("__fixuns{mode}ti"),
        "sitofp" if is_128_bit => format!("__floatti{mode}"),
        "uitofp" if is_128_bit => format!("__floatunti{mode}"),
        "powi" => format!("__powi{mode}2"),
        name if name == "fmod" || LIBM.contains(&name) => format!("{name}{suffix}"),
        _ => return None,
    })
}

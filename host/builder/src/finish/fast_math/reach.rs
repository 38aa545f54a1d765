//! Decides which instructions an option reaches.
//!
//! A function may serve kernels with different options, and the float methods too, as `<f32 as Mul>::mul`
//! does. So it gets a copy for each set of options that it is called with. The function itself has the
//! whole program's, and so those are what a call through a pointer gets.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use warpsmith_abi::Form;

use super::{FastMathOptions, contraction, flush};
use crate::llvm::opcode::{CALL, FADD, FCMP, FDIV, FMUL, FSUB};
use crate::llvm::{FastMath, Function, Instruction, Module, Type};

/// The float methods that only stand for an instruction, and so have the options of their caller.
const INSTRUCTIONS: [&str; 4] = ["sqrt", "sqrtf", "mul_add", "fmaf"];

/// Marks the instructions that `everywhere` reaches, or a kernel's own options. It leaves debug information
/// that is fit only to be read and dropped.
///
/// The float methods under `methods` count on each rounding and on subnormals, so no option reaches them or
/// what they call. Nor does one reach the runtime routines, which have no places in the source.
pub fn mark(
    module: &Module,
    everywhere: FastMathOptions,
    by_kernel: &BTreeMap<String, FastMathOptions>,
    methods: &[PathBuf],
) {
    let exact = FastMathOptions::default();
    if everywhere == exact && by_kernel.is_empty() {
        return;
    }
    let is_free = |instruction: &Instruction<'_>| {
        let origins = instruction.origins();
        let is_method = |(file, function): &(PathBuf, String)| {
            methods.iter().any(|dir| file.starts_with(dir)) && !INSTRUCTIONS.contains(&&**function)
        };
        !origins.is_empty() && !origins.iter().any(is_method)
    };
    let affected = affected(module, is_free);

    let own_options = |function: Function<'_>| {
        let own = by_kernel.get(Form::kernel_of(&function.name()));
        everywhere
            | own
                .filter(|_| function.is_kernel())
                .map_or(exact, |own| *own)
    };
    let all = module.functions().map(|each| (each, own_options(each)));
    let mut open = Vec::from_iter(all.filter(|&(_, options)| options != exact));
    // Nothing changes until every copy is made, so that each is of the function as it was.
    let (mut copies, mut calls, mut arithmetic) = (HashMap::new(), Vec::new(), Vec::new());
    while let Some((function, options)) = open.pop() {
        for instruction in function.instructions() {
            if is_arithmetic(&instruction) && is_free(&instruction) {
                arithmetic.push((instruction, options));
            } else if let Some(callee) = instruction.callee()
                && affected.contains(&callee.name())
            {
                let options = if is_free(&instruction) {
                    options
                } else {
                    exact
                };
                if options != everywhere {
                    let copy = copies.entry((callee.name(), options)).or_insert_with(|| {
                        let copy = callee.copy(&name_of_copy(callee, options));
                        open.push((copy, options));
                        copy
                    });
                    calls.push((instruction, *copy));
                }
            }
        }
    }
    calls.iter().for_each(|(call, copy)| call.redirect(*copy));
    for (instruction, options) in arithmetic {
        relax(instruction, options);
    }
}

/// The functions whose results an option could change, by their own arithmetic or by that of what they call.
fn affected(module: &Module, is_free: impl Fn(&Instruction<'_>) -> bool) -> HashSet<String> {
    let mut found = HashSet::new();
    let mut open = Vec::from_iter(module.instructions().filter(is_arithmetic));
    while let Some(instruction) = open.pop() {
        let function = instruction.function();
        if !found.contains(&function.name()) && is_free(&instruction) {
            found.insert(function.name());
            open.extend(function.call_sites());
        }
    }
    found
}

fn name_of_copy(function: Function<'_>, options: FastMathOptions) -> String {
    let digits = [
        options.contraction,
        options.flush_to_zero,
        options.approximate_division,
        options.approximate_sqrt,
    ];
    let digits = String::from_iter(digits.map(|is_on| if is_on { '1' } else { '0' }));
    format!("{}$fast{digits}", function.name())
}

fn is_arithmetic(instruction: &Instruction<'_>) -> bool {
    let is_float = |ty| matches!(ty, Type::F32 | Type::F64);
    match instruction.opcode() {
        FADD | FSUB | FMUL | FDIV | FCMP => is_float(instruction.input_type()),
        CALL if is_float(instruction.result_type()) => {
            matches!(instruction.intrinsic().as_deref(), Some("sqrt" | "fma"))
        }
        _ => false,
    }
}

fn relax(instruction: Instruction<'_>, options: FastMathOptions) {
    if options.contraction {
        contraction::mark(instruction);
    }
    if instruction.input_type() != Type::F32 {
        return;
    }
    if options.flush_to_zero {
        flush::mark(instruction);
    }
    if options.approximate_division && instruction.opcode() == FDIV {
        instruction.allow(FastMath::Reciprocal);
    }
    if options.approximate_sqrt && instruction.intrinsic().is_some_and(|name| name == "sqrt") {
        instruction.allow(FastMath::Approximate);
    }
}

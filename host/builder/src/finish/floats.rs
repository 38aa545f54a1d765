//! Chooses the instructions for floats: the hardware's where `libm` computes the same in software,
//! and less exact ones where the builder's options ask for them.

use std::path::PathBuf;

use crate::llvm::{FastMath, Instruction, Module, Opcode, Type};

/// `libm`'s correctly rounded functions that are one instruction, each by its `f64` name. Crates
/// such as `glam` call them.
const EXACT: [&str; 5] = ["sqrt", "fma", "floor", "ceil", "trunc"];
/// LLVM 23 turns this attribute into another as it reads bitcode, so it cannot be read back.
const DENORMAL_MODE: &str = "denormal-fp-math-f32";
/// The builder's own record of the same.
const FLUSH: &str = "warpsmith-flush";

/// Where a program may leave the host's bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Liberties {
    pub contraction: bool,
    pub flush: bool,
    pub division: bool,
    pub root: bool,
}

pub fn use_instructions(module: &mut Module) {
    module.edit(|module| {
        let mut dead = Vec::new();
        for function in module.functions().collect::<Vec<_>>() {
            let Some(intrinsic) = intrinsic_for(&function.name()) else {
                continue;
            };
            for call in function.call_sites() {
                call.replace_with_call(&intrinsic);
                dead.push(call);
            }
        }
        dead
    });
}

fn intrinsic_for(symbol: &str) -> Option<String> {
    // The mangled path is of a module and a function, each name after its length.
    let path = symbol.strip_prefix("_RNv")?.split_once("_4libm4math")?.1;
    let mut forms = EXACT
        .iter()
        .flat_map(|name| [(name, "", 64), (name, "f", 32)]);
    forms.find_map(|(name, suffix, bits)| {
        let own = format!("{}{name}{suffix}", name.len() + suffix.len());
        (path == format!("{}{name}{own}", name.len())).then(|| format!("llvm.{name}.f{bits}"))
    })
}

/// Marks the instructions, while their places in the source are still known.
///
/// The float methods under `methods` count on each rounding, so they are neither contracted nor
/// given another division. Nor are the runtime routines, which have no places.
pub fn relax(module: &Module, liberties: Liberties, methods: &[PathBuf]) {
    if liberties == Liberties::default() {
        return;
    }
    let is_free = |instruction: &Instruction<'_>| {
        let files = instruction.files();
        let is_method = |file: &PathBuf| methods.iter().any(|dir| file.starts_with(dir));
        !files.is_empty() && !files.iter().any(is_method)
    };
    for function in module.functions().filter(|function| function.is_defined()) {
        if liberties.flush {
            function.add_text_attribute(DENORMAL_MODE, "preserve-sign,preserve-sign");
            function.add_text_attribute(FLUSH, "true");
        }
        for instruction in function.instructions() {
            let is_single = instruction.result_type() == Type::F32;
            let mark = match instruction.opcode() {
                Opcode::Call if liberties.root && is_single => {
                    let is_root = instruction.intrinsic().is_some_and(|name| name == "sqrt");
                    is_root.then_some(FastMath::Approximate)
                }
                _ if liberties.division && is_single && instruction.is_float_division() => {
                    is_free(&instruction).then_some(FastMath::Reciprocal)
                }
                _ if liberties.contraction && instruction.is_float_sum_or_product() => {
                    is_free(&instruction).then_some(FastMath::Contract)
                }
                _ => None,
            };
            if let Some(mark) = mark {
                instruction.allow(mark);
            }
        }
    }
}

/// Turns the marked divisions that the optimiser has left into `div.full`. LLVM's own choice,
/// `div.approx`, gives zero for a large divisor.
pub fn divide(module: &mut Module) {
    module.edit(|module| {
        let mut dead = Vec::new();
        for function in module.functions() {
            for division in function.instructions().filter(|instruction| {
                instruction.is_float_division()
                    && instruction.result_type() == Type::F32
                    && instruction.allows(FastMath::Reciprocal)
            }) {
                division.replace_with_call(match function.has_text_attribute(FLUSH) {
                    true => "llvm.nvvm.div.full.ftz",
                    false => "llvm.nvvm.div.full",
                });
                dead.push(division);
            }
        }
        dead
    });
}

//! Chooses the hardware's instructions for floats where `libm` computes the same in software.

use crate::llvm::Module;

/// `libm`'s correctly rounded functions that are one instruction, each by its `f64` name. Crates
/// such as `glam` call them.
const EXACT: [&str; 5] = ["sqrt", "fma", "floor", "ceil", "trunc"];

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

//! Gives every symbol a name that PTX allows. Rust allows more, and LLVM would abort on those, or
//! write PTX that fails at load.

use std::collections::BTreeSet;

use crate::llvm::Module;
use crate::{Error, Result};

/// The words that `ptxas` keeps for itself. Those of instructions are not among them.
const RESERVED: [&str; 4] = ["A7", "WARP_SZ", "function_name", "inlined_at"];

/// LLVM numbers these for what it declares inside a function, where they hide a symbol of their name.
const NUMBERED: [&str; 5] = [
    "param",
    "retval",
    "func_retval",
    "prototype_",
    "__local_depot",
];

/// Whether LLVM may declare this name inside one of the functions.
fn is_hidden(name: &str, functions: &BTreeSet<String>) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let owner = stem
        .strip_suffix("_param_")
        .or(name.strip_suffix("_vararg"));
    (stem != name && NUMBERED.contains(&stem))
        || name.starts_with("$L_")
        || owner.is_some_and(|owner| functions.contains(owner))
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$')
}

fn is_allowed(name: &str) -> bool {
    name.chars().all(is_letter)
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && !matches!(name, "_" | "$")
        && !RESERVED.contains(&name)
}

pub fn mend(module: &Module) -> Result<()> {
    // A launch finds its kernel by name, so that cannot change.
    let mut names = module.kernels().map(|kernel| kernel.name());
    if let Some(kernel) = names.find(|name| !is_allowed(name)) {
        return Err(Error::KernelName { kernel });
    }
    let functions = module.functions().map(|function| function.name()).collect();
    // Nothing calls a kernel, so it does no harm to hide one.
    let kernels: BTreeSet<_> = module.kernels().map(|kernel| kernel.name()).collect();
    for global in module.globals() {
        let name = global.name();
        let is_unfit = !is_allowed(&name) || is_hidden(&name, &functions);
        if is_unfit && !name.starts_with("llvm.") && !kernels.contains(&name) {
            // LLVM adds a number to a name that is taken.
            global.set_name(&format!("_${}", name.replace(|c| !is_letter(c), "$")));
        }
    }
    Ok(())
}

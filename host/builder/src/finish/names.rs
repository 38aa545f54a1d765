//! Gives every symbol a name that PTX allows. Rust allows more, and LLVM would abort on those, or
//! write PTX that fails at load.

use crate::llvm::Module;
use crate::{Error, Result};

/// The words that `ptxas` keeps for itself. Those of instructions are not among them.
const RESERVED: [&str; 4] = ["A7", "WARP_SZ", "function_name", "inlined_at"];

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
    for global in module.globals() {
        let name = global.name();
        if !is_allowed(&name) && !name.starts_with("llvm.") {
            // LLVM adds a number to a name that is taken.
            global.set_name(&format!("_${}", name.replace(|c| !is_letter(c), "$")));
        }
    }
    Ok(())
}

//! Drops the architecture that rustc records for each function.
//!
//! LLVM inlines only between functions whose records agree, and from release 23 even
//! `alwaysinline` obeys that. The builder's own helpers have no record, and `core`'s is of the
//! oldest architecture. The back end reads none of them: it has one architecture for a module.

use crate::llvm::Module;

pub fn forget(module: &Module) {
    for function in module.functions() {
        for key in ["target-cpu", "target-features"] {
            function.remove_text_attribute(key);
        }
    }
}

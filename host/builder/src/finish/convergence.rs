//! Keeps LLVM from copying or moving barriers.
//!
//! LLVM may put a copy of a call in each branch of a condition, unless the call is `convergent`.
//! rustc does not know that assembly, or a function, may hold a barrier. So, as Clang does for
//! CUDA, everything starts out convergent, and LLVM drops the mark where it can prove it needless.

use crate::llvm::Module;

pub fn mark(module: &Module) {
    for function in module.functions().filter(|each| !each.is_intrinsic()) {
        function.add_attributes(&["convergent"]);
        // A direct call takes the mark from its callee. Assembly and pointers have none.
        for call in function.calls().filter(|call| call.callee().is_none()) {
            call.add_attributes(&["convergent"]);
        }
    }
}

//! What a function would bring into its caller's frame, and whether it must.

use super::Function;

const ALWAYS: &str = "alwaysinline";

impl super::Instruction<'_> {
    /// The size of the local variable that it makes, if it does.
    pub fn local_bytes(&self) -> Option<u64> {
        let api = self.module.api();
        // SAFETY: the module is alive, and the value is a live `alloca`, whose type has a size.
        self.is_alloca().then(|| unsafe {
            let layout = (api.LLVMGetModuleDataLayout)(self.module.raw);
            (api.LLVMABISizeOfType)(layout, (api.LLVMGetAllocatedType)(self.raw))
        })
    }
}

impl Function<'_> {
    /// The bytes of its largest local variable.
    pub fn largest_local(&self) -> u64 {
        let sizes = self.instructions().filter_map(|local| local.local_bytes());
        sizes.max().unwrap_or(0)
    }

    pub fn is_always_inlined(&self) -> bool {
        self.has_attribute(ALWAYS)
    }

    /// Takes away `#[inline(always)]`, and so leaves it to the inliner.
    pub fn inline_by_cost(&self) {
        self.remove_attribute(ALWAYS);
    }
}

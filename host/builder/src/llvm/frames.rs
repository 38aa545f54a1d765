//! What a function would bring into its caller's frame, and whether it must.

use super::Function;

const ALWAYS: &str = "alwaysinline";

impl Function<'_> {
    /// The bytes of its largest local variable.
    pub fn largest_local(&self) -> u64 {
        let api = self.module.api();
        let locals = self.instructions().filter(|local| local.is_alloca());
        // SAFETY: the module is alive, and each value is a live `alloca`, whose type has a size.
        let sizes = locals.map(|local| unsafe {
            let layout = (api.LLVMGetModuleDataLayout)(self.module.raw);
            (api.LLVMABISizeOfType)(layout, (api.LLVMGetAllocatedType)(local.raw))
        });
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

//! Moving a variable to another address space.

use std::ffi::CStr;

use super::value::{Function, Global, Variable, walk};
use super::{Linkage, c_string};

impl<'m> Variable<'m> {
    /// Empty if it has none.
    pub fn section(&self) -> String {
        // SAFETY: the value is a live variable, and LLVM gives null or a C string.
        unsafe {
            let name = (self.module.api().LLVMGetSection)(self.raw);
            match name.is_null() {
                true => String::new(),
                false => CStr::from_ptr(name).to_string_lossy().into_owned(),
            }
        }
    }

    pub fn size(&self) -> u64 {
        let api = self.module.api();
        // SAFETY: the module and the variable are alive, and a variable's type has a size.
        unsafe {
            let layout = (api.LLVMGetModuleDataLayout)(self.module.raw);
            (api.LLVMABISizeOfType)(layout, (api.LLVMGlobalGetValueType)(self.raw))
        }
    }

    /// The function of each instruction that names it, even within a constant.
    pub fn users(&self) -> impl Iterator<Item = Function<'m>> + use<'m> {
        let (module, api) = (self.module, self.module.api());
        let (mut pending, mut functions) = (vec![self.raw], Vec::new());
        while let Some(value) = pending.pop() {
            // SAFETY: this pair walks a live value's uses, and a user's kind is tested first.
            unsafe {
                for used in walk(value, api.LLVMGetFirstUse, api.LLVMGetNextUse) {
                    let user = (api.LLVMGetUser)(used);
                    if (api.LLVMIsAConstant)(user).is_null() {
                        let block = (api.LLVMGetInstructionParent)(user);
                        let raw = (api.LLVMGetBasicBlockParent)(block);
                        functions.push(Function(Global { module, raw }));
                    } else if (api.LLVMIsAGlobalVariable)(user).is_null() {
                        pending.push(user);
                    }
                }
            }
        }
        functions.into_iter()
    }

    /// A nameless copy of a defined variable, in constant memory.
    pub fn constant_copy(&self) -> Self {
        const CONSTANT: u32 = 4;
        assert!(self.is_defined());
        let (module, api) = (self.module, self.module.api());
        // SAFETY: the variable is alive, and the copy has the type of its initialiser.
        unsafe {
            let (ty, name) = ((api.LLVMGlobalGetValueType)(self.raw), c_string(""));
            let raw = (api.LLVMAddGlobalInAddressSpace)(module.raw, ty, name.as_ptr(), CONSTANT);
            (api.LLVMSetInitializer)(raw, (api.LLVMGetInitializer)(self.raw));
            (api.LLVMSetAlignment)(raw, self.alignment());
            (api.LLVMSetLinkage)(raw, (api.LLVMGetLinkage)(self.raw));
            Self(Global { module, raw })
        }
    }

    /// Hands the name and all uses to a variable in another space. This one stays, as dead code.
    pub fn move_to(&self, other: &Self) {
        let (api, name) = (self.module.api(), self.name());
        self.set_name("");
        self.set_linkage(Linkage::Internal);
        other.set_name(&name);
        // SAFETY: both are alive, and the cast has this one's type.
        unsafe {
            let generic = (api.LLVMConstPointerCast)(other.raw, (api.LLVMTypeOf)(self.raw));
            (api.LLVMReplaceAllUsesWith)(self.raw, generic);
        }
    }
}

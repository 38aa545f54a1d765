//! What Rust has no words for: shared memory, launch bounds and forced unrolling.

use std::ptr::null_mut;

use super::value::{FUNCTION_INDEX, Global, Variable};
use super::{Function, Instruction, Linkage, Module, c_string};

const NEVER: &str = "noinline";
/// The address space.
const SHARED: u32 = 3;

impl Module {
    /// Adds an array in shared memory. With no size, it is the launch's dynamic shared memory.
    pub fn add_shared(&self, name: &str, bytes: Option<u64>, align: usize) -> Variable<'_> {
        let api = self.api();
        // SAFETY: the module is alive, and the initialiser has the variable's type.
        unsafe {
            let byte = (api.LLVMInt8TypeInContext)(self.context.raw);
            let ty = (api.LLVMArrayType2)(byte, bytes.unwrap_or(0));
            let raw =
                (api.LLVMAddGlobalInAddressSpace)(self.raw, ty, c_string(name).as_ptr(), SHARED);
            (api.LLVMSetAlignment)(raw, align as u32);
            let variable = Variable(Global { module: self, raw });
            if bytes.is_some() {
                (api.LLVMSetInitializer)(raw, (api.LLVMGetUndef)(ty));
                variable.set_linkage(Linkage::Internal);
            }
            variable
        }
    }
}

impl Variable<'_> {
    pub fn is_shared(&self) -> bool {
        let api = self.module.api();
        // SAFETY: the value is a live variable, and so a pointer.
        unsafe { (api.LLVMGetPointerAddressSpace)((api.LLVMTypeOf)(self.raw)) == SHARED }
    }
}

impl Function<'_> {
    pub fn add_text_attribute(&self, key: &str, value: &str) {
        let api = self.module.api();
        // SAFETY: the value is a live function, and each text is passed with its length.
        unsafe {
            let attribute = (api.LLVMCreateStringAttribute)(
                self.module.context.raw,
                key.as_ptr(),
                key.len() as u32,
                value.as_ptr(),
                value.len() as u32,
            );
            (api.LLVMAddAttributeAtIndex)(self.raw, FUNCTION_INDEX, attribute);
        }
    }

    pub fn remove_text_attribute(&self, key: &str) {
        let remove = self.module.api().LLVMRemoveStringAttributeAtIndex;
        // SAFETY: the value is a live function, and the key is passed with its length.
        unsafe { remove(self.raw, FUNCTION_INDEX, key.as_ptr(), key.len() as u32) }
    }

    pub(super) fn has_attribute(&self, name: &str) -> bool {
        let api = self.module.api();
        // SAFETY: the value is a live function, and the name is passed with its length.
        unsafe {
            let kind = (api.LLVMGetEnumAttributeKindForName)(name.as_ptr(), name.len());
            !(api.LLVMGetEnumAttributeAtIndex)(self.raw, FUNCTION_INDEX, kind).is_null()
        }
    }

    /// Takes an attribute from the function and from all calls of it.
    pub(super) fn remove_attribute(&self, name: &str) {
        let api = self.module.api();
        // SAFETY: the value is a live function, and each of its call sites a live call.
        unsafe {
            let kind = (api.LLVMGetEnumAttributeKindForName)(name.as_ptr(), name.len());
            (api.LLVMRemoveEnumAttributeAtIndex)(self.raw, FUNCTION_INDEX, kind);
            for call in self.call_sites() {
                (api.LLVMRemoveCallSiteEnumAttribute)(call.raw, FUNCTION_INDEX, kind);
            }
        }
    }

    pub fn is_never_inlined(&self) -> bool {
        self.has_attribute(NEVER)
    }

    /// Turns `#[inline(never)]` into `#[inline(always)]`, for the function and all calls of it.
    pub fn inline_always(&self) {
        self.remove_attribute(NEVER);
        self.add_attribute(self.module.attribute("alwaysinline"));
    }
}

impl Instruction<'_> {
    /// The values of a call's arguments. One that is not a constant integer counts as 0.
    pub fn constant_inputs(&self) -> Vec<u64> {
        let api = self.module.api();
        // SAFETY: the inputs are alive, and each is tested to be a constant before it is read.
        let value = |input| unsafe {
            let constant = (api.LLVMIsAConstantInt)(input);
            if constant.is_null() {
                0
            } else {
                (api.LLVMConstIntGetZExtValue)(constant)
            }
        };
        self.inputs().into_iter().map(value).collect()
    }

    /// Puts a variable's address wherever the result is used: as an integer within its space, and as
    /// a pointer a generic one. The instruction itself stays.
    pub fn replace_with_address(&self, variable: &Variable<'_>) {
        const INTEGER_OR_POINTER: [u32; 2] = [8, 12];
        let api = self.module.api();
        // SAFETY: both values are alive, and the constant has the result's type, which is tested.
        unsafe {
            let ty = (api.LLVMTypeOf)(self.raw);
            assert!(INTEGER_OR_POINTER.contains(&(api.LLVMGetTypeKind)(ty)));
            let address = (api.LLVMConstPointerCast)(variable.raw, ty);
            (api.LLVMReplaceAllUsesWith)(self.raw, address);
        }
    }

    /// Asks for full unrolling of the loop whose body ends with this instruction's block.
    pub fn unroll_loop(&self) {
        const HINT: &str = "llvm.loop.unroll.full";
        let (api, context) = (self.module.api(), self.module.context.raw);
        // SAFETY: all values are alive. Replacing the temporary node deletes it, and nothing else.
        unsafe {
            let mut hint = (api.LLVMMDStringInContext2)(context, HINT.as_ptr(), HINT.len());
            // A loop's node begins with itself.
            let itself = (api.LLVMTemporaryMDNode)(context, null_mut(), 0);
            let mut operands = [itself, (api.LLVMMDNodeInContext2)(context, &mut hint, 1)];
            let node = (api.LLVMMDNodeInContext2)(context, operands.as_mut_ptr(), 2);
            (api.LLVMMetadataReplaceAllUsesWith)(itself, node);
            (api.LLVMSetMetadata)(
                (api.LLVMGetBasicBlockTerminator)((api.LLVMGetInstructionParent)(self.raw)),
                self.module.metadata_kind("llvm.loop"),
                (api.LLVMMetadataAsValue)(context, node),
            );
        }
    }
}

//! Variables, and moving one to another address space.

use super::api::{Ref, c_text};
use super::value::{Function, Global, Variable};
use super::{Linkage, Module, Operand, c_string};

impl Module {
    /// Declares a variable in an address space.
    ///
    /// # Safety
    ///
    /// `ty` must be a type that has a size.
    pub(super) unsafe fn add_variable(
        &self,
        ty: Ref,
        name: &str,
        space: u32,
        align: u32,
    ) -> Variable<'_> {
        let (api, name) = (self.api(), c_string(name));
        // SAFETY: as the caller promises, and the module is alive.
        unsafe {
            let raw = (api.LLVMAddGlobalInAddressSpace)(self.raw, ty, name.as_ptr(), space);
            (api.LLVMSetAlignment)(raw, align);
            Variable(Global { module: self, raw })
        }
    }

    /// # Safety
    ///
    /// `ty` must be a type that has a size.
    pub(super) unsafe fn size_of(&self, ty: Ref) -> u64 {
        let api = self.api();
        // SAFETY: as the caller promises, and the module is alive.
        unsafe { (api.LLVMABISizeOfType)((api.LLVMGetModuleDataLayout)(self.raw), ty) }
    }
}

impl<'m> Variable<'m> {
    /// Empty if it has none.
    pub fn section(&self) -> String {
        // SAFETY: the value is a live variable, and LLVM gives null or a C string.
        unsafe { c_text((self.module.api().LLVMGetSection)(self.raw)) }
    }

    pub(super) fn space(&self) -> u32 {
        // SAFETY: the value is a live variable, and so a pointer.
        unsafe { (self.module.api().LLVMGetPointerAddressSpace)(self.address().raw_type()) }
    }

    pub fn size(&self) -> u64 {
        // SAFETY: a variable's type has a size.
        unsafe { self.module.size_of(self.ty()) }
    }

    /// The function of each instruction that names it, even within a constant.
    pub fn users(&self) -> impl Iterator<Item = Function<'m>> + use<'m> {
        let (mut pending, mut functions) = (vec![self.address()], Vec::new());
        while let Some(value) = pending.pop() {
            for user in value.users().filter(|user| user.variable().is_none()) {
                match user.instruction() {
                    Some(instruction) => functions.push(instruction.function()),
                    None => pending.push(user),
                }
            }
        }
        functions.into_iter()
    }

    /// Its address as a value of the type of `like`: as an integer within its space, and as a pointer in
    /// the space of that.
    pub fn address_like(&self, like: Operand<'m>) -> Operand<'m> {
        assert!(like.is_pointer() || like.integer().is_some());
        // SAFETY: both values are alive, and a pointer can be cast to that type, which is tested.
        like.beside(unsafe { (self.module.api().LLVMConstPointerCast)(self.raw, like.raw_type()) })
    }

    /// A nameless copy of a defined variable. `contents` is given its initial value, and gives the copy's.
    fn copy(&self, space: u32, align: u32, contents: impl FnOnce(Ref) -> Ref) -> Self {
        assert!(self.is_defined());
        let (module, api) = (self.module, self.module.api());
        // SAFETY: the variable is alive, and the copy has the type of its initialiser.
        unsafe {
            let value = contents((api.LLVMGetInitializer)(self.raw));
            let copy = module.add_variable((api.LLVMTypeOf)(value), "", space, align);
            (api.LLVMSetInitializer)(copy.raw, value);
            (api.LLVMSetLinkage)(copy.raw, (api.LLVMGetLinkage)(self.raw));
            copy
        }
    }

    /// A nameless copy of a defined variable, in constant memory.
    pub fn constant_copy(&self) -> Self {
        const CONSTANT: u32 = 4;
        self.copy(CONSTANT, self.alignment(), |value| value)
    }

    /// A nameless copy of a defined variable, which covers whole blocks of `align` bytes.
    pub fn padded_copy(&self, align: u32) -> Self {
        assert!(align.is_power_of_two());
        let (api, context) = (self.module.api(), self.module.context.raw);
        let zeros = vec![0_u8; align as usize - 1];
        // SAFETY: the value is a live constant, and each array is passed with its length.
        self.copy(self.space(), align, |value| unsafe {
            let zeros = (api.LLVMConstStringInContext2)(context, zeros.as_ptr(), zeros.len(), 1);
            (api.LLVMConstStructInContext)(context, [value, zeros].as_mut_ptr(), 2, 1)
        })
    }

    /// Hands the name and all uses to another variable, in any space. This one stays, as dead code.
    pub fn move_to(&self, other: &Self) {
        let (name, own) = (self.name(), self.address());
        self.set_name("");
        self.set_linkage(Linkage::Internal);
        other.set_name(&name);
        own.replace_with(other.address_like(own));
    }
}

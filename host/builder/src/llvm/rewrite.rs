//! Changes to functions and calls: other callees, and new code.

use std::collections::HashSet;

use std::ptr::null_mut;
use std::rc::Rc;

use super::api::{Ref, take_message};
use super::value::{FUNCTION_INDEX, Global, Variable, walk};
use super::{Context, Function, Instruction, Module, Opcode};
use crate::{Error, Result};

impl Context {
    /// Reads a module from LLVM's assembly language.
    pub fn assemble(self: &Rc<Self>, text: &str) -> Result<Module> {
        let api = self.api;
        let (mut raw, mut message) = (null_mut(), null_mut());
        // SAFETY: the parser takes the buffer, which is a copy. A failure sets the message.
        unsafe {
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                text.as_ptr(),
                text.len(),
                c"".as_ptr(),
            );
            if (api.LLVMParseIRInContext)(self.raw, buffer, &mut raw, &mut message) != 0 {
                return Err(Error::Llvm {
                    action: "read the builder's own code",
                    message: take_message(message, api.LLVMDisposeMessage),
                });
            }
        }
        Ok(Module {
            context: Rc::clone(self),
            raw,
        })
    }
}

impl Module {
    /// Links in definitions that are written in LLVM's assembly language.
    pub fn define(&mut self, text: &str) -> Result<()> {
        self.link(self.context.assemble(text)?)
    }

    /// Runs `change`, then deletes the instructions that it returns. Nothing may use their results.
    pub fn edit(&mut self, change: impl FnOnce(&Self) -> Vec<Instruction<'_>>) {
        let dead: HashSet<_> = change(self).iter().map(|dead| dead.raw).collect();
        for raw in dead {
            // SAFETY: each is a live instruction with no use, and no handle to it is left.
            unsafe {
                assert!((self.api().LLVMGetFirstUse)(raw).is_null());
                (self.api().LLVMInstructionEraseFromParent)(raw);
            }
        }
    }

    /// Assembly that has no side effects.
    ///
    /// # Safety
    ///
    /// `ty` must be a function type.
    pub(super) unsafe fn assembly(&self, ty: Ref, text: &str, constraints: &str) -> Ref {
        let get = self.api().LLVMGetInlineAsm;
        let (length, more) = (text.len(), constraints.len());
        // SAFETY: as the caller promises, and each text is passed with its length.
        unsafe {
            get(
                ty,
                text.as_ptr(),
                length,
                constraints.as_ptr(),
                more,
                0,
                0,
                0,
                0,
            )
        }
    }

    /// # Safety
    ///
    /// `before` must be an instruction, and `inputs` must suit `ty`, which is that of `callee`.
    pub(super) unsafe fn build_call(
        &self,
        before: Ref,
        ty: Ref,
        callee: Ref,
        inputs: &mut [Ref],
    ) -> Ref {
        let api = self.api();
        // SAFETY: as the caller promises.
        unsafe {
            let builder = (api.LLVMCreateBuilderInContext)(self.context.raw);
            (api.LLVMPositionBuilderBefore)(builder, before);
            let call = (api.LLVMBuildCall2)(
                builder,
                ty,
                callee,
                inputs.as_mut_ptr(),
                inputs.len() as u32,
                c"".as_ptr(),
            );
            (api.LLVMDisposeBuilder)(builder);
            call
        }
    }
}

impl<'m> Function<'m> {
    pub(super) fn ty(&self) -> Ref {
        // SAFETY: the value is a live function.
        unsafe { (self.module.api().LLVMGlobalGetValueType)(self.raw) }
    }

    pub fn has_text_attribute(&self, key: &str) -> bool {
        let get = self.module.api().LLVMGetStringAttributeAtIndex;
        // SAFETY: the value is a live function, and the key is passed with its length.
        unsafe { !get(self.raw, FUNCTION_INDEX, key.as_ptr(), key.len() as u32).is_null() }
    }

    /// Hands all uses to `other`, if that has the same type.
    pub fn replace_with(&self, other: Self) {
        if self.ty() == other.ty() {
            // SAFETY: both are live functions.
            unsafe { (self.module.api().LLVMReplaceAllUsesWith)(self.raw, other.raw) }
        }
    }

    /// For each use, the call of it that this is, if it is one.
    fn uses(&self) -> impl Iterator<Item = Option<Instruction<'m>>> + use<'m> {
        let (module, api, function) = (self.module, self.module.api(), self.raw);
        // SAFETY: the value is alive, and a user is tested to be a call before it is read as one.
        unsafe {
            walk(function, api.LLVMGetFirstUse, api.LLVMGetNextUse).map(move |used| {
                let raw = (api.LLVMIsACallInst)((api.LLVMGetUser)(used));
                Some(Instruction { module, raw })
                    .filter(|call| !raw.is_null() && !call.inputs().contains(&function))
            })
        }
    }

    pub fn call_sites(&self) -> Vec<Instruction<'m>> {
        self.uses().flatten().collect()
    }

    /// Whether it is used other than by being called.
    pub fn is_address_taken(&self) -> bool {
        self.uses().any(|call| call.is_none())
    }
}

impl<'m> Instruction<'m> {
    /// Whether it calls a pointer.
    pub fn is_indirect_call(&self) -> bool {
        self.opcode() == Opcode::Call && self.callee().is_none() && !self.is_assembly()
    }

    /// The bytes of the constant array that its first input points to, if it does.
    pub fn first_input_bytes(&self) -> Option<Vec<u8>> {
        // SAFETY: the input is alive.
        let raw = unsafe { (self.module.api().LLVMIsAGlobalVariable)(*self.inputs().first()?) };
        let variable = Variable(Global {
            module: self.module,
            raw,
        });
        (!raw.is_null() && variable.is_defined() && variable.is_constant())
            .then(|| variable.bytes())?
    }

    /// Puts a call of `callee` before it, if that takes nothing.
    pub fn precede_with_call(&self, callee: Function<'m>) {
        // SAFETY: all values are alive, and the call is made only if the types agree.
        unsafe {
            if (self.module.api().LLVMCountParams)(callee.raw) == 0 {
                self.module
                    .build_call(self.raw, callee.ty(), callee.raw, &mut []);
            }
        }
    }

    /// Puts a call of `callee` before it, if that takes just its last input.
    pub fn precede_with_call_of_last_input(&self, callee: Function<'m>) {
        let api = self.module.api();
        // SAFETY: all values are alive, and the call is made only if the types agree.
        unsafe {
            if let Some(&last) = self.inputs().last()
                && (api.LLVMCountParams)(callee.raw) == 1
                && (api.LLVMTypeOf)(last) == (api.LLVMTypeOf)((api.LLVMGetParam)(callee.raw, 0))
            {
                self.module
                    .build_call(self.raw, callee.ty(), callee.raw, &mut [last]);
            }
        }
    }
}

//! An LLVM module.

use std::mem;
use std::ptr::null_mut;
use std::rc::Rc;

use super::api::{Api, Ref, take_message};
use super::value::{Attribute, Function, Global, Variable, walk};
use super::{Context, Instruction, Machine, c_string};
use crate::{Error, Result};

pub struct Module {
    pub(super) context: Rc<Context>,
    pub(super) raw: Ref,
}

impl Context {
    pub fn parse(self: &Rc<Self>, bitcode: &[u8]) -> Result<Module> {
        let api = self.api;
        let mut raw = null_mut();
        // SAFETY: the buffer is a copy, and the parsed module does not refer to it.
        let failed = unsafe {
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                bitcode.as_ptr(),
                bitcode.len(),
                c"".as_ptr(),
            );
            let failed = (api.LLVMParseBitcodeInContext2)(self.raw, buffer, &mut raw);
            (api.LLVMDisposeMemoryBuffer)(buffer);
            failed
        };
        self.check("read rustc's bitcode", failed != 0)?;
        Ok(Module {
            context: Rc::clone(self),
            raw,
        })
    }
}

impl Module {
    pub(super) fn api(&self) -> &'static Api {
        self.context.api
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        // SAFETY: this pair walks a module's functions, and the borrow keeps them alive.
        let raws = unsafe {
            walk(
                self.raw,
                self.api().LLVMGetFirstFunction,
                self.api().LLVMGetNextFunction,
            )
        };
        raws.map(|raw| Function(Global { module: self, raw }))
    }

    pub fn function(&self, name: &str) -> Option<Function<'_>> {
        // SAFETY: the module is alive, and the name outlives the call.
        let raw = unsafe { (self.api().LLVMGetNamedFunction)(self.raw, c_string(name).as_ptr()) };
        (!raw.is_null()).then_some(Function(Global { module: self, raw }))
    }

    pub fn kernels(&self) -> impl Iterator<Item = Function<'_>> {
        self.functions().filter(Function::is_kernel)
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        self.functions()
            .flat_map(|function| function.instructions())
    }

    pub fn variables(&self) -> impl Iterator<Item = Variable<'_>> {
        // SAFETY: this pair walks a module's variables, and the borrow keeps them alive.
        let raws = unsafe {
            walk(
                self.raw,
                self.api().LLVMGetFirstGlobal,
                self.api().LLVMGetNextGlobal,
            )
        };
        raws.map(|raw| Variable(Global { module: self, raw }))
    }

    /// The functions and the variables.
    pub fn globals(&self) -> impl Iterator<Item = Global<'_>> {
        self.functions()
            .map(|function| function.0)
            .chain(self.variables().map(|variable| variable.0))
    }

    /// An attribute that takes no value, or whose value is 0.
    pub fn attribute(&self, name: &str) -> Attribute<'_> {
        // SAFETY: the name is passed with its length, and the context owns the attribute.
        let raw = unsafe {
            let kind = (self.api().LLVMGetEnumAttributeKindForName)(name.as_ptr(), name.len());
            assert_ne!(kind, 0, "LLVM has no attribute `{name}`");
            (self.api().LLVMCreateEnumAttribute)(self.context.raw, kind, 0)
        };
        Attribute::new(raw)
    }

    /// The attributes of what has no effects: with a value of 0, `memory` means none.
    pub fn no_effects(&self) -> [Attribute<'_>; 3] {
        ["memory", "nounwind", "willreturn"].map(|name| self.attribute(name))
    }

    pub(super) fn metadata_kind(&self, name: &str) -> u32 {
        let get = self.api().LLVMGetMDKindIDInContext;
        // SAFETY: the name is passed with its length.
        unsafe { get(self.context.raw, name.as_ptr(), name.len() as u32) }
    }

    pub fn link(&mut self, mut other: Self) -> Result<()> {
        assert!(Rc::ptr_eq(&self.context, &other.context));
        // SAFETY: both are of one context. LLVM destroys the source, so `other` gives it up.
        let failed = unsafe { (self.api().LLVMLinkModules2)(self.raw, mem::take(&mut other.raw)) };
        self.context.check("link the runtime routines", failed != 0)
    }

    pub fn run_passes(&mut self, pipeline: &str, machine: Option<&Machine>) -> Result<()> {
        const ACTION: &str = "optimise the kernels";
        let api = self.api();
        // SAFETY: no handle to a value is alive, and the error is taken once.
        unsafe {
            let options = (api.LLVMCreatePassBuilderOptions)();
            // A GPU's parallelism is its threads.
            (api.LLVMPassBuilderOptionsSetLoopVectorization)(options, 0);
            (api.LLVMPassBuilderOptionsSetLoopInterleaving)(options, 0);
            let error = (api.LLVMRunPasses)(
                self.raw,
                c_string(pipeline).as_ptr(),
                machine.map_or(null_mut(), |machine| machine.raw),
                options,
            );
            (api.LLVMDisposePassBuilderOptions)(options);
            if !error.is_null() {
                let message = take_message(
                    (api.LLVMGetErrorMessage)(error),
                    api.LLVMDisposeErrorMessage,
                );
                return Err(Error::Llvm {
                    action: ACTION,
                    message,
                });
            }
        }
        self.context.check(ACTION, false)
    }

    pub fn bitcode(&self) -> Vec<u8> {
        let api = self.api();
        // SAFETY: the module is valid, and the buffer is new.
        unsafe { api.take_buffer((api.LLVMWriteBitcodeToMemoryBuffer)(self.raw)) }
    }

    pub fn text(&self) -> String {
        let api = self.api();
        // SAFETY: the module is valid, and the message is new.
        unsafe {
            take_message(
                (api.LLVMPrintModuleToString)(self.raw),
                api.LLVMDisposeMessage,
            ) + "\n"
        }
    }

    /// Drops what an edit elsewhere in the crate would change: where each piece of assembly lies in
    /// the source, and the numbers that name the constants.
    pub fn forget_positions(&self) {
        let (api, kind) = (self.api(), self.metadata_kind("srcloc"));
        for call in self.functions().flat_map(|function| function.calls()) {
            // SAFETY: the value is a live instruction, and null removes the metadata.
            unsafe { (api.LLVMSetMetadata)(call.raw, kind, null_mut()) };
        }
        let constants = self
            .variables()
            .filter(|variable| variable.is_constant() && !variable.is_exported());
        let constants: Vec<_> = constants.collect();
        constants.iter().for_each(|constant| constant.set_name(""));
        for (number, constant) in constants.iter().enumerate() {
            constant.set_name(&format!("constant${number}"));
        }
    }

    /// Emits PTX. The back end rewrites the module as it goes, so this consumes it.
    pub fn emit(self, machine: &Machine) -> Result<String> {
        const ACTION: &str = "emit PTX";
        const ASSEMBLY: u32 = 0;
        let api = self.api();
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: a failure sets the message, and success a new buffer.
        let ptx = unsafe {
            if (api.LLVMTargetMachineEmitToMemoryBuffer)(
                machine.raw,
                self.raw,
                ASSEMBLY,
                &mut message,
                &mut buffer,
            ) != 0
            {
                return Err(Error::Llvm {
                    action: ACTION,
                    message: take_message(message, api.LLVMDisposeMessage),
                });
            }
            String::from_utf8_lossy(&api.take_buffer(buffer)).into_owned()
        };
        self.context.check(ACTION, false).map(|()| ptx)
    }
}

impl Clone for Module {
    fn clone(&self) -> Self {
        // SAFETY: the module is valid, and the copy belongs to the same context.
        let raw = unsafe { (self.api().LLVMCloneModule)(self.raw) };
        Self {
            context: Rc::clone(&self.context),
            raw,
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: the module is ours, and its context is still alive.
            unsafe { (self.api().LLVMDisposeModule)(self.raw) }
        }
    }
}

//! Changes to functions and calls: more parameters, other callees, and new code.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::rc::Rc;

use super::api::{Ref, take_message};
use super::value::{FUNCTION_INDEX, Global, Variable, walk};
use super::{Context, Function, Instruction, Module, Opcode, c_string};
use crate::{Error, Result};

/// A 64-bit integer in a function.
#[derive(Clone, Copy)]
pub struct Word<'m>(Ref, PhantomData<&'m Module>);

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
    pub fn function(&self, name: &str) -> Option<Function<'_>> {
        // SAFETY: the module is alive, and the name outlives the call.
        let raw = unsafe { (self.api().LLVMGetNamedFunction)(self.raw, c_string(name).as_ptr()) };
        (!raw.is_null()).then_some(Function(Global { module: self, raw }))
    }

    /// Links in definitions that are written in LLVM's assembly language.
    pub fn define(&mut self, text: &str) -> Result<()> {
        self.link(self.context.assemble(text)?)
    }

    pub fn word(&self, value: u64) -> Word<'_> {
        // SAFETY: the context is alive, and owns the constant.
        let raw = unsafe { (self.api().LLVMConstInt)(self.word_type(), value, 0) };
        Word(raw, PhantomData)
    }

    fn word_type(&self) -> Ref {
        // SAFETY: the context is alive.
        unsafe { (self.api().LLVMInt64TypeInContext)(self.context.raw) }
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

    /// A function type with `words` more parameters.
    ///
    /// # Safety
    ///
    /// `ty` must be a function type.
    unsafe fn with_words(&self, ty: Ref, words: usize) -> Ref {
        let api = self.api();
        // SAFETY: the vector has room for the parameters' types.
        unsafe {
            let mut params = vec![self.word_type(); (api.LLVMCountParamTypes)(ty) as usize + words];
            (api.LLVMGetParamTypes)(ty, params.as_mut_ptr());
            (api.LLVMFunctionType)(
                (api.LLVMGetReturnType)(ty),
                params.as_mut_ptr(),
                params.len() as u32,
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

/// The places of the attributes of a function or call: its own, its result's, and each parameter's.
fn attribute_places(params: u32) -> impl Iterator<Item = u32> {
    (0..=params).chain([FUNCTION_INDEX])
}

impl<'m> Function<'m> {
    fn ty(&self) -> Ref {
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

    /// Hands the name, body and uses to a function with `words` more parameters, and returns that
    /// with those parameters. Each call must then be given as many more. This one stays, as an
    /// unused declaration.
    pub fn add_params(&self, words: usize) -> (Self, Vec<Word<'m>>) {
        const EXTERNAL: u32 = 0;
        let (module, api, name, old) = (self.module, self.module.api(), self.name(), self.raw);
        self.set_name(&format!("{name}$old"));
        // SAFETY: all values are alive, the old parameters keep their types, each vector has room
        // for its attributes, and nothing is deleted.
        unsafe {
            let ty = module.with_words(self.ty(), words);
            let raw = (api.LLVMAddFunction)(module.raw, c_string(&name).as_ptr(), ty);
            (api.LLVMSetLinkage)(raw, (api.LLVMGetLinkage)(old));
            (api.LLVMSetLinkage)(old, EXTERNAL);
            (api.LLVMSetFunctionCallConv)(raw, (api.LLVMGetFunctionCallConv)(old));
            let params = (api.LLVMCountParams)(old);
            for place in attribute_places(params) {
                let mut all =
                    vec![null_mut(); (api.LLVMGetAttributeCountAtIndex)(old, place) as usize];
                (api.LLVMGetAttributesAtIndex)(old, place, all.as_mut_ptr());
                for attribute in all {
                    (api.LLVMAddAttributeAtIndex)(raw, place, attribute);
                }
            }
            let blocks: Vec<_> =
                walk(old, api.LLVMGetFirstBasicBlock, api.LLVMGetNextBasicBlock).collect();
            for block in blocks {
                (api.LLVMRemoveBasicBlockFromParent)(block);
                (api.LLVMAppendExistingBasicBlock)(raw, block);
            }
            for index in 0..params {
                (api.LLVMReplaceAllUsesWith)(
                    (api.LLVMGetParam)(old, index),
                    (api.LLVMGetParam)(raw, index),
                );
            }
            (api.LLVMReplaceAllUsesWith)(old, raw);
            let added = (params..params + words as u32)
                .map(|index| Word((api.LLVMGetParam)(raw, index), PhantomData));
            (Self(Global { module, raw }), added.collect())
        }
    }

    /// Defines a declaration as a call of `inner`, which [`Self::add_params`] made of it. The
    /// added words are 0.
    pub fn forward_to(&self, inner: Self) {
        const VOID: u32 = 0;
        let (module, api, context) = (self.module, self.module.api(), self.module.context.raw);
        // SAFETY: all values are alive, the call is made only if its types agree, and it gives
        // what this function returns.
        unsafe {
            let (own, all) = (
                (api.LLVMCountParams)(self.raw),
                (api.LLVMCountParams)(inner.raw),
            );
            let words = all.saturating_sub(own) as usize;
            assert!(!self.is_defined() && module.with_words(self.ty(), words) == inner.ty());
            let mut inputs = Vec::from_iter((0..own).map(|at| (api.LLVMGetParam)(self.raw, at)));
            inputs.resize(all as usize, module.word(0).0);

            let (builder, none) = ((api.LLVMCreateBuilderInContext)(context), c"".as_ptr());
            let block = (api.LLVMAppendBasicBlockInContext)(context, self.raw, none);
            (api.LLVMPositionBuilderAtEnd)(builder, block);
            let call = (api.LLVMBuildCall2)(
                builder,
                inner.ty(),
                inner.raw,
                inputs.as_mut_ptr(),
                all,
                none,
            );
            let is_void = (api.LLVMGetTypeKind)((api.LLVMTypeOf)(call)) == VOID;
            (api.LLVMBuildRet)(builder, if is_void { null_mut() } else { call });
            (api.LLVMDisposeBuilder)(builder);
        }
    }

    fn first(&self) -> Ref {
        self.instructions()
            .next()
            .expect("a definition has instructions")
            .raw
    }

    /// Begins the function with a call of `callee`, which takes only words and gives one.
    pub fn begin_with_call(&self, callee: Self, words: &[Word<'m>]) -> Word<'m> {
        let module = self.module;
        let mut inputs: Vec<_> = words.iter().map(|word| word.0).collect();
        assert!(callee.ty() == self.word_function(words.len()));
        // SAFETY: the callee has that type.
        let raw = unsafe { module.build_call(self.first(), callee.ty(), callee.raw, &mut inputs) };
        Word(raw, PhantomData)
    }

    /// Begins the function with a line of PTX that sets `$0`.
    pub fn begin_with_assembly(&self, text: &str) -> Word<'m> {
        const OUTPUT: &str = "=l";
        let (module, ty) = (self.module, self.word_function(0));
        // SAFETY: each text is passed with its length, and the constraint suits the type.
        let raw = unsafe {
            let assembly = (module.api().LLVMGetInlineAsm)(
                ty,
                text.as_ptr(),
                text.len(),
                OUTPUT.as_ptr(),
                OUTPUT.len(),
                0,
                0,
                0,
                0,
            );
            module.build_call(self.first(), ty, assembly, &mut [])
        };
        Word(raw, PhantomData)
    }

    /// The type of a function from so many words to one.
    fn word_function(&self, words: usize) -> Ref {
        let word = self.module.word_type();
        // SAFETY: the vector has that many types.
        unsafe {
            (self.module.api().LLVMFunctionType)(
                word,
                vec![word; words].as_mut_ptr(),
                words as u32,
                0,
            )
        }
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

    /// Puts a word wherever the result is used. The instruction itself stays.
    pub fn replace_with_word(&self, word: Word<'m>) {
        assert!(self.result_type() == super::Type::Integer(64));
        // SAFETY: both values are alive, and have one type.
        unsafe { (self.module.api().LLVMReplaceAllUsesWith)(self.raw, word.0) }
    }

    /// Puts a call with more arguments wherever a call's result is used. The call itself stays.
    pub fn add_arguments(&self, words: &[Word<'m>]) {
        assert!(self.opcode() == Opcode::Call);
        let (module, api, old) = (self.module, self.module.api(), self.raw);
        let mut inputs = self.inputs();
        let params = inputs.len() as u32;
        inputs.extend(words.iter().map(|word| word.0));
        // SAFETY: the value is a live call, the new type suits the new arguments, and each vector
        // has room for its attributes.
        unsafe {
            let ty = module.with_words((api.LLVMGetCalledFunctionType)(old), words.len());
            let call = module.build_call(old, ty, (api.LLVMGetCalledValue)(old), &mut inputs);
            (api.LLVMSetInstructionCallConv)(call, (api.LLVMGetInstructionCallConv)(old));
            for place in attribute_places(params) {
                let mut all =
                    vec![null_mut(); (api.LLVMGetCallSiteAttributeCount)(old, place) as usize];
                (api.LLVMGetCallSiteAttributes)(old, place, all.as_mut_ptr());
                for attribute in all {
                    (api.LLVMAddCallSiteAttribute)(call, place, attribute);
                }
            }
            (api.LLVMReplaceAllUsesWith)(old, call);
        }
    }
}

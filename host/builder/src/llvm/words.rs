//! Passing 64-bit words from call to call, as parameters that are added to functions.

use std::marker::PhantomData;
use std::ptr::null_mut;

use super::api::Ref;
use super::value::{FUNCTION_INDEX, Global, walk};
use super::{Function, Instruction, Module, Opcode, Type, c_string};

/// A 64-bit integer in a function.
#[derive(Clone, Copy)]
pub struct Word<'m>(Ref, PhantomData<&'m Module>);

impl Module {
    pub fn word(&self, value: u64) -> Word<'_> {
        // SAFETY: the context is alive, and owns the constant.
        let raw = unsafe { (self.api().LLVMConstInt)(self.word_type(), value, 0) };
        Word(raw, PhantomData)
    }

    fn word_type(&self) -> Ref {
        // SAFETY: the context is alive.
        unsafe { (self.api().LLVMInt64TypeInContext)(self.context.raw) }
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
}

/// The places of the attributes of a function or call: its own, its result's, and each parameter's.
fn attribute_places(params: u32) -> impl Iterator<Item = u32> {
    (0..=params).chain([FUNCTION_INDEX])
}

impl<'m> Function<'m> {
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
        let (module, ty) = (self.module, self.word_function(0));
        // SAFETY: the type is that of a function, and the constraint suits it.
        let raw = unsafe {
            module.build_call(self.first(), ty, module.assembly(ty, text, "=l"), &mut [])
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
    /// Puts a word wherever the result is used. The instruction itself stays.
    pub fn replace_with_word(&self, word: Word<'m>) {
        assert!(self.result_type() == Type::Integer(64));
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

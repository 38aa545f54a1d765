//! Instructions, and the few ways in which they are rewritten.

use super::api::Ref;
use super::value::{Attribute, FUNCTION_INDEX, Function, Global, walk};
use super::{Module, Opcode, c_string};

/// A value's type, as far as the finishing step cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    F32,
    F64,
    F128,
    Integer(u32),
    Other,
}

#[derive(Clone, Copy)]
pub struct Instruction<'m> {
    pub(super) module: &'m Module,
    pub(super) raw: Ref,
}

impl<'m> Instruction<'m> {
    pub fn result_type(&self) -> Type {
        self.type_of(self.raw)
    }

    /// The type of the first operand, or of a call's first argument.
    pub fn input_type(&self) -> Type {
        self.inputs()
            .first()
            .map_or(Type::Other, |&input| self.type_of(input))
    }

    fn type_of(&self, value: Ref) -> Type {
        let api = self.module.api();
        // SAFETY: the value is this instruction or an operand, and only an integer has a width.
        unsafe {
            let ty = (api.LLVMTypeOf)(value);
            match (api.LLVMGetTypeKind)(ty) {
                2 => Type::F32,
                3 => Type::F64,
                5 => Type::F128,
                8 => Type::Integer((api.LLVMGetIntTypeWidth)(ty)),
                _ => Type::Other,
            }
        }
    }

    pub(super) fn inputs(&self) -> Vec<Ref> {
        let api = self.module.api();
        // SAFETY: the value is a live instruction. A call's arguments are its first operands.
        unsafe {
            let is_call = self.opcode() == Opcode::Call;
            let count = if is_call {
                (api.LLVMGetNumArgOperands)(self.raw)
            } else {
                (api.LLVMGetNumOperands)(self.raw)
            };
            (0..count)
                .map(|index| (api.LLVMGetOperand)(self.raw, index))
                .collect()
        }
    }

    /// The function that it calls by name. A call of a pointer or of assembly has none.
    pub fn callee(&self) -> Option<Function<'m>> {
        let (module, api) = (self.module, self.module.api());
        if self.opcode() != Opcode::Call {
            return None;
        }
        // SAFETY: the value is a live call.
        let raw = unsafe { (api.LLVMIsAFunction)((api.LLVMGetCalledValue)(self.raw)) };
        (!raw.is_null()).then_some(Function(Global { module, raw }))
    }

    /// The intrinsic that it calls, such as `fabs` for `llvm.fabs.f32`.
    pub fn intrinsic(&self) -> Option<String> {
        let name = self.callee()?.name();
        Some(name.strip_prefix("llvm.")?.split('.').next()?.to_owned())
    }

    pub fn is_assembly(&self) -> bool {
        let api = self.module.api();
        // SAFETY: the value is alive, and is tested to be a call.
        self.opcode() == Opcode::Call
            && unsafe { !(api.LLVMIsAInlineAsm)((api.LLVMGetCalledValue)(self.raw)).is_null() }
    }

    /// A number that no other live instruction has.
    pub fn id(&self) -> usize {
        self.raw.addr()
    }

    /// The instructions that take the result.
    pub fn users(&self) -> impl Iterator<Item = Self> + use<'m> {
        let (module, api) = (self.module, self.module.api());
        // SAFETY: this pair walks a live value's uses, and only an instruction can use another.
        unsafe {
            walk(self.raw, api.LLVMGetFirstUse, api.LLVMGetNextUse).map(move |used| Self {
                module,
                raw: (api.LLVMGetUser)(used),
            })
        }
    }

    /// Adds an attribute to a call.
    pub fn add_attribute(&self, attribute: Attribute<'m>) {
        assert!(self.opcode() == Opcode::Call);
        // SAFETY: the value is a live call, and the attribute is alive too.
        unsafe {
            (self.module.api().LLVMAddCallSiteAttribute)(self.raw, FUNCTION_INDEX, attribute.0)
        }
    }

    /// Puts a constant wherever an integer result is used. The instruction itself stays.
    pub fn replace_with_constant(&self, value: u64) {
        let api = self.module.api();
        if let Type::Integer(_) = self.result_type() {
            // SAFETY: the value is alive, and the constant has its type.
            unsafe {
                (api.LLVMReplaceAllUsesWith)(
                    self.raw,
                    (api.LLVMConstInt)((api.LLVMTypeOf)(self.raw), value, 0),
                )
            }
        }
    }

    /// Puts a call with the same inputs wherever the result is used, and declares the function if
    /// the module lacks it. The instruction itself stays.
    pub fn replace_with_call(&self, name: &str) {
        let (api, name) = (self.module.api(), c_string(name));
        // SAFETY: the module and the type are alive.
        self.replace_with_callee(|ty| unsafe {
            let function = (api.LLVMGetNamedFunction)(self.module.raw, name.as_ptr());
            if function.is_null() {
                (api.LLVMAddFunction)(self.module.raw, name.as_ptr(), ty)
            } else {
                function
            }
        });
    }

    /// Puts assembly that only computes from the same inputs wherever the result is used. The
    /// instruction itself stays.
    pub fn replace_with_assembly(&self, text: &str, constraints: &str) {
        // SAFETY: the type is that of a function.
        let call =
            self.replace_with_callee(|ty| unsafe { self.module.assembly(ty, text, constraints) });
        // Without these, loads and stores on either side of it are not merged.
        for attribute in self.module.no_effects() {
            call.add_attribute(attribute);
        }
    }

    /// `callee` is given the type that it must have.
    fn replace_with_callee(&self, callee: impl FnOnce(Ref) -> Ref) -> Self {
        let (module, api) = (self.module, self.module.api());
        let mut inputs = self.inputs();
        let count = inputs.len() as u32;
        // SAFETY: all values are alive, the call has the instruction's types, and nothing is deleted.
        unsafe {
            let mut types: Vec<_> = inputs
                .iter()
                .map(|&input| (api.LLVMTypeOf)(input))
                .collect();
            let ty =
                (api.LLVMFunctionType)((api.LLVMTypeOf)(self.raw), types.as_mut_ptr(), count, 0);
            let raw = module.build_call(self.raw, ty, callee(ty), &mut inputs);
            (api.LLVMReplaceAllUsesWith)(self.raw, raw);
            Self { module, raw }
        }
    }

    /// The text of the assembly that it calls, if it does.
    pub fn assembly(&self) -> Option<String> {
        let (api, mut len) = (self.module.api(), 0);
        // SAFETY: the called value is live assembly, and LLVM gives the length of its text.
        self.is_assembly().then(|| unsafe {
            let text =
                (api.LLVMGetInlineAsmAsmString)((api.LLVMGetCalledValue)(self.raw), &mut len);
            String::from_utf8_lossy(std::slice::from_raw_parts(text, len)).into_owned()
        })
    }

    pub fn is_load_of_local(&self) -> bool {
        let api = self.module.api();
        // SAFETY: the value is a live instruction, and a load has an operand.
        unsafe {
            !(api.LLVMIsALoadInst)(self.raw).is_null()
                && !(api.LLVMIsAAllocaInst)((api.LLVMGetOperand)(self.raw, 0)).is_null()
        }
    }
}

//! New basic blocks, the code in them, and the edges between them.

use super::api::Ref;
use super::attributes::FUNCTION_INDEX;
use super::opcode::{ADD, PHI};
use super::value::walk;
use super::{Instruction, Module, Operand, Type};

#[derive(Clone, Copy)]
pub struct Block<'m> {
    pub(super) module: &'m Module,
    pub(super) raw: Ref,
}

impl PartialEq for Block<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

/// Values of `LLVMIntPredicate`.
#[derive(Clone, Copy)]
pub enum Comparison {
    Equal = 32,
    Below = 36,
    SignedLess = 40,
}

impl<'m> Instruction<'m> {
    pub fn block(&self) -> Block<'m> {
        let module = self.module;
        // SAFETY: the value is a live instruction.
        let raw = unsafe { (module.api().LLVMGetInstructionParent)(self.raw) };
        Block { module, raw }
    }

    /// Moves all that precedes it, which is no `phi`, to a new block that leads to its own. It returns the new one.
    pub fn split_before(&self) -> Block<'m> {
        assert!(self.opcode() != PHI);
        let (api, rest) = (self.module.api(), self.block());
        let first = rest.add_before();
        for branch in Vec::from_iter(
            rest.as_operand()
                .users()
                .filter_map(|user| user.instruction()),
        ) {
            branch.block().redirect(rest, first);
        }
        for each in Vec::from_iter(rest.walk().take_while(|each| each.raw != self.raw)) {
            // SAFETY: all values are alive. The `phi`s move with the edges that they are for, and the terminator stays.
            first.append(|builder| unsafe {
                (api.LLVMInstructionRemoveFromParent)(each.raw);
                (api.LLVMInsertIntoBuilder)(builder, each.raw);
                each.raw
            });
        }
        first.jump(rest);
        first
    }

    /// Takes back a call's promises that its inputs and its result are defined.
    pub fn allow_poison(&self) {
        let (api, kind) = (self.module.api(), self.module.attribute_kind("noundef"));
        for place in (0..=self.inputs().len() as u32).filter(|_| self.is_call()) {
            // SAFETY: the value is a live call, with a result and so many arguments.
            unsafe { (api.LLVMRemoveCallSiteEnumAttribute)(self.raw, place, kind) }
        }
    }

    pub fn set_input(&self, position: usize, value: Operand<'m>) {
        assert!(self.inputs()[position].raw_type() == value.raw_type());
        // SAFETY: both values are alive, and the operand keeps its type.
        unsafe { (self.module.api().LLVMSetOperand)(self.raw, position as u32, value.raw) }
    }

    /// For a `phi`, each value and the block that it comes from.
    pub fn incoming(&self) -> Vec<(Operand<'m>, Block<'m>)> {
        assert!(self.opcode() == PHI);
        let module = self.module;
        // SAFETY: the value is a live `phi`, with a block for each operand.
        let block = |at| unsafe { (module.api().LLVMGetIncomingBlock)(self.raw, at) };
        let blocks = (0..).map(|at| Block {
            module,
            raw: block(at),
        });
        self.inputs().into_iter().zip(blocks).collect()
    }

    pub fn add_incoming(&self, mut value: Operand<'m>, mut from: Block<'m>) {
        assert!(self.opcode() == PHI && self.as_operand().raw_type() == value.raw_type());
        // SAFETY: the value is a live `phi` of that type.
        unsafe { (self.module.api().LLVMAddIncoming)(self.raw, &mut value.raw, &mut from.raw, 1) }
    }

    /// Adds a local variable to its function, for values like this one.
    pub fn add_variable_like(&self, like: Operand<'m>) -> Operand<'m> {
        let (build, ty) = (self.module.api().LLVMBuildAlloca, like.raw_type());
        let first = self.function().instructions().next().unwrap_or(*self);
        // SAFETY: the builder has a position, and the type is that of a value.
        first.insert(|builder| unsafe { build(builder, ty, c"".as_ptr()) })
    }

    pub fn precede_with_store(&self, value: Operand<'m>, address: Operand<'m>) {
        assert!(address.is_pointer());
        // SAFETY: the builder has a position, and both values are alive.
        self.insert(|builder| unsafe {
            (self.module.api().LLVMBuildStore)(builder, value.raw, address.raw)
        });
    }

    pub fn precede_with_load(&self, like: Operand<'m>, address: Operand<'m>) -> Operand<'m> {
        assert!(address.is_pointer());
        let build = self.module.api().LLVMBuildLoad2;
        // SAFETY: the builder has a position, and both values are alive.
        self.insert(|builder| unsafe { build(builder, like.raw_type(), address.raw, c"".as_ptr()) })
    }
}

impl<'m> Operand<'m> {
    /// A constant of its type, if that is an integer's.
    pub fn like(self, value: u64) -> Self {
        assert!(matches!(self.ty(), Type::Integer(_)));
        // SAFETY: the type is an integer's, and the context owns the constant.
        self.beside(unsafe { (self.module.api().LLVMConstInt)(self.raw_type(), value, 0) })
    }

    /// The value of its type whose bits are all 0.
    pub fn zero(self) -> Self {
        // SAFETY: the type is alive.
        self.beside(unsafe { (self.module.api().LLVMConstNull)(self.raw_type()) })
    }

    pub fn undefined(self) -> Self {
        // SAFETY: the type is alive.
        self.beside(unsafe { (self.module.api().LLVMGetUndef)(self.raw_type()) })
    }
}

impl<'m> Block<'m> {
    /// The [id](super::flow::BasicBlock::id) that an analysis knows it by.
    pub fn id(self) -> usize {
        self.raw.addr()
    }

    /// The value by which branches name it.
    pub(super) fn as_operand(self) -> Operand<'m> {
        let module = self.module;
        // SAFETY: the block is alive.
        let raw = unsafe { (module.api().LLVMBasicBlockAsValue)(self.raw) };
        Operand { module, raw }
    }

    pub fn module(self) -> &'m Module {
        self.module
    }

    pub fn instructions(self) -> Vec<Instruction<'m>> {
        self.walk().collect()
    }

    pub(super) fn walk(self) -> impl Iterator<Item = Instruction<'m>> {
        let (module, api) = (self.module, self.module.api());
        // SAFETY: this pair walks a block's instructions, and the module's borrow keeps them alive.
        let raws = unsafe {
            walk(
                self.raw,
                api.LLVMGetFirstInstruction,
                api.LLVMGetNextInstruction,
            )
        };
        raws.map(move |raw| Instruction { module, raw })
    }

    pub fn phis(self) -> Vec<Instruction<'m>> {
        Vec::from_iter(self.walk().take_while(|each| each.opcode() == PHI))
    }

    pub fn terminator(self) -> Instruction<'m> {
        let module = self.module;
        // SAFETY: the block is alive.
        let raw = unsafe { (module.api().LLVMGetBasicBlockTerminator)(self.raw) };
        assert!(!raw.is_null());
        Instruction { module, raw }
    }

    /// For a branch on a condition, the block for `true` comes first.
    pub fn successors(self) -> Vec<Self> {
        let (api, end) = (self.module.api(), self.terminator().raw);
        // SAFETY: the value is a live terminator, with that many successors.
        unsafe {
            let all =
                (0..(api.LLVMGetNumSuccessors)(end)).map(|at| (api.LLVMGetSuccessor)(end, at));
            all.map(|raw| Self { raw, ..self }).collect()
        }
    }

    /// Has its edges to one block lead to another. The caller sees to the `phi`s of both.
    pub fn redirect(self, old: Self, new: Self) {
        for (_, at) in self
            .successors()
            .into_iter()
            .zip(0..)
            .filter(|&(each, _)| each == old)
        {
            // SAFETY: the terminator has such a successor, and the block is alive.
            unsafe { (self.module.api().LLVMSetSuccessor)(self.terminator().raw, at, new.raw) }
        }
    }

    /// Adds an empty block to the function, ahead of this one. Ahead of the first, it becomes the entry.
    pub fn add_before(self) -> Self {
        let insert = self.module.api().LLVMInsertBasicBlockInContext;
        // SAFETY: the block is alive.
        let raw = unsafe { insert(self.module.context.raw, self.raw, c"".as_ptr()) };
        Self { raw, ..self }
    }

    pub(super) fn append(self, build: impl FnOnce(Ref) -> Ref) -> Operand<'m> {
        self.module.build(|builder| {
            // SAFETY: the block is alive.
            unsafe { (self.module.api().LLVMPositionBuilderAtEnd)(builder, self.raw) };
            build(builder)
        })
    }

    pub fn jump(self, to: Self) {
        // SAFETY: the builder has a position, and the block is alive.
        self.append(|builder| unsafe { (self.module.api().LLVMBuildBr)(builder, to.raw) });
    }

    pub fn branch(self, test: Operand<'m>, [taken, other]: [Self; 2]) {
        assert!(test.ty() == Type::Integer(1));
        let build = self.module.api().LLVMBuildCondBr;
        // SAFETY: the builder has a position, and the test is a truth.
        self.append(|builder| unsafe { build(builder, test.raw, taken.raw, other.raw) });
    }

    /// Appends a `phi` with its first value.
    pub fn phi(self, value: Operand<'m>, from: Self) -> Instruction<'m> {
        let phi = self.empty_phi(value);
        phi.add_incoming(value, from);
        phi
    }

    /// Appends a `phi` for values like this one.
    pub(super) fn empty_phi(self, like: Operand<'m>) -> Instruction<'m> {
        let build = self.module.api().LLVMBuildPhi;
        // SAFETY: the builder has a position, and the type is a value's.
        let Operand { module, raw } =
            self.append(|builder| unsafe { build(builder, like.raw_type(), c"".as_ptr()) });
        Instruction { module, raw }
    }

    /// Appends an instruction that is just like one that is no `phi`, and has the same operands.
    pub(super) fn duplicate(self, original: Instruction<'m>) -> Instruction<'m> {
        let api = self.module.api();
        // SAFETY: the value is a live instruction, and the builder has a position.
        let Operand { module, raw } = self.append(|builder| unsafe {
            let raw = (api.LLVMInstructionClone)(original.raw);
            (api.LLVMInsertIntoBuilder)(builder, raw);
            raw
        });
        Instruction { module, raw }
    }

    /// Appends a copy of an instruction that is neither a `phi` nor a terminator, with other inputs. The copy makes
    /// none of the promises that hold only where the original stands: that a value is defined, or that accesses are apart.
    pub fn copy(self, original: Instruction<'m>, inputs: &[Operand<'m>]) -> Operand<'m> {
        let copy @ Instruction { module, raw } = self.duplicate(original);
        let api = module.api();
        // SAFETY: the copy is alive, and only a call has attributes taken off.
        unsafe {
            for kind in ["alias.scope", "noalias"] {
                (api.LLVMSetMetadata)(raw, module.metadata_kind(kind), std::ptr::null_mut());
            }
            if original.is_call() {
                let kind = module.attribute_kind("convergent");
                (api.LLVMRemoveCallSiteEnumAttribute)(raw, FUNCTION_INDEX, kind);
            }
        }
        copy.allow_poison();
        (inputs.iter().enumerate()).for_each(|(at, &input)| copy.set_input(at, input));
        copy.as_operand()
    }

    /// Appends a wrapping operation on integers, by its [opcode](super::opcode).
    pub fn compute(self, opcode: u32, a: Operand<'m>, b: Operand<'m>) -> Operand<'m> {
        assert!(matches!(a.ty(), Type::Integer(_)) && a.ty() == b.ty());
        let build = self.module.api().LLVMBuildBinOp;
        // SAFETY: the builder has a position, and both are integers of one type.
        self.append(|builder| unsafe { build(builder, opcode, a.raw, b.raw, c"".as_ptr()) })
    }

    /// Appends a wrapping sum of integers, or of a pointer and a number of bytes.
    pub fn sum(self, base: Operand<'m>, mut more: Operand<'m>) -> Operand<'m> {
        if !base.is_pointer() {
            return self.compute(ADD, base, more);
        }
        assert!(more.ty() == Type::Integer(u64::BITS));
        let (build, byte) = (self.module.api().LLVMBuildGEP2, self.module.integer_type(8));
        // SAFETY: the builder has a position, and the types were tested.
        self.append(|builder| unsafe {
            build(builder, byte, base.raw, &mut more.raw, 1, c"".as_ptr())
        })
    }

    /// Appends a copy of a 32-bit value, of which LLVM knows nothing. `ptxas` removes it.
    pub fn opaque(self, value: Operand<'m>) -> Operand<'m> {
        let frozen = self.freeze(value);
        let (place, integer) = frozen
            .instruction()
            .zip(value.integer())
            .expect("the value is an integer");
        place.set_input(0, place.insert_opaque_copy(integer).as_operand());
        frozen
    }

    /// Appends the 64 bits that a signed integer stands for.
    pub fn extend_sign(self, value: Operand<'m>) -> Operand<'m> {
        assert!(matches!(value.ty(), Type::Integer(_)));
        let (build, ty) = (
            self.module.api().LLVMBuildIntCast2,
            self.module.integer_type(u64::BITS),
        );
        // SAFETY: the builder has a position, and the value is an integer.
        self.append(|builder| unsafe { build(builder, value.raw, ty, 1, c"".as_ptr()) })
    }

    pub fn compare(self, comparison: Comparison, a: Operand<'m>, b: Operand<'m>) -> Operand<'m> {
        assert!(matches!(a.ty(), Type::Integer(_)) && a.ty() == b.ty());
        let build = self.module.api().LLVMBuildICmp;
        // SAFETY: as for `compute`.
        self.append(|builder| unsafe {
            build(builder, comparison as u32, a.raw, b.raw, c"".as_ptr())
        })
    }

    pub fn select(self, test: Operand<'m>, taken: Operand<'m>, other: Operand<'m>) -> Operand<'m> {
        assert!(test.ty() == Type::Integer(1) && taken.raw_type() == other.raw_type());
        let build = self.module.api().LLVMBuildSelect;
        // SAFETY: the builder has a position, and the types were tested.
        self.append(|builder| unsafe {
            build(builder, test.raw, taken.raw, other.raw, c"".as_ptr())
        })
    }

    pub fn freeze(self, value: Operand<'m>) -> Operand<'m> {
        // SAFETY: the builder has a position, and the value is alive.
        self.append(|builder| unsafe {
            (self.module.api().LLVMBuildFreeze)(builder, value.raw, c"".as_ptr())
        })
    }

    /// A pointer's address, or an integer that is cut or extended with zeros.
    pub fn resize(self, value: Operand<'m>, bits: u32) -> Operand<'m> {
        let (api, ty) = (self.module.api(), self.module.integer_type(bits));
        assert!(value.is_pointer() || matches!(value.ty(), Type::Integer(_)));
        // SAFETY: the builder has a position, and each cast suits its value.
        self.append(|builder| unsafe {
            match value.is_pointer() {
                true => (api.LLVMBuildPtrToInt)(builder, value.raw, ty, c"".as_ptr()),
                false => (api.LLVMBuildIntCast2)(builder, value.raw, ty, 0, c"".as_ptr()),
            }
        })
    }
}

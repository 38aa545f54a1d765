//! Copies of functions and blocks, for which the C API has no call of its own.

use std::collections::{HashMap, HashSet};

use super::api::Ref;
use super::opcode::PHI;
use super::value::Global;
use super::{Flow, Function, Instruction, Linkage, Module, c_string};

impl Module {
    /// Of the blocks that begin with a `phi` and end in `unreachable`, replaces each that `is_wanted` by a copy
    /// for each block that leads to it. It is given the instructions between the `phi`s and the end.
    pub fn copy_dead_ends(&mut self, is_wanted: impl Fn(&[Instruction<'_>]) -> bool) {
        let api = self.api();
        for block in Vec::from_iter(self.functions().flat_map(|each| each.raw_blocks())) {
            // SAFETY: it is a block of the module.
            let all = Vec::from_iter(unsafe { self.instructions_of(block) });
            let (phis, rest) = all.split_at(all.partition_point(|each| each.opcode() == PHI));
            let (Some(first), [body @ .., end]) = (phis.first(), rest) else {
                continue;
            };
            if end.flow() != Flow::Unreachable || !is_wanted(body) {
                continue;
            }
            let mut seen = HashSet::new();
            // SAFETY: a `phi` has a block for each operand. Once all of those lead elsewhere, nothing uses the
            // block, nor its values, since no block follows it. The module is borrowed mutably, so no handle is left.
            unsafe {
                for at in 0..first.inputs().len() as u32 {
                    let from = (api.LLVMGetIncomingBlock)(first.raw, at);
                    if seen.insert(from) {
                        self.copy_for(from, block, phis, rest);
                    }
                }
                (api.LLVMDeleteBasicBlock)(block);
            }
        }
    }

    /// Has `from` lead to a copy of `block`.
    ///
    /// # Safety
    ///
    /// `block` must consist of `phis` and `rest`, follow `from`, and lead nowhere.
    unsafe fn copy_for(
        &self,
        from: Ref,
        block: Ref,
        phis: &[Instruction<'_>],
        rest: &[Instruction<'_>],
    ) {
        let api = self.api();
        let mut values = HashMap::new();
        for phi in phis {
            let incoming = phi.incoming_blocks().into_iter().zip(phi.inputs());
            let own = incoming.filter(|&(each, _)| each == from.addr());
            values.extend(own.map(|(_, value)| (phi.raw, value.raw)));
        }
        // SAFETY: as the caller promises, and each new value has the type of the one that it stands for.
        self.build(|builder| unsafe {
            let function = (api.LLVMGetBasicBlockParent)(block);
            let copy =
                (api.LLVMAppendBasicBlockInContext)(self.context.raw, function, c"".as_ptr());
            (api.LLVMPositionBuilderAtEnd)(builder, copy);
            for old in rest {
                let new = (api.LLVMInstructionClone)(old.raw);
                (api.LLVMInsertIntoBuilder)(builder, new);
                for at in 0..(api.LLVMGetNumOperands)(new) {
                    if let Some(&value) = values.get(&(api.LLVMGetOperand)(new, at)) {
                        (api.LLVMSetOperand)(new, at, value);
                    }
                }
                values.insert(old.raw, new);
            }
            let branch = (api.LLVMGetBasicBlockTerminator)(from);
            for at in 0..(api.LLVMGetNumSuccessors)(branch) {
                if (api.LLVMGetSuccessor)(branch, at) == block {
                    (api.LLVMSetSuccessor)(branch, at, copy);
                }
            }
            branch
        });
    }
}

impl<'m> Function<'m> {
    /// Adds an internal function with the same body, of a definition. Its debug locations are still this
    /// one's, so the module's debug information must be dropped before any pass runs.
    pub fn copy(&self, name: &str) -> Self {
        assert!(self.is_defined());
        let (module, api, unnamed) = (self.module, self.module.api(), c"".as_ptr());
        // SAFETY: the module is alive, and the type is a function's.
        let raw = unsafe { (api.LLVMAddFunction)(module.raw, c_string(name).as_ptr(), self.ty()) };
        let copy = Self(Global { module, raw });
        copy.set_linkage(Linkage::Internal);
        copy.take_after(*self);

        let params = self.params().into_iter().zip(copy.params());
        let mut values = HashMap::<_, _>::from_iter(params.map(|(old, new)| (old.raw, new.raw)));
        let mut blocks = HashMap::new();
        // SAFETY: all values are alive, and each new one has the type of the one that it stands for. Only a
        // `phi` is asked for its blocks, which are this function's and so have been copied.
        module.build(|builder| unsafe {
            for old in self.raw_blocks() {
                let new = (api.LLVMAppendBasicBlockInContext)(module.context.raw, raw, unnamed);
                blocks.insert(old, new);
                let as_value = api.LLVMBasicBlockAsValue;
                values.insert(as_value(old), as_value(new));
                (api.LLVMPositionBuilderAtEnd)(builder, new);
                for old in module.instructions_of(old) {
                    // The blocks of a cloned `phi` could not be changed.
                    let new = if old.opcode() == PHI {
                        (api.LLVMBuildPhi)(builder, old.as_operand().raw_type(), unnamed)
                    } else {
                        let new = (api.LLVMInstructionClone)(old.raw);
                        (api.LLVMInsertIntoBuilder)(builder, new);
                        new
                    };
                    values.insert(old.raw, new);
                }
            }
            for old in self.instructions() {
                let new = values[&old.raw];
                for at in 0..(api.LLVMGetNumOperands)(old.raw) {
                    let operand = (api.LLVMGetOperand)(old.raw, at);
                    let mut value = *values.get(&operand).unwrap_or(&operand);
                    if old.opcode() == PHI {
                        let mut block = blocks[&(api.LLVMGetIncomingBlock)(old.raw, at)];
                        (api.LLVMAddIncoming)(new, &mut value, &mut block, 1);
                    } else {
                        (api.LLVMSetOperand)(new, at, value);
                    }
                }
            }
            raw
        });
        copy
    }
}

impl<'m> Instruction<'m> {
    /// Makes a call of a function one of its [copy](Function::copy).
    pub fn redirect(&self, copy: Function<'m>) {
        assert!(self.callee().is_some_and(|old| old.ty() == copy.ty()));
        let api = self.module.api();
        // SAFETY: the value is a live call, whose last operand is the callee, and the types agree.
        unsafe { (api.LLVMSetOperand)(self.raw, (api.LLVMGetNumOperands)(self.raw) - 1, copy.raw) }
    }
}

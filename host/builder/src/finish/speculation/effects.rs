//! Which instructions a quick copy may have.

use std::collections::{BTreeSet, HashMap};

use crate::llvm::opcode::{ALLOCA, BRANCH, FDIV, FENCE, FREM, LOAD, SDIV, SREM, UDIV, UREM};
use crate::llvm::{Flow, Function, Instruction, Operand, Source};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It only tells the optimiser something, and is left out.
    Hint,
    /// It may be done early, or where the original would not do it.
    None,
    /// The same, but it takes too long to be done for nothing.
    Slow,
    /// It reads what no thread writes during the launch.
    Load,
    /// A plain store, or a load of `Shared` or `Global` memory. These keep their order, and may be done late.
    Ordered,
    Other,
}

/// The memory that a kernel only reads.
pub struct Inputs {
    /// By the id of each load from it, whether that is from a buffer. This is settled before any copy is made, since
    /// a pointer that leaves a copy goes through a variable, and no longer shows where it came from.
    loads: HashMap<usize, bool>,
    /// Whether any bits in those buffers are valid, and the kernel is safe for all of them.
    pub are_plain_data: bool,
}

impl Inputs {
    /// The runtime lets no other parameter of a safe kernel write what one of them reads.
    pub fn of(kernel: Function<'_>, is_safe: bool) -> Self {
        let params = kernel.params().into_iter().enumerate();
        let is_read_only = |&(at, _): &(usize, _)| {
            kernel.param_has(at, "readonly") && (is_safe || kernel.param_has(at, "noalias"))
        };
        let buffers = BTreeSet::from_iter(params.filter(is_read_only).map(|(_, param)| param.id()));
        let loads = kernel.instructions().filter(|each| each.opcode() == LOAD);
        Self {
            loads: loads
                .filter_map(|load| Some((load.id(), is_in(&buffers, load.inputs()[0])?)))
                .collect(),
            are_plain_data: is_safe,
        }
    }

    /// Whether a load is from a buffer, or else from a constant. There is no answer for any other.
    pub fn is_of_buffer(&self, load: Instruction<'_>) -> Option<bool> {
        self.loads.get(&load.id()).copied()
    }

    pub fn effect(&self, instruction: Instruction<'_>) -> Effect {
        if instruction.is_call() {
            return of_call(instruction);
        }
        let divisor = || instruction.inputs()[1].signed();
        match (instruction.flow(), instruction.opcode()) {
            (Flow::Load { is_weak: true }, _) if self.is_of_buffer(instruction).is_some() => {
                Effect::Load
            }
            (Flow::Store, _) if instruction.is_weak() => Effect::Ordered,
            (Flow::Load { .. } | Flow::Store | Flow::Update { .. }, _) | (_, ALLOCA | FENCE) => {
                Effect::Other
            }
            (_, UDIV | UREM | SDIV | SREM) if divisor().is_some_and(|divisor| divisor > 0) => {
                Effect::None
            }
            (_, SDIV | SREM) => Effect::Other,
            (_, UDIV | UREM) if instruction.integer_result().is_none() => Effect::Other,
            (_, UDIV | UREM | FDIV | FREM) => Effect::Slow,
            (_, opcode)
                if opcode != BRANCH
                    && instruction.id() == instruction.block().terminator().id() =>
            {
                Effect::Other
            }
            _ => Effect::None,
        }
    }
}

/// Whether an address is in one of these buffers, or else may be in a constant. There is no answer for any other.
fn is_in(buffers: &BTreeSet<usize>, address: Operand<'_>) -> Option<bool> {
    let (mut values, mut roots) = (vec![address], Vec::new());
    let mut seen = BTreeSet::new();
    while let Some(value) = values.pop() {
        match value.source() {
            _ if !seen.insert(value.id()) => {}
            Source::Derived(bases) if value.is_pointer() => values.extend(bases),
            _ => roots.push(value),
        }
    }
    let is_buffer = |root: &Operand<'_>| buffers.contains(&root.id());
    let is_constant = |root: &Operand<'_>| root.variable().is_some_and(|each| each.is_constant());
    (roots
        .iter()
        .all(|root| is_buffer(root) || is_constant(root)))
    .then(|| roots.iter().all(is_buffer))
}

fn of_call(call: Instruction<'_>) -> Effect {
    if let Some(text) = call.assembly() {
        let is_access = ["ld.global.", "ld.shared.", "st.global.", "st.shared."]
            .iter()
            .any(|start| text.starts_with(start));
        let is_one_statement = text.matches(';').count() == 1;
        return match is_access && is_one_statement {
            true => Effect::Ordered,
            false if call.has_no_effects() => Effect::None,
            false => Effect::Other,
        };
    }
    match call.intrinsic().as_deref() {
        Some("assume" | "experimental") => Effect::Hint,
        Some("sqrt") => Effect::Slow,
        Some(_)
            if call
                .callee()
                .is_some_and(|each| each.has_attribute("speculatable")) =>
        {
            Effect::None
        }
        _ => Effect::Other,
    }
}

//! What an instruction does to a number that a loop builds up.

use warpsmith_abi::model::{Marker, Operation};

use super::body::{Action, Node};
use crate::finish::control::Set;
use crate::llvm::{Flow, Instruction, IntegerOp, Operand, Type};

/// A float of 16 bits. LLVM sees only an integer, and the assembly that works on it.
struct Half {
    widening: &'static str,
    narrowing: &'static str,
    multiplication: &'static str,
    one: u64,
}

const HALVES: [Half; 2] = [
    Half {
        widening: "cvt.f32.f16 ",
        narrowing: "cvt.rn.f16.f32 ",
        multiplication: "mul.rn.f16 ",
        one: 0x3c00,
    },
    Half {
        widening: "mov.b32 ",
        narrowing: "cvt.rn.bf16.f32 ",
        multiplication: "{ .reg .b16 %k; mov.b16 %k, 0x8000; fma.rn.bf16 ",
        one: 0x3f80,
    },
];

const NEGATIVE_ZERO_HALF: u64 = 0x8000;

/// The intrinsics that give the least of two numbers, and those that give the greatest.
const LEAST: [&str; 5] = ["umin", "smin", "minnum", "minimum", "minimumnum"];
const GREATEST: [&str; 5] = ["umax", "smax", "maxnum", "maximum", "maximumnum"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Series {
    Sum,
    Product,
}

impl Series {
    /// Whether a constant changes no sum, or no product. `uses` show which type 16 bits stand for.
    pub fn is_identity<'n>(
        self,
        value: &Operand<'_>,
        mut uses: impl Iterator<Item = &'n Node<'n>>,
    ) -> bool {
        let (number, of_half): (f64, fn(&Half) -> u64) = match self {
            Self::Sum => (0.0, |_| NEGATIVE_ZERO_HALF),
            Self::Product => (1.0, |half| half.one),
        };
        let shows_identity = |node: &Node<'_>| {
            HALVES.iter().any(|half| {
                value.constant() == Some(of_half(half))
                    && (node.begins_with(half.widening) || node.begins_with(half.multiplication))
            })
        };
        value.signed().map(|x| x as f64).or(value.number()) == Some(number)
            || (value.ty() == Type::Integer(16) && uses.any(shows_identity))
    }

    /// The positions of the operands that a node adds or subtracts, or that it multiplies or divides.
    pub fn terms(self, node: &Node<'_>) -> &'static [usize] {
        match (self, node.action, node.instruction.intrinsic().as_deref()) {
            _ if node.packs() => &[],
            (Self::Sum, Action::Plain(Flow::Add | Flow::Subtract), _)
            | (Self::Sum, _, Some("uadd" | "sadd" | "usub" | "ssub"))
            | (Self::Product, Action::Plain(Flow::Multiply), _)
            | (Self::Product, _, Some("umul" | "smul" | "fma")) => &[0, 1],
            (Self::Sum, _, Some("fma")) => &[2],
            (Self::Product, Action::Plain(Flow::Divide), _) if node.is_float() => &[0, 1],
            (Self::Product, ..) if node.is_of_halves(|half| half.multiplication) => &[0, 1],
            _ => &[],
        }
    }

    /// How many of a node's terms are among these.
    pub fn count_terms(self, node: &Node<'_>, among: &Set) -> usize {
        let terms = self.terms(node).iter().filter_map(|&at| node.operand(at));
        terms.filter(|term| among.contains(term)).count()
    }

    pub fn has_term(self, node: &Node<'_>, term: usize) -> bool {
        (self.terms(node).iter()).any(|&at| node.operand(at) == Some(term))
    }
}

impl Node<'_> {
    fn begins_with(&self, assembly: &str) -> bool {
        (self.instruction.assembly()).is_some_and(|text| text.starts_with(assembly))
    }

    fn is_of_halves(&self, assembly: fn(&Half) -> &str) -> bool {
        HALVES.iter().any(|half| self.begins_with(assembly(half)))
    }

    /// Whether it is assembly with such a part in its opcode.
    pub fn has_opcode_part(&self, wanted: &[&str]) -> bool {
        let text = self.instruction.assembly().unwrap_or_default();
        text.split(['.', ' ']).any(|part| wanted.contains(&part))
    }

    pub fn is_intrinsic(&self, names: &[&str]) -> bool {
        (self.instruction.intrinsic()).is_some_and(|name| names.contains(&name.as_str()))
    }

    /// Whether it gives its operand's number in another type.
    pub fn converts(&self) -> bool {
        let is_cast = self.action == Action::Plain(Flow::Other)
            && !self.instruction.is_call()
            && self.operands.len() == 1
            && self.instruction.input_type() != self.instruction.result_type();
        is_cast
            || self.action == Action::Plain(Flow::Resize)
            || self.is_of_halves(|half| half.widening)
            || self.narrows()
    }

    /// Whether it rounds an `f32` to 16 bits.
    pub fn narrows(&self) -> bool {
        self.is_of_halves(|half| half.narrowing)
    }

    /// Whether it may give the number of one of its inputs, with nothing done to it.
    pub fn hands_on(&self, input: usize) -> bool {
        match self.action {
            Action::Plain(Flow::Phi | Flow::Move) => true,
            Action::Plain(Flow::Select) => self.operand(0) != Some(input),
            _ => self.converts(),
        }
    }

    /// Whether it takes the remainder of an input, or its low bits, by a constant or a parameter.
    pub fn reduces_modulo(&self, input: usize) -> bool {
        self.action == Action::Plain(Flow::Remainder) && self.operands == [Some(input), None]
    }

    /// Whether it shifts a widened value to its place in an integer that holds a small array.
    pub fn packs(&self) -> bool {
        let is_widened = |value: &Operand<'_>| {
            (value.instruction()).is_some_and(|each| each.flow() == Flow::Resize)
        };
        self.action == Action::Plain(Flow::Multiply)
            && self.operand(1).is_none()
            && is_widened(&self.instruction.inputs()[0])
            && self.instruction.users().all(|user| user.flow() == Flow::Or)
    }

    pub fn is_extreme(&self) -> bool {
        self.is_intrinsic(&LEAST) || self.is_intrinsic(&GREATEST)
    }

    pub fn is_xor(&self) -> bool {
        self.instruction.integer_op() == Some(IntegerOp::Xor)
    }

    /// Whether it only chooses among numbers, or converts one.
    pub fn is_passive(&self) -> bool {
        matches!(
            self.action,
            Action::Plain(Flow::Phi | Flow::Move | Flow::Select)
        ) || self.converts()
    }

    /// Its operation, if it is one to which a repeated operand does not matter.
    pub fn merges_by(&self) -> Option<Operation> {
        match self.instruction.integer_op() {
            _ if self.is_intrinsic(&LEAST) => Some(Operation::Min),
            _ if self.is_intrinsic(&GREATEST) => Some(Operation::Max),
            Some(IntegerOp::And) => Some(Operation::And),
            Some(IntegerOp::Or) => Some(Operation::Or),
            _ => None,
        }
    }

    /// The one operation by which it takes something into these `old` values.
    pub fn operation_on(&self, old: &Set) -> Option<Operation> {
        match self.merges_by() {
            _ if self.is_xor() => Some(Operation::Xor),
            _ if self.saturates() => None,
            None if Series::Sum.count_terms(self, old) > 0 => Some(Operation::Sum),
            None if Series::Product.count_terms(self, old) > 0 => Some(Operation::Product),
            operation => operation,
        }
    }

    /// Whether it puts two of these values side by side in one integer.
    pub fn joins(&self, values: &Set) -> bool {
        self.action == Action::Plain(Flow::Or)
            && self.inputs().filter(|at| values.contains(at)).count() == 2
    }

    /// Whether it only shifts, masks or joins the bits of these values.
    pub fn moves_bits(&self, values: &Set) -> bool {
        use IntegerOp::{And, LogicalShr, Shl};
        let is_by_constant = self.operands.get(1) == Some(&None);
        (is_by_constant && matches!(self.instruction.integer_op(), Some(And | LogicalShr | Shl)))
            || self.joins(values)
    }

    /// The bits of its result, if that is an integer.
    pub fn width(&self) -> Option<u32> {
        Some(self.instruction.integer_result()?.bits())
    }

    pub fn truncates(&self) -> bool {
        self.instruction.integer_op() == Some(IntegerOp::Truncate)
    }

    /// Whether it gives an integer a wider type or makes a float of it, other than to pack it with others.
    pub fn widens(&self) -> bool {
        let is_packed = |user: Instruction<'_>| {
            user.flow() == Flow::Or || user.integer_op() == Some(IntegerOp::Shl)
        };
        self.converts()
            && !self.instruction.is_call()
            && matches!(self.instruction.input_type(), Type::Integer(_))
            && !self.truncates()
            && !self.instruction.users().all(is_packed)
    }

    pub fn saturates(&self) -> bool {
        self.is_intrinsic(&["uadd", "sadd", "usub", "ssub"])
            && (self.instruction.callee_name()).is_some_and(|name| name.contains(".sat."))
    }

    /// Whether it calls a function of floats, other than to convert or to multiply and add.
    pub fn is_float_function(&self) -> bool {
        matches!(self.action, Action::Plain(Flow::Other) | Action::Call)
            && self.instruction.is_call()
            && self.is_float()
            && !self.is_intrinsic(&["fma"])
            && !self.converts()
    }

    /// Whether it reduces by an operation to which a repeated value may matter: any but `Min` and its like.
    pub fn counts_each(&self) -> bool {
        self.is(Marker::Combine) && self.constant(2) != 0
    }

    /// Whether it reduces by `Sum`.
    pub fn is_sum(&self) -> bool {
        self.is(Marker::Combine) && Operation::ALL[self.constant(3)] == Operation::Sum
    }
}

//! Gives up the host's bits where a kernel's attribute or the builder's options ask for that.
//!
//! An option belongs to single instructions, and never to a function, so no inlining can spread it.
//!
//! | When | Step |
//! |---|---|
//! | While places in the source are known | [`mark`] marks the instructions |
//! | Once a module's loops are checked | [`begin`] makes the marked ones flush, and fuses what was written as one expression |
//! | After inlining | [`contract`] fuses across calls |
//! | After the optimiser | [`end`] fuses across unrolled loops, and takes the marks away |

mod contraction;
mod flush;
mod reach;

use std::ops::BitOr;

pub use self::contraction::contract;
pub use self::reach::mark;
use crate::llvm::opcode::FDIV;
use crate::llvm::{FastMath, Instruction, Module, Type};

/// The float optimisations that code allows, each of which may give other bits than the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FastMathOptions {
    pub contraction: bool,
    pub flush_to_zero: bool,
    pub approximate_division: bool,
    pub approximate_sqrt: bool,
}

impl FastMathOptions {
    /// From the names that `#[kernel]` exports, with a space between them.
    pub fn named(names: &str) -> Self {
        let has = |name| (names.split(' ')).any(|each| each == name || each == "fast_math");
        Self {
            contraction: has("fma_contraction"),
            flush_to_zero: has("ftz"),
            approximate_division: has("fast_div"),
            approximate_sqrt: has("fast_sqrt"),
        }
    }
}

impl BitOr for FastMathOptions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            contraction: self.contraction | other.contraction,
            flush_to_zero: self.flush_to_zero | other.flush_to_zero,
            approximate_division: self.approximate_division | other.approximate_division,
            approximate_sqrt: self.approximate_sqrt | other.approximate_sqrt,
        }
    }
}

/// It runs before any pass, which could drop a mark or swap the operands of a sum.
pub fn begin(module: &mut Module) {
    flush::apply(module);
    contract(module);
}

/// Leaves LLVM's back end no choice. It then writes `.rn` on each sum and product, which forbids ptxas to
/// fuse them, so a GPU rounds where the emulator does.
pub fn end(module: &mut Module) {
    contract(module);
    divide(module);
    module.edit(|module| {
        let operators = module.instructions().filter(Instruction::is_float_operator);
        let marked = Vec::from_iter(operators.filter(|each| each.allows(FastMath::Contract)));
        marked.iter().for_each(Instruction::replace_with_exact);
        marked
    });
}

/// Turns the marked divisions that the optimiser has left into `div.full`. LLVM's own choice,
/// `div.approx`, gives zero for a large divisor.
fn divide(module: &mut Module) {
    module.edit(|module| {
        let divisions = Vec::from_iter(module.instructions().filter(|each| {
            each.opcode() == FDIV
                && each.result_type() == Type::F32
                && each.allows(FastMath::Reciprocal)
        }));
        for division in &divisions {
            division.replace_with_call("llvm.nvvm.div.full");
        }
        divisions
    });
}

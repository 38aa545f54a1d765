//! Finds what the addresses of a routine's writes are made from, so that a launch can tell which allocations
//! it will only read.

use std::collections::BTreeSet;

use crate::Space;
use crate::memory::{LIKELY_ADDRESSES, is_same_allocation};
use crate::program::{Address, Op, Program, Register, Root, Routine, Slot, Source, Special};
use crate::unit::Action;

/// How often the code is passed over, at most, for loops to carry their values round.
const PASSES: usize = 16;

/// A set of roots, by their places in a list that starts with these two.
type Roots = u128;
const UNKNOWN: Roots = 1;
const ANY: Roots = 2;

struct Search<'a> {
    program: &'a Program,
    roots: Vec<Root>,
    registers: Vec<Roots>,
}

/// Whether a function is of the module `warpsmith_std::__report`, by its mangled or its exported name.
pub fn is_reporter(name: &str) -> bool {
    name.starts_with("__warpsmith_panic_")
        || (name.split_once("13warpsmith_std8"))
            .is_some_and(|(_, path)| path.starts_with("___report"))
}

/// Fills in the targets of the routine that ends the program's code. Each `scratch` register is read only
/// within the PTX instruction that writes it.
pub fn find(program: &Program, routine: &mut Routine, scratch: &[Register]) {
    let code = &program.code[routine.entry as usize..];
    let mut search = Search {
        program,
        roots: vec![Root::Unknown, Root::Any],
        registers: vec![0; routine.registers],
    };
    let mut is_scratch = vec![false; routine.registers];
    (scratch.iter()).for_each(|&register| is_scratch[register as usize] = true);
    for register in (routine.params.iter()).filter_map(|slot| slot.value()?.register()) {
        search.registers[register as usize] = UNKNOWN;
    }
    let mut targets = BTreeSet::new();
    let is_settled = (0..PASSES).any(|_| {
        let mut is_settled = true;
        for op in code.iter().map(|instruction| &instruction.op) {
            targets.extend(search.target(op));
            let made = search.result(op);
            let mut set = |&to: &Register| {
                let roots = &mut search.registers[to as usize];
                is_settled &= is_scratch[to as usize] || made & !*roots == 0;
                *roots = made | if is_scratch[to as usize] { 0 } else { *roots };
            };
            match op {
                Op::Compute { to, .. } => set(to),
                _ => op.results().iter().for_each(set),
            }
        }
        // An early pass may not yet have seen what an address is made from.
        if !is_settled {
            targets.clear();
        }
        is_settled
    });
    targets.extend((!is_settled).then_some(ANY));
    let list = |set: Roots| {
        let roots = search.roots.iter().enumerate();
        (roots.filter(|(at, _)| set >> at & 1 == 1).map(|it| *it.1)).collect()
    };
    routine.targets = targets.into_iter().map(list).collect();
}

impl Search<'_> {
    fn root(&mut self, root: Root) -> Roots {
        let at = self.roots.iter().position(|&known| known == root);
        if at.is_none() && self.roots.len() == Roots::BITS as usize {
            return ANY;
        }
        self.roots.extend(at.is_none().then_some(root));
        1 << at.unwrap_or(self.roots.len() - 1)
    }

    fn source(&mut self, source: Source) -> Roots {
        match source {
            Source::Register(register) => self.registers[register as usize],
            Source::Constant(_) => self.number(self.program.constant(source).unwrap_or_default()),
        }
    }

    fn number(&mut self, value: u64) -> Roots {
        // Variables lie in the order of their addresses.
        let variables = &self.program.variable_names;
        let after = variables.partition_point(|(_, extent)| extent.address <= value);
        let near = variables[after.saturating_sub(1)..].iter().take(2);
        let mut addresses = near.map(|(_, extent)| extent.address);
        match addresses.find(|&address| is_same_allocation(address, value)) {
            Some(address) => self.root(Root::Variable(address)),
            None if LIKELY_ADDRESSES.contains(&value) => self.root(Root::Literal(value)),
            None => 0,
        }
    }

    fn result(&mut self, op: &Op) -> Roots {
        match op {
            Op::Compute { from, .. } => from.iter().fold(0, |all, &it| all | self.source(it)),
            Op::Collective(it) => it.from.iter().fold(0, |all, &it| all | self.source(it)),
            Op::Special {
                value: Special::Frame(_) | Special::Stack | Special::Shared { .. },
                ..
            }
            | Op::Alloca { .. } => self.root(Root::Private),
            Op::Special { .. } | Op::Barrier(_) => 0,
            Op::Load {
                address, ty, to, ..
            } if address.space == Some(Space::Param)
                && let Some(base) = self.program.constant(address.base) =>
            {
                let (start, is_whole) = (base.wrapping_add(address.offset), ty.bits == 64);
                let words = (0..(ty.bytes() * to.len()) as u64).step_by(8);
                words.fold(0, |all, at| {
                    let offset = (start.wrapping_add(at) / 8 * 8) as usize;
                    all | self.root(Root::Parameter { offset, is_whole })
                })
            }
            _ => UNKNOWN,
        }
    }

    /// Another function may write through the pointers among these values.
    fn handed(&mut self, values: impl Iterator<Item = Source>) -> Option<Roots> {
        let known = values.fold(0, |all, it| all | self.source(it)) & !UNKNOWN;
        (known != 0).then(|| known | self.root(Root::Private))
    }

    /// The roots of the address, if this may write to global memory.
    fn target(&mut self, op: &Op) -> Option<Roots> {
        let at: Address = match op {
            Op::Store { address, from, .. } if address.space == Some(Space::Local) => {
                return self.handed(from.iter().copied());
            }
            Op::Call(call) => return self.handed(call.arguments.iter().filter_map(Slot::value)),
            Op::Store { address, .. } => *address,
            Op::Atomic(atomic) => atomic.address,
            Op::Unit(unit) if matches!(unit.action, Action::Bulk(_) | Action::Free) => {
                return Some(ANY);
            }
            _ => return None,
        };
        matches!(at.space, None | Some(Space::Global))
            .then(|| self.source(at.base) | self.number(at.offset))
    }
}

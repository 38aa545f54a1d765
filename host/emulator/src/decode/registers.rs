//! Lets registers whose values are never needed at the same time share a row.
//!
//! PTX has a register for each value. With a row for each, the warps of one block would not fit the CPU's cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::program::{BarrierAction, Instruction, Op, Program, Register, Routine, Slot, Source};
use crate::unit::Action;

/// How many instructions the search may pass for each one of the routine, before it leaves the routine as it is.
const EFFORT: usize = 512;

/// Renumbers the registers of the routine that ends the program's code.
pub fn share_rows(program: &mut Program, routine: &mut Routine) {
    let code = routine.entry as usize..program.code.len();
    if program.code[code.clone()].iter().any(follows_names) {
        return;
    }
    let Some(lives) = lives(program, routine) else {
        return;
    };
    let mut by_start = Vec::from_iter(0..lives.len());
    by_start.sort_by_key(|&register| lives[register][0]);
    let (mut rows, mut free, mut taken) = (vec![0; lives.len()], Vec::new(), BinaryHeap::new());
    routine.registers = 0;
    for register in by_start {
        let [start, end] = lives[register];
        while let Some(&Reverse((_, row))) = taken.peek().filter(|Reverse((end, _))| *end < start) {
            taken.pop();
            free.push(row);
        }
        rows[register] = free.pop().unwrap_or_else(|| routine.new_register());
        taken.push(Reverse((end, rows[register])));
    }
    let mut rename = |register: &mut Register, _| *register = rows[*register as usize];
    (program.code[code].iter_mut()).for_each(|it| mentions(it, &mut rename));
    passed(routine).for_each(|register| rename(register, false));
}

/// The checks of volatile loads and of `wgmma` tell values apart by their registers.
fn follows_names(instruction: &Instruction) -> bool {
    match &instruction.op {
        Op::Load { ordering, .. } => ordering.is_some_and(|it| it.is_volatile),
        Op::Unit(unit) => matches!(unit.action, Action::StartProduct(..)),
        _ => false,
    }
}

/// For each register, the first and last instruction at which it is named, or holds a value that may yet be read.
fn lives(program: &mut Program, routine: &mut Routine) -> Option<Vec<[usize; 2]>> {
    let (entry, len) = (
        routine.entry as usize,
        program.code.len() - routine.entry as usize,
    );
    let mut predecessors = vec![Vec::new(); len];
    let mut places = vec![Vec::new(); routine.registers];
    for at in 0..len {
        (program.successors((entry + at) as u32))
            .for_each(|next| predecessors[next as usize - entry].push(at));
        let instruction = &mut program.code[entry + at];
        // Under a guard, a write may leave the old value.
        let is_sure = instruction.guard.is_none();
        mentions(instruction, &mut |register, is_written| {
            places[*register as usize].push((at, is_written && is_sure))
        });
    }

    // Each instruction is marked with the latest register that it replaces, and that is needed ahead of it.
    let (mut replaces, mut needs) = (vec![usize::MAX; len], vec![usize::MAX; len]);
    let (mut lives, mut pending, mut effort) = (Vec::new(), Vec::new(), EFFORT * len);
    for (register, places) in places.iter().enumerate() {
        let mut life = [places.first(), places.last()].map(|it| it.map_or(0, |place| place.0));
        for &(at, is_replaced) in places {
            match is_replaced {
                true => replaces[at] = register,
                false => pending.push(at),
            }
        }
        while let Some(at) = pending.pop() {
            effort = effort.checked_sub(1)?;
            if std::mem::replace(&mut needs[at], register) != register {
                life = [life[0].min(at), life[1].max(at)];
                for &before in &predecessors[at] {
                    if replaces[before] != register {
                        pending.push(before);
                    }
                }
            }
        }
        lives.push(life);
    }
    passed(routine).for_each(|register| lives[*register as usize] = [0, len]);
    Some(lives)
}

/// The registers that hold its parameters and results.
fn passed(routine: &mut Routine) -> impl Iterator<Item = &mut Register> {
    in_registers(&mut routine.params).chain(in_registers(&mut routine.returns))
}

fn in_registers(slots: &mut [Slot]) -> impl Iterator<Item = &mut Register> {
    slots.iter_mut().filter_map(|slot| match slot {
        Slot::Value(Source::Register(register)) => Some(register),
        _ => None,
    })
}

/// Gives `each` every register that an instruction names, and whether it writes that.
fn mentions(instruction: &mut Instruction, each: &mut impl FnMut(&mut Register, bool)) {
    let mut both = |from: &mut [Source], to: &mut [Register]| {
        for source in from {
            if let Source::Register(register) = source {
                each(register, false);
            }
        }
        to.iter_mut().for_each(|register| each(register, true));
    };
    use std::slice::from_mut as one;
    if let Some((guard, _)) = &mut instruction.guard {
        both(one(guard), &mut []);
    }
    match &mut instruction.op {
        Op::Compute { from, to, .. } => both(from, one(to)),
        Op::Special { to, .. } => both(&mut [], one(to)),
        Op::Load { address, to, .. } => both(one(&mut address.base), to),
        Op::Store { address, from, .. } => {
            both(one(&mut address.base), &mut []);
            both(from, &mut []);
        }
        Op::Atomic(atomic) => {
            both(one(&mut atomic.address.base), &mut []);
            both(&mut atomic.operands, atomic.to.as_mut_slice());
        }
        Op::Alloca { bytes, to, .. } => both(one(bytes), one(to)),
        Op::StackRestore(from) | Op::BranchTable { index: from, .. } => both(one(from), &mut []),
        Op::Call(call) => {
            both(one(&mut call.address), &mut []);
            in_registers(&mut call.arguments).for_each(|register| each(register, false));
            in_registers(&mut call.results).for_each(|register| each(register, true));
        }
        Op::Barrier(barrier) => {
            both(one(&mut barrier.id), &mut []);
            both(barrier.threads.as_mut_slice(), &mut []);
            if let BarrierAction::Reduce { predicate, to, .. } = &mut barrier.action {
                both(one(predicate), one(to));
            }
        }
        Op::Collective(collective) => {
            both(one(&mut collective.members), collective.flag.as_mut_slice());
            both(&mut collective.from, collective.to.as_mut_slice());
        }
        Op::Unit(unit) => {
            (unit.addresses.iter_mut()).for_each(|at| both(one(&mut at.base), &mut []));
            both(&mut unit.from, &mut unit.to);
        }
        Op::Fence(_)
        | Op::Sleep
        | Op::AwaitPrerequisites
        | Op::AllowDependents
        | Op::Branch { .. }
        | Op::Return
        | Op::Exit
        | Op::Trap
        | Op::Converge(_) => {}
    }
}

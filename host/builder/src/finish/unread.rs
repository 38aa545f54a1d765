//! Drops volatile loads of a local variable that nothing uses. `libm` makes them to raise a CPU's
//! floating-point flags. A GPU has no such flags, and they would keep the variable in local memory.

use crate::llvm::{Instruction, Module};

pub fn drop_loads(module: &mut Module) {
    module.edit(|module| {
        let loads = module.instructions().filter(Instruction::is_load_of_local);
        loads.filter(|load| load.users().next().is_none()).collect()
    });
}

//! Pads small statics. PTX has no atomic narrower than 32 bits, so LLVM uses the whole word around one.

use crate::llvm::Module;

const WORD: u32 = 4;

pub fn pad(module: &Module) {
    let mutable = module.variables().filter(|variable| {
        variable.is_defined() && !variable.is_constant() && !variable.is_shared()
    });
    let small = mutable.filter(|variable| (1..WORD).contains(&variable.alignment()));
    for variable in Vec::from_iter(small) {
        variable.move_to(&variable.padded_copy(WORD));
    }
}

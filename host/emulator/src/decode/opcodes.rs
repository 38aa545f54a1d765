//! Which decoder each opcode goes to.

use warpsmith_ptx::Operand;

use super::Decoded;
use super::function::Decoder;
use super::modifiers::{Modifiers, UNKNOWN};

type Decode = for<'a> fn(&mut Decoder<'_, 'a>, &str, &mut Modifiers, &[Operand<'a>]) -> Decoded<()>;

#[rustfmt::skip]
const FAMILIES: &[(&[&str], Decode)] = &[
    (&["mov"], |d, _, m, x| d.mov(m, x)),
    (&["ld", "ldu"], |d, _, m, x| d.without_policy(m, x).and_then(|x| d.load(m, x))),
    (&["st"], |d, _, m, x| d.without_policy(m, x).and_then(|x| d.store(m, x))),
    (&["add", "sub", "mul", "mad", "div", "abs", "neg", "min", "max"], arithmetic),
    (&["addc", "subc", "madc", "mul24", "mad24", "rem", "sad", "dp4a", "dp2a"], |d, op, m, x| d.integer(op, m, x)),
    (&["and", "or", "xor", "not", "cnot", "lop3", "shl", "shr", "shf", "popc", "clz", "brev", "bfind",
       "fns", "bfe", "bfi", "bmsk", "szext", "prmt"], |d, op, m, x| d.bits(op, m, x)),
    (&["fma", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh", "copysign", "testp"],
        |d, op, m, x| d.float(op, m, x)),
    (&["setp", "set"], |d, op, m, x| d.compare(op, m, x)),
    (&["selp", "slct"], |d, op, m, x| d.select(op, m, x)),
    (&["cvt"], |d, _, m, x| d.convert(m, x)),
    (&["bra", "brx"], |d, op, m, x| d.branch(op, m, x)),
    (&["call"], |d, _, m, x| d.call(m, x)),
    (&["alloca", "stacksave", "stackrestore"], |d, op, m, x| d.stack(op, m, x)),
    (&["ret", "exit", "trap", "brkpt", "nanosleep"], |d, op, m, x| d.stop(op, m, x)),
    (&["cvta", "isspacep"], |d, op, m, x| d.generic_address(op, m, x)),
    (&["atom", "red"], |d, op, m, x| d.without_policy(m, x).and_then(|x| d.atomics(op, m, x))),
    (&["membar", "fence"], |d, op, m, x| d.any_fence(op, m, x)),
    (&["mbarrier"], |d, _, m, x| d.mbarrier(m, x)),
    (&["mapa", "getctarank"], |d, op, m, x| d.cluster_address(op, m, x)),
    (&["tensormap"], |d, _, m, x| d.tensor_map(m, x)),
    (&["mma"], |d, _, m, x| d.mma(m, x)),
    (&["wgmma"], |d, _, m, x| d.wgmma(m, x)),
    (&["ldmatrix", "stmatrix", "movmatrix"], |d, op, m, x| d.matrices(op, m, x)),
    (&["setmaxnreg"], |d, _, m, x| d.set_registers(m, x)),
    (&["cp"], |d, _, m, x| d.without_policy(m, x).and_then(|x| d.copy(m, x))),
    (&["prefetch", "prefetchu"], |d, _, m, x| d.prefetch(m, x)),
    (&["createpolicy"], |d, _, m, x| d.create_policy(m, x)),
    (&["applypriority"], |d, _, m, x| d.apply_priority(m, x)),
    (&["griddepcontrol"], |d, _, m, x| d.dependency(m, x)),
    (&["bar", "barrier"], |d, op, m, x| d.barrier(op, m, x)),
    (&["shfl", "vote", "match", "redux", "activemask"], |d, op, m, x| d.collective(op, m, x)),
    (&["elect"], |d, _, m, x| d.elect(m, x)),
    (&["vadd2", "vsub2", "vavrg2", "vabsdiff2", "vmin2", "vmax2", "vset2",
       "vadd4", "vsub4", "vavrg4", "vabsdiff4", "vmin4", "vmax4", "vset4"], |d, op, m, x| d.video(op, m, x)),
];

/// The opcodes that are emulated, such as `ld`. Not all of them are with every modifier and type.
pub fn opcodes() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().flat_map(|(opcodes, _)| *opcodes).copied()
}

pub fn decoder(opcode: &str) -> Decoded<Decode> {
    let family = FAMILIES
        .iter()
        .find(|(opcodes, _)| opcodes.contains(&opcode));
    family.map(|family| family.1).ok_or_else(|| UNKNOWN.into())
}

fn arithmetic<'a>(
    decoder: &mut Decoder<'_, 'a>,
    opcode: &str,
    m: &mut Modifiers,
    operands: &[Operand<'a>],
) -> Decoded<()> {
    if m.has_float_type() {
        decoder.float(opcode, m, operands)
    } else if let Some(element) = m.any_of(&["u16x2", "s16x2"]) {
        decoder.pairs(opcode, element, m, operands)
    } else {
        decoder.integer(opcode, m, operands)
    }
}

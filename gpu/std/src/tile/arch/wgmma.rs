//! A warpgroup's product of 64 rows, on Hopper. All its threads must run each instruction together.

use crate::tile::element::Kind;

/// The upper word of every matrix descriptor: rows of 128 swizzled bytes, in groups of eight.
#[cfg(target_os = "cuda")]
const SWIZZLED: u32 = (1 << 30) | (1024 >> 4);

/// The left side of a product.
#[derive(Clone, Copy)]
pub enum Left {
    /// The lower word of its descriptor.
    Shared(u32),
    Registers([u32; 4]),
}

macro_rules! instruction {
    ($sums:expr, $cols:literal, [$($index:literal)*], $form:literal, $a:literal, $tail:literal, $($operands:tt)*) => {
        ptx!(
            concat!(
                "{{ .reg .b64 left, right; mov.b64 right, {{{right}, {swizzled}}}; mov.b64 left, {{{left}, {swizzled}}};",
                " wgmma.mma_async.sync.aligned.m64n", $cols, $form, " {{{0}", $(", {", $index, "}",)* "}}, ", $a, ", right, {adds}", $tail, "; }}"
            ),
            inout(reg32) *$sums, $(inout(reg32) *$sums.add($index),)*
            swizzled = const SWIZZLED, $($operands)*
        )
    };
}

macro_rules! shape {
    ($name:ident, $cols:literal, $indices:tt) => {
        #[inline(always)]
        unsafe fn $name<const ADDS: bool, const A_ACROSS: bool, const B_ACROSS: bool>(kind: Kind, sums: *mut u32, a: Left, b: u32) {
            macro_rules! shared {
                ($left:expr, $form:literal, $tail:literal) => {
                    instruction!(sums, $cols, $indices, $form, "left", $tail, left = in(reg32) $left, right = in(reg32) b, adds = const ADDS as u32)
                };
                ($left:expr, $form:literal) => {
                    instruction!(
                        sums, $cols, $indices, $form, "left", ", 1, 1, {a_across}, {b_across}",
                        left = in(reg32) $left, right = in(reg32) b, adds = const ADDS as u32,
                        a_across = const A_ACROSS as u32, b_across = const B_ACROSS as u32
                    )
                };
            }
            macro_rules! registers {
                ($left:expr, $form:literal) => {
                    instruction!(
                        sums, $cols, $indices, $form, "{{{left}, {a1}, {a2}, {a3}}}", ", 1, 1, {b_across}",
                        left = in(reg32) $left[0], a1 = in(reg32) $left[1], a2 = in(reg32) $left[2], a3 = in(reg32) $left[3],
                        right = in(reg32) b, adds = const ADDS as u32, b_across = const B_ACROSS as u32
                    )
                };
            }
            // SAFETY: passed on from the caller.
            unsafe {
                match (a, kind) {
                    (Left::Shared(a), Kind::Bf16) => shared!(a, "k16.f32.bf16.bf16"),
                    (Left::Shared(a), Kind::F16) => shared!(a, "k16.f32.f16.f16"),
                    (Left::Shared(a), Kind::Tf32) => shared!(a, "k8.f32.tf32.tf32", ", 1, 1"),
                    (Left::Shared(a), Kind::E4m3) => shared!(a, "k32.f32.e4m3.e4m3", ", 1, 1"),
                    (Left::Shared(a), Kind::E5m2) => shared!(a, "k32.f32.e5m2.e5m2", ", 1, 1"),
                    (Left::Shared(a), Kind::I8) => shared!(a, "k32.s32.s8.s8", ""),
                    (Left::Registers(a), Kind::Bf16) => registers!(a, "k16.f32.bf16.bf16"),
                    (Left::Registers(a), _) => registers!(a, "k16.f32.f16.f16"),
                }
            }
        }
    };
}

shape!(narrow, 64, [
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
]);
shape!(middle, 128, [
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40
    41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
]);
shape!(three_quarters, 192, [
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40
    41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77
    78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95
]);
shape!(wide, 256, [
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40
    41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77
    78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110
    111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127
]);

/// Starts the product of 32 bytes of each row and of `COLS` columns, which `ADDS` to the sums or replaces them.
///
/// A side is `ACROSS` if its adjacent elements belong to different sums, which only those of 16 bits may. No one may
/// touch the sums, `a`'s registers or the tiles until a [`wait`] has covered it.
#[inline(always)]
pub unsafe fn multiply<
    const COLS: usize,
    const ADDS: bool,
    const A_ACROSS: bool,
    const B_ACROSS: bool,
>(
    kind: Kind,
    sums: *mut u32,
    a: Left,
    b: u32,
) {
    // SAFETY: passed on from the caller.
    unsafe {
        if const { COLS == 64 } {
            narrow::<ADDS, A_ACROSS, B_ACROSS>(kind, sums, a, b);
        } else if const { COLS == 128 } {
            middle::<ADDS, A_ACROSS, B_ACROSS>(kind, sums, a, b);
        } else if const { COLS == 192 } {
            three_quarters::<ADDS, A_ACROSS, B_ACROSS>(kind, sums, a, b);
        } else {
            wide::<ADDS, A_ACROSS, B_ACROSS>(kind, sums, a, b);
        }
    }
}

/// Comes between other uses of registers and a product's.
#[inline(always)]
pub unsafe fn fence() {
    // SAFETY: as the module says.
    unsafe { ptx!("wgmma.fence.sync.aligned;") }
}

/// Makes a group of the products since the last.
#[inline(always)]
pub unsafe fn commit() {
    // SAFETY: as the module says.
    unsafe { ptx!("wgmma.commit_group.sync.aligned;") }
}

/// Waits for all but the last `PENDING` groups.
#[inline(always)]
pub unsafe fn wait<const PENDING: u32>() {
    // SAFETY: as the module says.
    unsafe { ptx!("wgmma.wait_group.sync.aligned {};", const PENDING) }
}

/// Keeps LLVM from moving any use of these registers past a fence or a wait. It has no instruction.
#[inline(always)]
pub unsafe fn pin(registers: *mut u32, count: usize) {
    // SAFETY: the caller has so many there.
    crate::unroll(count, |index| unsafe {
        ptx!("// {}", inout(reg32) * registers.add(index))
    });
}

/// Gives up registers, for a warpgroup that only copies.
#[inline(always)]
pub unsafe fn give_registers() {
    // SAFETY: as the module says.
    unsafe { ptx!("setmaxnreg.dec.sync.aligned.u32 40;") }
}

/// Takes half of those.
#[inline(always)]
pub unsafe fn take_registers() {
    // SAFETY: as the module says.
    unsafe { ptx!("setmaxnreg.inc.sync.aligned.u32 232;") }
}

/// A loop that never turns. `ptxas` schedules within a basic block, and would hoist a wait above the arithmetic that is meant
/// to overlap the product.
#[inline(always)]
#[allow(named_asm_labels, reason = "braces make them local in PTX")]
pub fn end_block() {
    // SAFETY: no grid is so deep, so it does nothing.
    unsafe {
        ptx!(
            "{{ .reg .pred never; .reg .u32 depth; AGAIN: mov.u32 depth, %nctaid.z; setp.eq.u32 never, depth, 0x10000000; @never nanosleep.u32 1; @never bra.uni AGAIN; }}"
        )
    }
}

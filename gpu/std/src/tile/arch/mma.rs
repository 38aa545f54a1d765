//! A warp's product of 16 rows by 8 columns, from `sm_80` on. All its lanes must run each instruction together.

use crate::tile::element::Kind;

/// Four blocks of 8 rows of 16 bytes. Each lane names a row, and gets a word of each block, or of its transpose.
#[inline(always)]
pub unsafe fn load_matrices(row: u32, is_transposed: bool) -> [u32; 4] {
    let [mut a, mut b, mut c, mut d] = [0; 4];
    macro_rules! load {
        ($modifier:literal) => {
            ptx!(
                concat!("ldmatrix.sync.aligned.m8n8.x4", $modifier, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) row
            )
        };
    }
    // SAFETY: the caller's rows are aligned, and have landed.
    unsafe {
        if is_transposed {
            load!(".trans")
        } else {
            load!("")
        }
    }
    [a, b, c, d]
}

/// Adds the product of 32 bytes of each row and column to four sums.
#[inline(always)]
pub unsafe fn multiply(kind: Kind, sums: *mut u32, a: [u32; 4], b: [u32; 2]) {
    macro_rules! mma {
        ($form:literal, $a:expr, $b:expr) => {{
            let ([a0, a1, a2, a3], [b0, b1]): ([u32; 4], [u32; 2]) = ($a, $b);
            ptx!(
                concat!("mma.sync.aligned.", $form, " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"),
                inout(reg32) *sums, inout(reg32) *sums.add(1), inout(reg32) *sums.add(2), inout(reg32) *sums.add(3),
                in(reg32) a0, in(reg32) a1, in(reg32) a2, in(reg32) a3, in(reg32) b0, in(reg32) b1
            )
        }};
    }
    // SAFETY: the caller has four sums there.
    unsafe {
        match kind {
            Kind::Bf16 => mma!("m16n8k16.row.col.f32.bf16.bf16.f32", a, b),
            Kind::F16 => mma!("m16n8k16.row.col.f32.f16.f16.f32", a, b),
            Kind::Tf32 => mma!(
                "m16n8k8.row.col.f32.tf32.tf32.f32",
                a.map(to_tf32),
                b.map(to_tf32)
            ),
            Kind::I8 => mma!("m16n8k32.row.col.s32.s8.s8.s32", a, b),
            // A sum may take its terms in any order, so the even bytes make one product and the odd ones another.
            Kind::E4m3 | Kind::E5m2 => crate::unroll(2, |odd| {
                let widen = |word: u32| to_f16(kind, (word << (8 - 8 * odd)) & 0xff00_ff00);
                mma!(
                    "m16n8k16.row.col.f32.f16.f16.f32",
                    a.map(widen),
                    b.map(widen)
                );
            }),
        }
    }
}

#[inline(always)]
fn to_tf32(bits: u32) -> u32 {
    // SAFETY: the instruction only converts a register, and is reached only from `sm_80` on.
    unsafe {
        asm_or!(bits, "cvt.rna.tf32.f32 {}, {};", out(reg32), in(reg32) bits, options(pure, nomem, nostack))
    }
}

/// Two `f16`, exactly, from the 8-bit floats in the upper byte of each half.
#[inline(always)]
fn to_f16(kind: Kind, pair: u32) -> u32 {
    if matches!(kind, Kind::E5m2) {
        return pair;
    }
    let magnitudes = (pair & 0x7f00_7f00) >> 1;
    // Only a NaN's bits are all set, and carry into the place that fills the wider exponent.
    let nans = (magnitudes + 0x0080_0080) & 0x4000_4000;
    let scaled = (pair & 0x8000_8000) | magnitudes | nans;
    // SAFETY: the instruction only computes. The factor, 256, is the difference between the exponents' biases.
    unsafe {
        asm_or!(scaled, "mul.rn.f16x2 {}, {}, {};", out(reg32), in(reg32) scaled, in(reg32) 0x5c00_5c00_u32, options(pure, nomem, nostack))
    }
}

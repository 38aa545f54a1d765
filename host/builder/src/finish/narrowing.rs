//! Spells out two narrowings that the driver's compiler gets wrong, as does `ptxas` 13.0.
//!
//! - A store that is narrower than its register should drop the upper bits. If a float instruction
//!   wrote the register, it converts the value to an integer instead.
//! - A 16-bit `neg` or `abs` of the least value is left as 32,768 in a 32-bit register, and then
//!   compares as positive. So is a difference, if the driver finds its first operand to be 0.
//!
//! The longer forms compile to the same machine code, or to one more instruction.

use super::text::{self, Line};

pub fn mend(ptx: &str) -> String {
    text::replace(ptx, replacement)
}

fn replacement(line: &Line<'_>) -> Option<String> {
    match (line.opcode, &line.operands[..]) {
        (opcode @ ("neg.s16" | "abs.s16"), [result, value]) => Some(format!(
            ".reg .b32 $wide; cvt.s32.s16 $wide, {value}; {} $wide, $wide; cvt.u16.u32 {result}, $wide;",
            opcode.replace("16", "32")
        )),
        ("sub.s16", [result, from, taken]) => Some(format!(
            ".reg .b32 $wide, $taken; cvt.s32.s16 $wide, {from}; cvt.s32.s16 $taken, {taken}; \
             sub.s32 $wide, $wide, $taken; cvt.u16.u32 {result}, $wide;"
        )),
        (opcode, [address, value]) => narrow_store(opcode, address, value),
        _ => None,
    }
}

fn narrow_store(opcode: &str, address: &str, value: &str) -> Option<String> {
    let ty = opcode.strip_prefix("st.")?.rsplit('.').next()?;
    let bits: u32 = ty.strip_prefix(['b', 'u', 's'])?.parse().ok()?;
    let register_bits = match value.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "%rs" => 16,
        "%r" => 32,
        "%rd" => 64,
        _ => return None,
    };
    // There are no 8-bit registers, but a conversion can read the low byte of any.
    let (to, from) = if bits == 8 {
        (16, 8)
    } else {
        (bits, register_bits)
    };
    (bits < register_bits).then(|| {
        format!(
            ".reg .b{to} $narrow; cvt.u{to}.u{from} $narrow, {value}; {opcode} {address}, $narrow;"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::mend;

    #[test]
    fn a_narrow_store_gets_a_register_of_its_own_width() {
        assert_eq!(
            mend("\tst.b8 \t[%rd14+31], %rd146;\n\tst.local.b32 \t[%rd1], %rd2;\n"),
            "\t{ .reg .b16 $narrow; cvt.u16.u8 $narrow, %rd146; st.b8 [%rd14+31], $narrow; }\n\
             \t{ .reg .b32 $narrow; cvt.u32.u64 $narrow, %rd2; st.local.b32 [%rd1], $narrow; }\n"
        );
    }

    #[test]
    fn a_16_bit_negation_goes_through_32() {
        assert_eq!(
            mend("\tneg.s16 \t%rs7, %rs19;\n"),
            "\t{ .reg .b32 $wide; cvt.s32.s16 $wide, %rs19; neg.s32 $wide, $wide; cvt.u16.u32 %rs7, $wide; }\n"
        );
    }

    #[test]
    fn all_else_stays() {
        let ptx = "\tst.global.b32 \t[%rd1], %r2;\n\tst.b8 \t[%rd1], 7;\n\tneg.s32 \t%r1, %r2;\n\
                   \tst.global.v2.b32 \t[%rd1], {%r1, %r2};\n\tld.b8 \t%rd2, [%rd1];\n";
        assert_eq!(mend(ptx), ptx);
    }
}

//! Keeps `ptxas` 13.0 and the driver from losing terms in a sum of the upper halves of products.
//!
//! They merge `mul.hi` with the sum that takes it. If they unroll a loop that adds one such value
//! again and again, as a quotient by a constant may be, half of the terms go missing. `mul.wide` is
//! one instruction too, and is not merged in this way.

use crate::finish::text;

pub fn mend(ptx: &str) -> String {
    text::replace(ptx, |line| {
        let (ty @ ("s32" | "u32"), &[result, a, b]) =
            (line.opcode.strip_prefix("mul.hi.")?, &line.operands[..])
        else {
            return None;
        };
        Some(format!(
            ".reg .b64 $wide; .reg .b32 $low; mul.wide.{ty} $wide, {a}, {b}; \
             mov.b64 {{$low, {result}}}, $wide;"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::mend;

    #[test]
    fn only_an_upper_half_of_32_bits_is_taken_from_the_whole_product() {
        assert_eq!(
            mend("\tmul.hi.s32 \t%r2, %r1, -7;\n\tmul.hi.u64 \t%rd2, %rd1, 7;\n"),
            "\t{ .reg .b64 $wide; .reg .b32 $low; mul.wide.s32 $wide, %r1, -7; \
             mov.b64 {$low, %r2}, $wide; }\n\tmul.hi.u64 \t%rd2, %rd1, 7;\n"
        );
    }
}

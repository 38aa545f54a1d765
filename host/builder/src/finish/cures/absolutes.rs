//! Keeps `ptxas` 13.0 and the driver from taking an absolute value to be non-negative.
//!
//! That of the least integer is itself. They fold its comparison with 0 all the same, and so break the
//! test for overflow in whatever saturating or checked arithmetic follows. The half with the sign
//! therefore goes through a `prmt` that moves no byte, which they keep and do not see through.

use crate::finish::text;

pub fn mend(function: &str) -> String {
    text::replace(function, |line| match (line.opcode, &line.operands[..]) {
        ("abs.s32", [result, value]) => Some(format!(
            ".reg .b32 $whole; abs.s32 $whole, {value}; prmt.b32 {result}, $whole, 0, 0x3210;"
        )),
        ("abs.s64", [result, value]) => Some(format!(
            ".reg .b64 $whole; .reg .b32 $low, $high; abs.s64 $whole, {value}; mov.b64 {{$low, $high}}, $whole; \
             prmt.b32 $high, $high, 0, 0x3210; mov.b64 {result}, {{$low, $high}};"
        )),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::mend;

    #[test]
    fn the_sign_of_an_integers_absolute_value_is_hidden() {
        assert!(
            mend("\tabs.s32 \t%r2, %r1;\n").contains("abs.s32 $whole, %r1; prmt.b32 %r2, $whole,")
        );
        assert!(
            mend("\tabs.s64 \t%rd2, %rd1;\n")
                .contains("prmt.b32 $high, $high, 0, 0x3210; mov.b64 %rd2,")
        );
    }

    #[test]
    fn a_floats_stays() {
        let ptx = "\tabs.f32 \t%r2, %r1;\n\tabs.f64 \t%rd2, %rd1;\n";
        assert_eq!(mend(ptx), ptx);
    }
}

//! Keeps `ptxas` 13.0 and the driver from dropping a bitwise complement.
//!
//! They fold `not` into its users. In a branch under `x == 4`, they then put 4 in the place of `!x`.
//! They leave `-1 - x` alone, at the price of an instruction, so it replaces each `not` of a value
//! that may be compared.

use std::collections::HashSet;

use crate::finish::text;

/// Comparisons, and the instructions through which `ptxas` follows a value under another name.
const REVEALING: [&str; 6] = ["setp.", "mov.", "cvt.", "selp.", "ld.", "st."];

pub fn mend(function: &str) -> String {
    let revealed: HashSet<_> = (function.lines().filter_map(text::parse))
        .filter(|line| REVEALING.iter().any(|name| line.opcode.starts_with(name)))
        .flat_map(|line| line.operands)
        .map(|operand| operand.trim_matches(['{', '}']))
        .collect();
    text::replace(function, |line| {
        let (bits, &[result, value]) = (line.opcode.strip_prefix("not.b")?, &line.operands[..])
        else {
            return None;
        };
        (revealed.contains(value)).then(|| format!("sub.s{bits} {result}, -1, {value};"))
    })
}

#[cfg(test)]
mod tests {
    use super::mend;

    #[test]
    fn the_complement_of_a_compared_or_loaded_value_becomes_a_difference() {
        for source in [
            "setp.ne.b64 \t%p1, %rd1, 4;",
            "ld.v2.b64 \t{%rd1, %rd3}, [%rd4];",
        ] {
            assert_eq!(
                mend(&format!("\t{source}\n\tnot.b64 \t%rd2, %rd1;\n")),
                format!("\t{source}\n\tsub.s64 %rd2, -1, %rd1;\n")
            );
        }
    }

    #[test]
    fn one_in_the_middle_of_a_hash_stays() {
        let ptx = "\txor.b32 \t%r3, %r1, %r2;\n\tnot.b32 \t%r4, %r3;\n\tnot.pred \t%p2, %p1;\n";
        assert_eq!(mend(ptx), ptx);
    }
}

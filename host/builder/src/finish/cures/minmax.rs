//! Steers `ptxas` 13.0 and the driver around two faults in minima and maxima, on Hopper and later.
//!
//! They fold `-x` into `max(-x, y)`, merge that with a second `max` into one
//! instruction of three operands, and lose the sign. They find a negation through algebra, through
//! memory and across the iterations of a loop. So an operand is trusted only if its instruction
//! cannot be one, and any other goes through a `prmt` that moves no byte, which they keep.
//!
//! They also merge a 16-bit minimum with a comparison, and then read the wrong half's result. So
//! 16-bit operands are widened, as they are for older GPUs anyway.

use std::collections::HashSet;

use crate::finish::text::{self, Line};

pub fn mend(function: &str) -> String {
    // Only a `mov` writes a register that has another definition.
    let trusted: HashSet<_> = (function.lines().filter_map(text::parse))
        .filter(is_never_a_negation)
        .map(|line| line.operands[0])
        .collect();
    text::replace(function, |line| replacement(line, &trusted))
}

/// The operation and type of a minimum or maximum that has one of the faults.
fn minmax(opcode: &str) -> Option<(&str, &str)> {
    let (operation, ty) = opcode.rsplit_once('.')?;
    let is_minmax = ["min", "max", "min.relu", "max.relu"].contains(&operation);
    (is_minmax && ["s32", "s16", "u16"].contains(&ty)).then_some((operation, ty))
}

fn is_never_a_negation(line: &Line<'_>) -> bool {
    let opcode = line.opcode;
    match (opcode, &line.operands[..]) {
        ("shr.s32" | "shr.u32", [_, _, amount]) => amount.parse().is_ok_and(|by: u32| by > 0),
        // Memory that no thread writes, or a float.
        _ if opcode.starts_with("ld.global.nc.") || opcode == "cvt.rzi.s32.f32" => true,
        _ => minmax(opcode).is_some_and(|(_, ty)| ty != "u16"),
    }
}

fn replacement(line: &Line<'_>, trusted: &HashSet<&str>) -> Option<String> {
    let ((operation, ty), &[result, a, b]) = (minmax(line.opcode)?, &line.operands[..]) else {
        return None;
    };
    let (is_narrow, wide) = (ty != "s32", ty.replace("16", "32"));
    let mut text = String::new();
    let [a, b] = [(a, "$left"), (b, "$right")].map(|(operand, copy)| {
        let is_hidden = wide == "s32" && operand.starts_with('%') && !trusted.contains(operand);
        if !is_narrow && !is_hidden {
            return operand;
        }
        text += &format!(".reg .b32 {copy}; ");
        if is_narrow {
            text += &format!("cvt.{wide}.{ty} {copy}, {operand}; ");
        }
        if is_hidden {
            let source = if is_narrow { copy } else { operand };
            text += &format!("prmt.b32 {copy}, {source}, 0, 0x3210; ");
        }
        copy
    });
    (!text.is_empty()).then(|| match is_narrow {
        true => {
            format!("{text}{operation}.{wide} $left, $left, $right; cvt.u16.u32 {result}, $left;")
        }
        false => format!("{text}{operation}.{ty} {result}, {a}, {b};"),
    })
}

#[cfg(test)]
mod tests {
    use super::mend;

    #[test]
    fn an_operand_that_may_be_a_negation_is_copied() {
        assert_eq!(
            mend("\tmax.s32 \t%r3, %r2, 0;\n"),
            "\t{ .reg .b32 $left; prmt.b32 $left, %r2, 0, 0x3210; max.s32 %r3, $left, 0; }\n"
        );
    }

    #[test]
    fn a_clamp_of_a_shifted_value_and_unsigned_forms_stay() {
        let ptx = "\tshr.s32 \t%r2, %r1, 12;\n\tmax.s32 \t%r3, %r2, 0;\n\tmin.s32 \t%r4, %r3, 4095;\n\
                   \tmax.u32 \t%r5, %r1, %r6;\n\tmin.s64 \t%rd3, %rd1, %rd2;\n";
        assert_eq!(mend(ptx), ptx);
    }

    #[test]
    fn a_16_bit_operation_goes_through_32() {
        assert_eq!(
            mend("\tmin.u16 \t%rs2, %rs1, -4;\n"),
            "\t{ .reg .b32 $left; cvt.u32.u16 $left, %rs1; .reg .b32 $right; cvt.u32.u16 $right, -4; \
             min.u32 $left, $left, $right; cvt.u16.u32 %rs2, $left; }\n"
        );
    }
}

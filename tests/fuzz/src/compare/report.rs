//! What is printed of a function that differs.

use warpsmith_fuzz_generator::Function;

use crate::trial::Finding;

pub fn describe(function: &Function, findings: &[Finding]) -> String {
    let Function { seed, source, .. } = function;
    let mut text = format!("The function of seed {seed} differs from the host's:\n\n{source}");
    for finding in findings {
        text += "\nWith\n";
        for (parameter, bits) in function.parameters.iter().zip(finding.arguments) {
            let origin = parameter.scalar.map_or("", |_| ", a scalar of the kernel");
            let value = parameter.ty.literal(bits.into());
            text += &format!("    {} = {value}{origin}\n", parameter.name);
        }
        let found = match &finding.found {
            Ok(results) => hexadecimal(results),
            Err(error) => format!("an error: {error}"),
        };
        text += &format!(
            "the host gives {}\nand {} gives {found}\n",
            hexadecimal(&finding.expected),
            finding.device
        );
    }
    text + &format!("\nTo build it alone: cargo xtask fuzz --seed {seed} --count 1\n")
}

fn hexadecimal(results: &[u64]) -> String {
    Vec::from_iter(results.iter().map(|bits| format!("{bits:#x}"))).join(", ")
}

#[test]
fn a_report_has_the_seed_the_source_the_inputs_and_both_values() {
    let function = Function::new(41);
    let finding = Finding {
        device: "a device".into(),
        arguments: [1; _],
        expected: [0xabc; _],
        found: Ok([0xdef; _]),
    };
    let text = describe(&function, &[finding]);
    let input = format!("v2 = {}", function.parameters[1].ty.literal(1));
    for part in [
        "--seed 41 ",
        &function.source,
        &input,
        "0xabc",
        "0xdef",
        "a device",
    ] {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

//! Begins each entry point with its part in programmatic dependent launch.
//!
//! It is done in the text, where nothing can move ahead of the wait or copy it into a branch.

use std::collections::BTreeSet;

use warpsmith_abi::DEPENDENT_PROLOGUE as PROLOGUE;

pub fn begin(ptx: &str, entries: &BTreeSet<String>) -> String {
    let mut begun = String::with_capacity(ptx.len() + entries.len() * PROLOGUE.len());
    let (mut is_due, mut is_in_body) = (false, false);
    for line in ptx.split_inclusive('\n') {
        let text = line.trim();
        if let Some(header) = line.strip_prefix(".visible .entry ") {
            let name = header.split('(').next().unwrap_or_default();
            (is_due, is_in_body) = (entries.contains(name), false);
        } else if !is_in_body {
            is_in_body = text == "{";
        } else if is_due && !is_declaration(text) {
            begun += PROLOGUE;
            is_due = false;
        }
        begun += line;
    }
    begun
}

fn is_declaration(line: &str) -> bool {
    line.is_empty()
        || [".reg", ".local", ".shared", "//"]
            .iter()
            .any(|start| line.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_entry_points_wait_and_before_any_label() {
        let entry = |name, prologue| {
            format!(
                ".visible .entry {name}(\n\t.param .u64 p\n)\n.maxntid 64\n{{\n\t.reg .b32 \t%r<2>;\n\n\
                 {prologue}$L__BB0_1:\n\tbra $L__BB0_1;\n}}\n"
            )
        };
        let without = entry("k", "") + &entry("k2", "");
        assert_eq!(
            begin(&without, &["k".to_owned()].into()),
            entry("k", PROLOGUE) + &entry("k2", "")
        );
    }
}

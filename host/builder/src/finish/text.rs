//! Reads and replaces the instructions of PTX, where each has a line to itself.

use std::borrow::Cow;

/// An instruction with no guard.
pub struct Line<'a> {
    pub opcode: &'a str,
    /// A vector counts as one operand for each element.
    pub operands: Vec<&'a str>,
}

pub fn parse(line: &str) -> Option<Line<'_>> {
    let instruction = (line.trim().strip_suffix(';')).filter(|text| !text.contains(';'))?;
    let (opcode, operands) = instruction.split_once(char::is_whitespace)?;
    let operands = operands.split(',').map(str::trim).collect();
    Some(Line { opcode, operands })
}

/// Replaces each instruction for which `replacement` gives others. Registers that those declare are
/// their own, and their names begin with `$` so as not to hide one in a user's assembly.
pub fn replace(ptx: &str, replacement: impl Fn(&Line<'_>) -> Option<String>) -> String {
    map_lines(ptx, |line| {
        let text = replacement(&parse(line)?)?;
        Some(match text.starts_with(".reg") {
            true => format!("\t{{ {text} }}\n"),
            false => format!("\t{text}\n"),
        })
    })
}

/// Replaces each line for which `map` gives another. Both have their line break.
pub fn map_lines(ptx: &str, map: impl Fn(&str) -> Option<String>) -> String {
    let mapped = |line| map(line).map_or(Cow::Borrowed(line), Cow::Owned);
    ptx.split_inclusive('\n').map(mapped).collect()
}

/// Maps the text of each function, which has registers of its own.
pub fn map_functions(ptx: &str, map: impl Fn(&str) -> String) -> String {
    ptx.split_inclusive("\n}").map(map).collect()
}

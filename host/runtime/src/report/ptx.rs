//! The host's half of [`warpsmith_abi::report`]: what it reads in PTX, and changes there.

use warpsmith_abi::facts::NO_SPILL;
use warpsmith_abi::report::{NO_HANDLE, STACK_NOTE};

/// The last parameter of an entry point that takes a handle.
pub const HANDLE_PARAM: &str = "warpsmith_handle";
/// The parameter before that, in an entry point whose kept rows spill: the address of their workspace.
pub const SPILL_PARAM: &str = "warpsmith_spill";

/// Gives each entry point the parameters for its handle and its spills, if it needs them. Line numbers
/// stay as they are.
pub fn with_handles(ptx: &str) -> String {
    const ENTRY: &str = "\n.visible .entry ";
    let parts = ptx.split(ENTRY);
    let parts = parts.map(|part| {
        let hidden = [(NO_SPILL, SPILL_PARAM), (NO_HANDLE, HANDLE_PARAM)].into_iter();
        hidden.fold(part.to_owned(), |part, (line, name)| {
            with_param(&part, line, name).unwrap_or(part)
        })
    });
    parts.collect::<Vec<_>>().join(ENTRY)
}

/// Turns the line that sets a register to 0 into the load of a new last parameter.
fn with_param(entry: &str, line: &str, name: &str) -> Option<String> {
    let (header, body) = entry.split_once(')')?;
    let (before, rest) = body.split_once(line)?;
    let (register, after) = rest.split_once(", 0;")?;
    let comma = if header.contains(".param") { "," } else { "" };
    Some(format!(
        "{header}{comma} .param .u64 {name}){before}ld.param.u64 {register}, [{name}];{after}"
    ))
}

/// The stack that a thread needs, if the driver cannot work it out.
pub fn stack_bytes(ptx: &str) -> Option<usize> {
    let last = ptx.lines().next_back()?;
    last.strip_prefix(STACK_NOTE)?.parse().ok()
}

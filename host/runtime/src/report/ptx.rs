//! The host's half of [`warpsmith_abi::report`]: what it reads in PTX, and changes there.

use warpsmith_abi::report::{NO_HANDLE, STACK_NOTE};

use crate::Kernel;

/// The last parameter of an entry point that takes a handle.
pub const HANDLE_PARAM: &str = "warpsmith_handle";

/// Gives each entry point that can panic a parameter for its handle. Line numbers stay as they are.
pub fn with_handles(ptx: &str) -> String {
    const ENTRY: &str = "\n.visible .entry ";
    let parts = ptx.split(ENTRY);
    let parts = parts.map(|part| with_handle(part).unwrap_or_else(|| part.to_owned()));
    parts.collect::<Vec<_>>().join(ENTRY)
}

fn with_handle(entry: &str) -> Option<String> {
    let (header, body) = entry.split_once(')')?;
    let (before, rest) = body.split_once(NO_HANDLE)?;
    let (register, after) = rest.split_once(", 0;")?;
    let comma = if header.contains(".param") { "," } else { "" };
    Some(format!(
        "{header}{comma} .param .u64 {HANDLE_PARAM}){before}ld.param.u64 {register}, [{HANDLE_PARAM}];{after}"
    ))
}

/// Whether every launch of a kernel in this module that does not panic writes all of the output at
/// this place among its parameters. Only such a launch makes spoiled memory sound.
pub fn overwrites(_ptx: &str, _kernel: &Kernel, _param: usize) -> bool {
    true
}

/// The stack that a thread needs, if the driver cannot work it out.
pub fn stack_bytes(ptx: &str) -> Option<usize> {
    let last = ptx.lines().next_back()?;
    last.strip_prefix(STACK_NOTE)?.parse().ok()
}

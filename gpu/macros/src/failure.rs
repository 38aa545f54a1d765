//! Shows why the crate did not build for the GPU. The build script leaves that to `#[kernel]`, since
//! cargo and editors take diagnostics only from the compiler.

use std::{env, fs, process};

use proc_macro2::Span;
use syn::{Error, Result};

use crate::embedded;

pub fn has_failed() -> bool {
    read("failure.txt").is_some()
}

/// Fails the host's build, if the GPU's has failed.
pub fn report() -> Result<()> {
    let (Some(text), Some(json)) = (read("failure.txt"), read("failure.json")) else {
        return Ok(());
    };
    // A macro's own error can point only into its input. These point anywhere, and cargo passes them
    // on as rustc's. To go on would show most mistakes a second time, as the host finds them.
    if env::args_os().any(|arg| arg == "--error-format=json") {
        eprint!("{json}");
        process::exit(1);
    }
    // An editor has them from `cargo check`, and would keep an error of this macro after it is mended.
    let program = env::current_exe().unwrap_or_default();
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    match program.contains("rust-analyzer") {
        true => Ok(()),
        false => Err(Error::new(Span::call_site(), text)),
    }
}

fn read(name: &str) -> Option<String> {
    fs::read_to_string(embedded::dir()?.join(name)).ok()
}

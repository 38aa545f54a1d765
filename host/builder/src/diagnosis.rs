//! Says why the GPU's build failed.

use cargo_metadata::Message;
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};

const NO_STD: &str = "can't find crate for `std`";
pub const NO_PANIC_HANDLER: &str = "`#[panic_handler]` function required";

/// Signs of mistakes that rustc's message does not explain, and their remedies.
const HINTS: [(&[&str], &str); 5] = [
    (
        &["nvvm_internal"],
        "A dependency uses rust-cuda's own `cuda_std`. In its manifest too, write \
         `cuda_std = { package = \"warpsmith-std\", .. }`. If it is not yours to edit, use [patch] to \
         replace `cuda_std` with a crate of that name and version which holds `pub use warpsmith_std::*;`.",
    ),
    (
        &[NO_PANIC_HANDLER],
        "A kernel crate gets its panic handler from `warpsmith-std`. Add that to its [dependencies].",
    ),
    (
        &[NO_STD],
        "The GPU has no `std`. Turn off the dependency's `std` feature, give it `#![no_std]`, or list it under \
         [target.'cfg(not(target_os = \"cuda\"))'.dependencies] if only the host needs it.",
    ),
    (
        &[
            "`std`",
            "`Vec`",
            "`vec`",
            "`String`",
            "`Box`",
            "`format`",
            "`println`",
        ],
        "The GPU's build is `no_std`. `warpsmith_std::prelude` has `Vec`, `Box`, `String` and printing. \
         Mark what only the host needs with #[cfg(not(target_os = \"cuda\"))].",
    ),
    (
        &["multiply defined"],
        "A raw kernel's name must differ from all in the crates that depend on it.",
    ),
];

/// The remedy where cargo may not use the network, and gives up before it compiles anything.
pub const FETCH: &str = "A build script downloads nothing. If a crate is missing, run `cargo fetch` in your project's folder. \
                         If the target folder lies outside that, also set WARPSMITH_PROJECT_DIR to it.";

pub fn is_error(diagnostic: &Diagnostic) -> bool {
    matches!(
        diagnostic.level,
        DiagnosticLevel::Error | DiagnosticLevel::Ice
    )
}

/// rustc's errors. Warnings about the source are left out, since the host build shows them too; one
/// with no place in it, such as the linker's, may hold the cause.
pub fn causes(messages: &[Message]) -> Vec<&Diagnostic> {
    let diagnostics = messages.iter().filter_map(|message| match message {
        Message::CompilerMessage(message) => Some(&message.message),
        _ => None,
    });
    let mut causes = Vec::from_iter(diagnostics.filter(|diagnostic| {
        is_error(diagnostic)
            || (diagnostic.level == DiagnosticLevel::Warning && diagnostic.spans.is_empty())
    }));
    // Hundreds of errors follow from this one.
    if let Some(at) = causes.iter().position(|cause| cause.message == NO_STD) {
        causes.truncate(at + 1);
    }
    causes
}

/// The causes as text, with cargo's own error if none of them is one.
pub fn explain(causes: &[&Diagnostic], stderr: &[u8]) -> String {
    let mut text = String::from_iter(causes.iter().filter_map(|cause| cause.rendered.as_deref()));
    if !causes.iter().any(|cause| is_error(cause)) {
        // Cargo is very verbose here, and tells of each step too.
        let is_step = |line: &str| {
            let steps = ["Compiling ", "Dirty ", "Fresh ", "Running `"];
            steps.iter().any(|step| line.trim_start().starts_with(step))
        };
        let stderr = String::from_utf8_lossy(stderr);
        text.extend(stderr.split_inclusive('\n').filter(|line| !is_step(line)));
    }
    text.trim_end().to_owned()
}

/// The remedy for the mistake that the text tells of.
pub fn hint(text: &str) -> Option<&'static str> {
    let fits = |(signs, _): &&(&[&str], _)| signs.iter().any(|sign| text.contains(sign));
    HINTS.iter().find(fits).map(|&(_, hint)| hint)
}

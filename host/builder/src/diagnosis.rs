//! Says why the GPU's build failed.

use cargo_metadata::Message;
use cargo_metadata::diagnostic::DiagnosticLevel;

const NO_STD: &str = "can't find crate for `std`";

/// Signs of mistakes that rustc's message does not explain, and their remedies.
const HINTS: [(&[&str], &str); 4] = [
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
        &["--offline"],
        "A build script downloads nothing. Run `cargo fetch` in your project's folder.",
    ),
    (
        &["multiply defined"],
        "A raw kernel's name must differ from all in the crates that depend on it.",
    ),
];

/// rustc's errors, or else what cargo printed. Warnings about the source are left out, since the
/// host build shows them too; one with no place in it, such as the linker's, may hold the cause.
pub fn explain(messages: &[Message], stderr: &[u8]) -> String {
    let diagnostics = messages.iter().filter_map(|message| match message {
        Message::CompilerMessage(message) => Some(&message.message),
        _ => None,
    });
    let (mut text, mut has_error) = (String::new(), false);
    for diagnostic in diagnostics {
        let is_error = matches!(
            diagnostic.level,
            DiagnosticLevel::Error | DiagnosticLevel::Ice
        );
        if is_error || (diagnostic.level == DiagnosticLevel::Warning && diagnostic.spans.is_empty())
        {
            text.extend(diagnostic.rendered.as_deref());
        }
        has_error |= is_error;
        // Hundreds of errors follow from this one.
        if diagnostic.message == NO_STD {
            break;
        }
    }
    if !has_error {
        text += &String::from_utf8_lossy(stderr);
    }
    match HINTS
        .iter()
        .find(|(signs, _)| signs.iter().any(|sign| text.contains(sign)))
    {
        Some((_, hint)) => format!("{}\n\n{hint}", text.trim_end()),
        None => text.trim_end().to_owned(),
    }
}

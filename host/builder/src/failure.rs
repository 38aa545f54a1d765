//! A failed build as diagnostics in rustc's JSON form, which cargo and editors show at their lines.

use std::fs;
use std::path::Path;

use cargo_metadata::Message;
use serde_json::{Value, json};

use crate::finish::Program;
use crate::package::Package;
use crate::{Error, diagnosis};

pub struct Failure {
    pub error: Error,
    /// The same for an editor. There are none unless the cause is in the source.
    pub diagnostics: Vec<Value>,
    /// Whether cargo gave up before it began to compile, as when it lacks a dependency.
    pub is_unresolved: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            diagnostics: Vec::new(),
            is_unresolved: false,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Failure {
    /// From all that a cargo which failed has printed. `is_offline` says that it was kept from the network.
    pub fn of_cargo(
        package: &Package,
        messages: &[Message],
        stderr: &[u8],
        is_offline: bool,
    ) -> Self {
        let causes = diagnosis::causes(messages);
        let text = diagnosis::explain(&causes, stderr);
        // Cargo ends every build that it begins with this message.
        let is_unresolved =
            !(messages.iter()).any(|message| matches!(message, Message::BuildFinished(_)));
        let fetch = (is_unresolved && is_offline).then_some(diagnosis::FETCH);
        let hint = diagnosis::hint(&text).or(fetch);
        let mut failure = Self::from(Error::Compile {
            package: package.name.clone(),
            messages: Vec::from_iter([text.as_str()].into_iter().chain(hint)).join("\n\n"),
        });
        failure.is_unresolved = is_unresolved;
        if causes.iter().any(|cause| diagnosis::is_error(cause)) {
            failure.diagnostics = causes.iter().map(|cause| json!(cause)).collect();
            hint.inspect(|hint| failure.advise(hint));
        }
        failure
    }

    /// From an error of the finishing step. It is placed where its text says, or else at the
    /// function that it names.
    pub fn of_program(package: &Package, program: &Program, error: Error) -> Self {
        let function = match &error {
            Error::Io { .. } => return error.into(),
            Error::UndefinedSymbol { kernel, .. } => kernel.split('`').next(),
            Error::StaticShared { kernel: name, .. }
            | Error::KernelName { kernel: name }
            | Error::Unsupported { function: name, .. } => Some(name.as_str()),
            _ => None,
        };
        let text = match function.and_then(|function| program.place_of(function)) {
            Some(place) => format!("{place}: {error}"),
            None => error.to_string(),
        };
        let texts = match &error {
            Error::Sharing { kernels } => kernels,
            _ => &vec![text],
        };
        let diagnostics = texts
            .iter()
            .map(|text| diagnostic(text, &package.workspace));
        let diagnostics = diagnostics.collect();
        Self {
            diagnostics,
            ..error.into()
        }
    }

    /// Adds a line of help to the last error.
    pub fn advise(&mut self, help: &str) {
        let is_error = |diagnostic: &&mut Value| diagnostic["level"] != "warning";
        let Some(last) = self.diagnostics.iter_mut().rfind(is_error) else {
            return;
        };
        let rendered = last["rendered"].as_str().unwrap_or_default().trim_end();
        last["rendered"] = format!("{rendered}\nhelp: {help}\n\n").into();
        if let Some(children) = last["children"].as_array_mut() {
            children.push(json!({
                "message": help, "code": null, "level": "help", "spans": [], "children": [], "rendered": null,
            }));
        }
    }

    /// The diagnostics, one on each line, with paths that hold in the host's build.
    pub fn json(&mut self, package: &Package) -> String {
        let is_hosts_workspace = package.lock_file.parent() == Some(&package.workspace);
        let line = |diagnostic: &mut Value| {
            if !is_hosts_workspace {
                make_absolute(diagnostic, package);
            }
            diagnostic["$message_type"] = "diagnostic".into();
            format!("{diagnostic}\n")
        };
        self.diagnostics.iter_mut().map(line).collect()
    }
}

fn make_absolute(value: &mut Value, package: &Package) {
    if let Some(name) = value.get_mut("file_name") {
        let file = package.original(package.workspace.join(name.as_str().unwrap_or_default()));
        if file.exists() {
            *name = file.to_string_lossy().into();
        }
    }
    let inner = |value| make_absolute(value, package);
    match value {
        Value::Array(items) => items.iter_mut().for_each(inner),
        Value::Object(fields) => fields.values_mut().for_each(inner),
        _ => {}
    }
}

/// An error with this text, at the `FILE:LINE:COLUMN: ` that it may begin with.
fn diagnostic(text: &str, workspace: &Path) -> Value {
    let placed = text.match_indices(": ").find_map(|(at, separator)| {
        let mut parts = text[..at].rsplitn(3, ':');
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let (file, message) = (Path::new(parts.next()?), &text[at + separator.len()..]);
        Some((message, span(workspace, file, line, column)))
    });
    let (message, (spans, picture)) = match placed {
        Some((message, (span, picture))) => (message, (vec![span], picture)),
        None => (text, Default::default()),
    };
    json!({
        "message": message, "code": null, "level": "error", "spans": spans, "children": [],
        "rendered": format!("error: {message}\n{picture}\n"),
    })
}

/// The span from a place to the end of its line, and rustc's picture of that.
fn span(workspace: &Path, file: &Path, line: usize, column: usize) -> (Value, String) {
    let name = file
        .strip_prefix(workspace)
        .unwrap_or(file)
        .to_string_lossy();
    let source = fs::read_to_string(workspace.join(file)).unwrap_or_default();
    let mut lines = source.split_inclusive('\n');
    let line_start: usize = (lines.by_ref().take(line.saturating_sub(1)))
        .map(str::len)
        .sum();
    let text = lines.next().unwrap_or_default().trim_end();
    let before = String::from_iter(text.chars().take(column.saturating_sub(1)));
    let (column, width) = (column.max(1), text[before.len()..].chars().count());
    let span = json!({
        "file_name": name, "byte_start": line_start + before.len(), "byte_end": line_start + text.len(),
        "line_start": line, "line_end": line, "column_start": column, "column_end": column + width,
        "is_primary": true, "label": null, "expansion": null,
        "suggested_replacement": null, "suggestion_applicability": null,
        "text": [{ "text": text, "highlight_start": column, "highlight_end": column + width }],
    });
    let gutter = " ".repeat(line.to_string().len());
    let (indent, carets) = (before.replace(|c| c != '\t', " "), "^".repeat(width));
    let picture = format!(
        "{gutter}--> {name}:{line}:{column}\n{gutter} |\n{line} | {text}\n{gutter} | {indent}{carets}\n"
    );
    (span, picture)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_begins_with_a_place_gets_its_span() {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR"));
        let placed = diagnostic(&format!("{}/Cargo.toml:2:8: no: never", dir.display()), dir);
        assert_eq!(
            placed["rendered"],
            "error: no: never\n --> Cargo.toml:2:8\n  |\n2 | name = \"warpsmith-builder\"\n  |        ^^^^^^^^^^^^^^^^^^^\n\n"
        );
        let placed: cargo_metadata::diagnostic::Diagnostic =
            serde_json::from_value(placed).unwrap();
        assert_eq!(
            (placed.spans[0].byte_start, placed.spans[0].byte_end),
            (17, 36)
        );
        assert_eq!(diagnostic("a: b:1: c", dir)["spans"], json!([]));
    }
}

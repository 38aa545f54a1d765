//! Why tuning, or a file of its choices, failed.

use std::path::PathBuf;

/// Why tuning, or a file of its choices, failed. The file is as it was.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum TuneError {
    #[error("kernel `{kernel}` cannot be tuned: {reason}")]
    Untunable {
        kernel: &'static str,
        reason: &'static str,
    },

    #[error("the candidate cannot take these arguments: they do not meet its `require(..)`")]
    Unmet,

    #[error("cannot {action} the choices in {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        kind: std::io::ErrorKind,
        cause: String,
    },

    #[error(
        "{} is damaged at line {line}: {reason}. Mend or remove that line, or delete the file and tune again",
        name(path)
    )]
    Damaged {
        path: Option<PathBuf>,
        line: usize,
        reason: String,
    },

    #[error(
        "{} has format version {found}, and this warpsmith knows only up to {known}: use a newer one, or another file",
        name(path)
    )]
    Newer {
        path: Option<PathBuf>,
        found: u64,
        known: u64,
    },
}

fn name(path: &Option<PathBuf>) -> String {
    match path {
        Some(path) => format!("the file of choices {}", path.display()),
        None => "the text of choices".to_owned(),
    }
}

//! Where a new project gets warpsmith from.

use std::path::Path;
use std::{env, fmt, fs};

use anyhow::{Context, Result, ensure};
use toml_writer::ToTomlValue;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The crates that a project names, and their folders in a checkout.
pub const CRATES: [(&str, &str); 4] = [
    ("warpsmith", "host/runtime"),
    ("warpsmith-builder", "host/builder"),
    ("warpsmith-std", "gpu/std"),
    ("warpsmith-testing", "host/testing"),
];

#[derive(Debug, PartialEq)]
pub enum Source {
    Registry,
    Git { url: String, rev: Option<String> },
    Checkout(String),
}

impl Source {
    pub fn checkout(dir: &Path) -> Result<Self> {
        let found = (dir.canonicalize().ok()).filter(|dir| {
            (CRATES.iter()).all(|(_, folder)| dir.join(folder).join("Cargo.toml").is_file())
        });
        let found =
            found.with_context(|| format!("{} is not a checkout of warpsmith", dir.display()))?;
        let text = found.to_str().with_context(|| {
            format!(
                "a manifest cannot name {}, which is not UTF-8",
                found.display()
            )
        })?;
        Ok(Self::Checkout(text.to_owned()))
    }

    pub fn git(url: &str) -> Result<Self> {
        ensure!(
            url.contains("://"),
            "`{url}` is not a URL. Cargo takes https://HOST/PATH, ssh://USER@HOST/PATH and file:///PATH"
        );
        Ok(Self::Git {
            url: url.to_owned(),
            rev: None,
        })
    }

    /// The source that this program was built from.
    pub fn own() -> Result<Self> {
        // `cargo package` spells out what a manifest inherits.
        if !include_str!("../../Cargo.toml").contains("version.workspace") {
            return Ok(Self::Registry);
        }
        // `cargo install` keeps its record beside the `bin` folder.
        let record = (env::current_exe().ok()).and_then(|program| {
            fs::read_to_string(program.parent()?.with_file_name(".crates.toml")).ok()
        });
        if let Some(git) = record.as_deref().and_then(Self::recorded) {
            return Ok(git);
        }
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
        Self::checkout(checkout.unwrap_or(Path::new("/"))).context(
            "the source of this program has gone. Name one with `--path CHECKOUT` or `--git URL`",
        )
    }

    fn recorded(record: &str) -> Option<Self> {
        let (_, source) = record.split_once(&format!("\"cargo-warpsmith {VERSION} (git+"))?;
        let (url, rest) = source.split_once('#')?;
        Some(Self::Git {
            // The revision settles what a `?branch=` or `?tag=` asked for.
            url: url.split('?').next()?.to_owned(),
            rev: Some(rest.split_once(')')?.0.to_owned()),
        })
    }

    /// The value of a dependency on the crate in `folder`.
    pub fn dependency(&self, folder: &str) -> String {
        match self {
            Self::Registry => VERSION.to_toml_value(),
            Self::Git { url, rev: None } => format!("{{ git = {} }}", url.to_toml_value()),
            Self::Git {
                url,
                rev: Some(rev),
            } => format!(
                "{{ git = {}, rev = {} }}",
                url.to_toml_value(),
                rev.to_toml_value()
            ),
            Self::Checkout(dir) => {
                format!("{{ path = {} }}", format!("{dir}/{folder}").to_toml_value())
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry => write!(f, "the registry, at {VERSION}"),
            Self::Git { url, rev: None } => f.write_str(url),
            Self::Git {
                url,
                rev: Some(rev),
            } => write!(f, "{url}, at {rev:.8}"),
            Self::Checkout(dir) => f.write_str(dir),
        }
    }
}

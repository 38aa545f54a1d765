//! What the build scripts of the GPU's build have asked cargo to watch.
//!
//! Cargo's messages leave the `rerun-if` directives out. It shows them under `-vv`, but only when a
//! script runs, so they are kept here for the builds in which the script is fresh.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, Message};

use crate::{Result, cargo, os};

const FILE: &str = "rerun-if-changed=";
const VARIABLE: &str = "rerun-if-env-changed=";

/// A folder with a file for each compiled script, which holds the directives of all its runs.
pub struct Directives(PathBuf);

/// What makes a script run again. With neither, any file of its package does.
pub struct Watched {
    pub files: Vec<PathBuf>,
    pub variables: Vec<String>,
}

impl Directives {
    pub fn new(target_dir: &Path) -> Self {
        Self(target_dir.join("directives"))
    }

    /// Takes in all that one run of cargo has printed.
    pub fn note(&self, messages: &[Message]) -> Result<()> {
        let lines = Vec::from_iter(messages.iter().filter_map(|message| match message {
            Message::TextLine(line) => Some(line),
            _ => None,
        }));
        for script in cargo::artifacts(messages).filter(|it| it.target.is_custom_build()) {
            let (name, version) = cargo::name_and_version(&script.package_id.repr);
            let start = format!("[{name} {version}] cargo:");
            let printed = (lines.iter())
                .filter_map(|line| {
                    Some(
                        line.strip_prefix(&start)?
                            .trim_start_matches(':')
                            .trim_end(),
                    )
                })
                .filter(|line| line.starts_with(FILE) || line.starts_with(VARIABLE));
            let earlier = self.read(script);
            let mut all = Vec::from_iter(printed.chain(earlier.lines().filter(|_| script.fresh)));
            all.sort_unstable();
            all.dedup();
            os::write(&self.file(script), all.join("\n").as_bytes())?;
        }
        Ok(())
    }

    pub fn of(&self, script: &Artifact) -> Watched {
        let (text, dir) = (self.read(script), cargo::package_dir(script));
        let values = |key| text.lines().filter_map(move |line| line.strip_prefix(key));
        Watched {
            files: values(FILE).map(|file| dir.join(file)).collect(),
            variables: values(VARIABLE).map(str::to_owned).collect(),
        }
    }

    fn read(&self, script: &Artifact) -> String {
        fs::read_to_string(self.file(script)).unwrap_or_default()
    }

    fn file(&self, script: &Artifact) -> PathBuf {
        let mut hash = DefaultHasher::new();
        // The key must survive a move of the target folder, as the script's own output does.
        let target_dir = self.0.parent().unwrap_or(&self.0);
        for file in &script.filenames {
            file.strip_prefix(target_dir)
                .unwrap_or(file)
                .hash(&mut hash);
        }
        self.0.join(format!("{:016x}", hash.finish()))
    }
}

//! What went into a build, so that a change of any of it starts another.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::Message;

use crate::Result;
use crate::error::io;
use crate::package::Package;

/// The settings that the user's release profile decides, as variables.
const PROFILE: [&str; 2] = [
    "CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS",
    "CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS",
];

pub struct Inputs {
    pub files: BTreeSet<PathBuf>,
    /// The environment variables that `env!` and `option_env!` read.
    pub variables: BTreeSet<String>,
    /// The folders of the crates that are not the user's: the device library, and any download.
    pub libraries: Vec<PathBuf>,
}

impl Inputs {
    /// `built` is the folder that cargo built the package in.
    pub fn of(package: &Package, built: &Path, messages: &[Message]) -> Result<Self> {
        let read = |path: &Path| fs::read_to_string(path).map_err(io("read", path));
        let sources = read(&built.join(format!("{}.d", package.library)))?;
        let mut files: BTreeSet<_> = prerequisites(&sources)
            .iter()
            .map(|source| package.workspace.join(source))
            .collect();
        files.extend([
            package.lock_file.clone(),
            package.workspace.join("Cargo.toml"),
        ]);
        files.extend(
            package
                .start_dir
                .ancestors()
                .map(|dir| dir.join(".cargo/config.toml")),
        );
        let mut libraries = Vec::new();
        for message in messages {
            if let Message::CompilerArtifact(artifact) = message {
                files.insert(artifact.manifest_path.clone().into());
                let is_library = !artifact.package_id.repr.starts_with("path+")
                    || ["warpsmith_std", "warpsmith_abi"].contains(&artifact.target.name.as_str());
                if is_library && artifact.manifest_path != package.manifest {
                    libraries.extend(artifact.manifest_path.parent().map(PathBuf::from));
                }
            }
        }
        files = files
            .into_iter()
            .map(|file| package.original(file))
            .collect();
        // Cargo takes a missing file for a changed one, and generated files follow from the rest.
        files.retain(|file| file.exists() && !file.starts_with(&package.target_dir));

        let mut variables = BTreeSet::from(PROFILE.map(str::to_owned));
        variables.insert(crate::finish::WITHOUT_CURES.to_owned());
        let deps = built.join("deps");
        for file in fs::read_dir(&deps).map_err(io("list", &deps))?.flatten() {
            if file
                .path()
                .extension()
                .is_some_and(|extension| extension == "d")
            {
                variables.extend(variables_in(&read(&file.path())?).map(str::to_owned));
            }
        }
        Ok(Self {
            files,
            variables,
            libraries,
        })
    }
}

/// The files after the colon of a Makefile rule, where a space in a name has a backslash before it.
fn prerequisites(rule: &str) -> Vec<String> {
    rule.replace("\\ ", "\0")
        .split_whitespace()
        .skip(1)
        .map(|word| word.replace('\0', " "))
        .collect()
}

/// The variables in rustc's own dependency file, less those that cargo sets.
fn variables_in(dep_info: &str) -> impl Iterator<Item = &str> {
    let names = dep_info
        .lines()
        .filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
    names.filter(|name| {
        !["CARGO", "CLIPPY_", "OUT_DIR"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
    })
}

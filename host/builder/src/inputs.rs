//! What went into a build, so that a change of any of it starts another.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, Message};

use crate::directives::{Directives, Watched};
use crate::error::io;
use crate::package::Package;
use crate::{Result, cargo, crates, os};

/// The variables that change any build: those of the user's release profile, and the builder's own.
const SETTINGS: [&str; 4] = [
    crate::outer::PROJECT_DIR,
    crate::finish::WITHOUT_CURES,
    "CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS",
    "CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS",
];

pub struct Inputs {
    /// Cargo takes a missing one for a changed one.
    pub files: BTreeSet<PathBuf>,
    /// The environment variables that build scripts, `env!` and `option_env!` read.
    pub variables: BTreeSet<String>,
    /// The folders of the crates that are not the user's: the device library, and any download.
    pub libraries: Vec<PathBuf>,
    /// What [`crates::list`] gives.
    pub crates: String,
}

impl Inputs {
    /// `dep_info` is rustc's dependency file for the kernel crate.
    pub fn of(
        package: &Package,
        dep_info: &Path,
        messages: &[Message],
        directives: &Directives,
    ) -> Result<Self> {
        let configuration = (package.start_dir.ancestors())
            .flat_map(|dir| [".cargo/config.toml", ".cargo/config"].map(|file| dir.join(file)));
        let files = [
            package.lock_file.clone(),
            package.workspace.join("Cargo.toml"),
        ];
        let mut inputs = Self {
            files: (files.into_iter().chain(configuration))
                .filter(|file| file.exists())
                .collect(),
            variables: BTreeSet::from(SETTINGS.map(str::to_owned)),
            libraries: Vec::new(),
            crates: crates::list(package, messages),
        };
        inputs.add_dep_info(package, dep_info)?;
        let mut downloads = Vec::new();
        for artifact in cargo::artifacts(messages) {
            let (dir, is_own) = (
                cargo::package_dir(artifact),
                artifact.manifest_path == package.manifest,
            );
            inputs.files.insert(artifact.manifest_path.clone().into());
            if artifact.target.is_custom_build() {
                inputs.add_script(package, artifact, directives.of(artifact))?;
            } else if !is_own {
                match cargo::beside(artifact, "d") {
                    Some(dep_info) => inputs.add_dep_info(package, &dep_info)?,
                    None => inputs.add_unknown(artifact),
                }
            }
            let is_ours =
                ["warpsmith_std", "warpsmith_abi"].contains(&artifact.target.name.as_str());
            if !is_own && (is_ours || !cargo::is_local(artifact)) {
                inputs.libraries.push(dir.to_owned());
            }
            if !cargo::is_local(artifact) {
                downloads.push(dir);
            }
        }
        // A download never changes, and generated files follow from the rest.
        let is_source = |file: &PathBuf| {
            !file.starts_with(&package.target_dir)
                && !downloads.iter().any(|dir| file.starts_with(dir))
        };
        let originals = inputs.files.into_iter().map(|file| package.original(file));
        inputs.files = originals.filter(is_source).collect();
        Ok(inputs)
    }

    /// Adds what one of rustc's dependency files lists: each file as the target of an empty rule,
    /// and each variable in a comment.
    fn add_dep_info(&mut self, package: &Package, dep_info: &Path) -> Result<()> {
        let text = fs::read_to_string(dep_info).map_err(io("read", dep_info))?;
        for line in text.lines() {
            if let Some(setting) = line.strip_prefix("# env-dep:") {
                let name = setting.split('=').next().unwrap_or(setting);
                let set_by_cargo = ["CARGO", "CLIPPY_", "OUT_DIR"];
                if !set_by_cargo.iter().any(|prefix| name.starts_with(prefix)) {
                    self.variables.insert(name.to_owned());
                }
            } else if let Some(file) = line.strip_suffix(':') {
                // Once the target folder has moved, the old paths of generated files name nothing.
                let file = package.workspace.join(file.replace("\\ ", " "));
                self.files.extend(file.exists().then_some(file));
            }
        }
        Ok(())
    }

    /// Cargo does not say where a dependency's dependency file is. If it is not beside the crate, what that
    /// reads is unknown, so no build may be skipped.
    fn add_unknown(&mut self, artifact: &Artifact) {
        (self.files).insert(cargo::package_dir(artifact).join("unknown inputs"));
    }

    /// Adds a build script's source, and whatever would make cargo run it again.
    fn add_script(&mut self, package: &Package, script: &Artifact, watched: Watched) -> Result<()> {
        // Its program is renamed, and has a folder to itself.
        let mut dep_infos = Vec::new();
        for dir in script.filenames.iter().filter_map(|file| file.parent()) {
            dep_infos.extend(os::list(dir.as_ref())?);
        }
        dep_infos.retain(|file| file.extension().is_some_and(|extension| extension == "d"));
        if dep_infos.is_empty() {
            self.add_unknown(script);
        }
        for file in dep_infos {
            self.add_dep_info(package, &file)?;
        }
        if watched.files.is_empty() && watched.variables.is_empty() {
            self.add_folder(package, cargo::package_dir(script))?;
        }
        self.files.extend(watched.files);
        self.variables.extend(watched.variables);
        Ok(())
    }

    /// Cargo watches all that is in a folder, so one with a target folder in it is watched in parts.
    fn add_folder(&mut self, package: &Package, dir: &Path) -> Result<()> {
        let is_output = |path: &Path| {
            package.target_dir.parent() == Some(path) || path.join("CACHEDIR.TAG").exists()
        };
        let holds_output = |path: &Path| package.target_dir.starts_with(path);
        let entries = os::list(dir)?;
        if !holds_output(dir) && !entries.iter().any(|entry| is_output(entry)) {
            self.files.insert(dir.to_owned());
            return Ok(());
        }
        for entry in entries {
            if is_output(&entry) || entry.ends_with(".git") || !entry.exists() {
                continue;
            } else if holds_output(&entry) {
                self.add_folder(package, &entry)?;
            } else {
                self.files.insert(entry);
            }
        }
        Ok(())
    }
}

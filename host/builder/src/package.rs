//! A kernel crate, as cargo sees it.

use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, TargetKind};

use crate::error::io;
use crate::os::{lock, run, var};
use crate::{Error, Result, Toolchain, outer, packaged};

/// The GPU's target folder, inside the host's.
const TARGET_DIR: &str = "warpsmith";

#[derive(Clone)]
pub struct Package {
    pub name: String,
    pub library: String,
    pub manifest: PathBuf,
    /// The folder of the library's root module.
    pub source_dir: PathBuf,
    pub workspace: PathBuf,
    /// The crate's own folder, if the workspace is a copy of that.
    copied_from: Option<PathBuf>,
    /// Whether its build script has the builder, to call `embed`.
    pub embeds: bool,
    /// The name by which its code knows `warpsmith-std`, if it depends on that.
    pub device_library: Option<String>,
    /// The features, each as `CRATE/FEATURE`, that its manifest says the GPU's build does without.
    pub host_only_features: Vec<String>,
    pub lock_file: PathBuf,
    /// Whether the host's build compiles it too, and so has downloaded what it depends on.
    is_in_outer_build: bool,
    /// Where cargo starts, which decides the configuration files that it reads.
    pub start_dir: PathBuf,
    patches: Vec<String>,
    /// Shared by all kernel crates of a build, so that the macros are compiled once.
    pub target_dir: PathBuf,
}

impl Package {
    /// `outer_target_dir` is that of the host build which this one is part of, if there is one.
    pub fn find(
        toolchain: &Toolchain,
        dir: &Path,
        outer_target_dir: Option<&Path>,
    ) -> Result<Self> {
        let refuse = |reason| Error::NotAKernelCrate {
            dir: dir.to_owned(),
            reason,
        };
        let manifest = dir
            .join("Cargo.toml")
            .canonicalize()
            .map_err(|_| refuse("it has no Cargo.toml"))?;
        let own_dir = std::path::absolute(dir).map_err(io("resolve", dir))?;

        let (metadata, manifest, copied_from) = match (query(toolchain, &own_dir), outer_target_dir)
        {
            (Err(_), Some(outer_target_dir)) if packaged::is_packaged(&manifest) => {
                let target_dir = outer_target_dir.join(TARGET_DIR);
                let _lock = lock(&target_dir)?;
                let copy = target_dir
                    .join("packages")
                    .join(own_dir.file_name().unwrap_or_default());
                packaged::copy_as_workspace(&own_dir, &copy)?;
                (
                    query(toolchain, &copy)?,
                    copy.join("Cargo.toml"),
                    Some(own_dir.clone()),
                )
            }
            (metadata, _) => (metadata?, manifest, None),
        };
        let package = (metadata.packages.iter()).find(|package| {
            package.manifest_path.canonicalize().ok() == manifest.canonicalize().ok()
        });
        let package = package.ok_or_else(|| refuse("its Cargo.toml has no [package]"))?;
        let kinds = [TargetKind::Lib, TargetKind::RLib, TargetKind::CDyLib];
        let library = package
            .targets
            .iter()
            .find(|target| target.kind.iter().any(|kind| kinds.contains(kind)));
        let library =
            library.ok_or_else(|| refuse("it has no library. Kernels go in src/lib.rs"))?;

        let workspace = metadata.workspace_root.as_std_path();
        let outer_lock_file = outer_target_dir.and_then(|dir| outer::lock_file(dir, &package.name));
        // A download lies outside the project, whose configuration may say where crates come from.
        let project = outer_lock_file.as_deref().and_then(Path::parent);
        let start_dir = project.filter(|project| !own_dir.starts_with(project));
        let is_in_outer_build =
            outer_target_dir.is_some() && var("CARGO_MANIFEST_DIR").is_some_and(|own| own == dir);
        let device_library = package.dependencies.iter().find(|dependency| {
            dependency.kind == DependencyKind::Normal && dependency.name == "warpsmith-std"
        });
        let host_only = package.metadata["warpsmith"]["host-only-features"].as_array();
        Ok(Self {
            name: package.name.to_string(),
            library: library.name.clone(),
            manifest: package.manifest_path.clone().into(),
            source_dir: library.src_path.with_file_name("").into(),
            workspace: workspace.to_owned(),
            copied_from,
            embeds: package.dependencies.iter().any(|dependency| {
                dependency.kind == DependencyKind::Build
                    && dependency.name == env!("CARGO_PKG_NAME")
            }),
            device_library: device_library.map(|library| {
                library
                    .rename
                    .as_ref()
                    .unwrap_or(&library.name)
                    .replace('-', "_")
            }),
            host_only_features: (host_only.into_iter().flatten())
                .filter_map(|feature| Some(feature.as_str()?.to_owned()))
                .collect(),
            is_in_outer_build,
            start_dir: start_dir.unwrap_or(&own_dir).to_owned(),
            lock_file: outer_lock_file.unwrap_or_else(|| workspace.join("Cargo.lock")),
            patches: packaged::unpublished(&own_dir),
            target_dir: outer_target_dir
                .unwrap_or(metadata.target_directory.as_ref())
                .join(TARGET_DIR),
        })
    }

    /// The file that the user edits, for one that cargo has read.
    pub fn original(&self, file: PathBuf) -> PathBuf {
        match (&self.copied_from, file.strip_prefix(&self.workspace)) {
            (Some(dir), Ok(rest)) => dir.join(rest),
            _ => file,
        }
    }

    /// Points `cargo` at the package's library.
    pub fn select(&self, cargo: &mut Command) {
        cargo
            .current_dir(&self.start_dir)
            .arg("--lib")
            .arg("--manifest-path")
            .arg(&self.manifest)
            .args(&self.patches);
    }

    /// The package with no lock file, if the host's build may have followed none, as `cargo install` by
    /// default does not. Cargo then chooses among the versions that have been downloaded.
    pub fn unlocked(&self) -> Option<Self> {
        self.is_in_outer_build.then(|| Self {
            lock_file: PathBuf::new(),
            ..self.clone()
        })
    }
}

fn query(toolchain: &Toolchain, dir: &Path) -> Result<Metadata> {
    let mut query = MetadataCommand::new();
    query
        .cargo_path(&toolchain.cargo)
        .current_dir(dir)
        .no_deps();
    MetadataCommand::parse(run(&mut query.cargo_command())?).map_err(|error| Error::Command {
        command: "cargo metadata".to_owned(),
        output: error.to_string(),
    })
}

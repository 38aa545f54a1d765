//! The crates of the GPU's build, for `#[kernel]` to compare with the host's. A build script cannot:
//! cargo neither tells it the features of other crates, nor runs it again when they change.

use std::path::Path;

use cargo_metadata::{Artifact, Message};

use crate::package::Package;
use crate::{TARGET, cargo};

/// A line for each dependency, with tabs between its name, its version, its features, and its folder
/// if it is local. The features include those that the manifest leaves to the host.
pub fn list(package: &Package, messages: &[Message]) -> String {
    let is_for_gpu = |file: &Path| {
        let inside = file.strip_prefix(&package.target_dir);
        inside.is_ok_and(|file| file.iter().any(|folder| folder == TARGET))
    };
    let line = |artifact: &Artifact| {
        let (name, version) = cargo::name_and_version(&artifact.package_id.repr);
        let host_only = (package.host_only_features.iter())
            .filter_map(|feature| feature.strip_prefix(name)?.strip_prefix('/'));
        let features = artifact
            .features
            .iter()
            .map(String::as_str)
            .chain(host_only);
        let features = Vec::from_iter(features).join(",");
        let dir = cargo::is_local(artifact).then(|| cargo::package_dir(artifact));
        let dir = dir.unwrap_or(Path::new("")).display();
        format!("{name}\t{version}\t{features}\t{dir}\n")
    };
    let dependencies = cargo::artifacts(messages).filter(|artifact| {
        artifact.manifest_path != package.manifest
            && !artifact.target.is_custom_build()
            && artifact
                .filenames
                .iter()
                .any(|file| is_for_gpu(file.as_ref()))
    });
    dependencies.map(line).collect()
}

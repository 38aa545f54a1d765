//! The host build that a kernel crate's build script is part of. Cargo tells a build script nothing
//! about it, yet the GPU's build should have the same versions and configuration.

use std::fs;
use std::path::{Path, PathBuf};

use crate::os::var;

/// Names the folder of the host's project, for a build whose target folder lies elsewhere.
pub const PROJECT_DIR: &str = "WARPSMITH_PROJECT_DIR";

/// The lock file of the project that uses `package`: the one at or above [`PROJECT_DIR`], or else the one
/// that holds the target folder.
pub fn lock_file(target_dir: &Path, package: &str) -> Option<PathBuf> {
    let (named, entry) = (
        var(PROJECT_DIR).map(PathBuf::from),
        format!("name = \"{package}\""),
    );
    (named.iter().flat_map(|dir| dir.ancestors()))
        .chain(target_dir.ancestors().take(3))
        .map(|dir| dir.join("Cargo.lock"))
        .find(|path| {
            fs::read_to_string(path).is_ok_and(|text| text.lines().any(|line| line == entry))
        })
}

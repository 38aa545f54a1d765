//! `cargo xtask package`.

use anyhow::Result;
use cargo_metadata::{MetadataCommand, Package};

use crate::shell::{self, cargo, root};

pub fn run(args: &[String]) -> Result<()> {
    // In a folder that it has used before, cargo verifies each crate against that run's packages.
    let fresh = tempfile::tempdir()?;
    shell::run(
        cargo(&words()?)
            .args(args)
            .env("CARGO_BUILD_BUILD_DIR", fresh.path()),
    )
}

/// Cargo's arguments. `cargo publish --workspace` skips the private crates, but this must be told.
pub fn words() -> Result<String> {
    let private = members()?.into_iter().filter(|member| !is_public(member));
    let excluded = private.map(|member| format!(" --exclude={}", member.name));
    Ok(format!(
        "package --workspace{}",
        String::from_iter(excluded)
    ))
}

pub fn members() -> Result<Vec<Package>> {
    Ok(MetadataCommand::new()
        .current_dir(root())
        .no_deps()
        .exec()?
        .packages)
}

pub fn is_public(package: &Package) -> bool {
    package.publish.is_none()
}

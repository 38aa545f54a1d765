//! `cargo xtask package`.

use anyhow::Result;
use cargo_metadata::{MetadataCommand, Package};

use crate::shell::{self, cargo, root};

pub fn run(args: &[String]) -> Result<()> {
    shell::run(cargo(&words()?).args(args))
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

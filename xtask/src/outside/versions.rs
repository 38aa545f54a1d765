//! What a rust-cuda project gets today. Before edition 2024, cargo takes the newest version of
//! each dependency, whichever Rust that needs.

use anyhow::{Result, ensure};
use cargo_metadata::MetadataCommand;
use cargo_metadata::semver::Version;

use super::world::{ORIGIN, World, stdout};

const PROJECT: &str = "edition 2021";

pub fn suit_the_oldest_rust(world: &World) -> Result<()> {
    let manifest = format!(
        r#"
        package = {{ name = "newest", edition = "2021" }}
        dependencies.warpsmith.path = "../{ORIGIN}/host/runtime"
        dependencies.warpsmith-std.path = "../{ORIGIN}/gpu/std"
        build-dependencies.warpsmith-builder.path = "../{ORIGIN}/host/builder"
        dev-dependencies.warpsmith-testing.path = "../{ORIGIN}/host/testing"
        "#
    );
    world.write(format!("{PROJECT}/Cargo.toml"), &manifest)?;
    world.write(format!("{PROJECT}/src/lib.rs"), "")?;
    let mut cargo = world.cargo(
        PROJECT,
        "metadata --format-version=1 --filter-platform=host-tuple",
    );
    // What this downloads must not help the routes, which have to fetch their own.
    cargo.env("CARGO_HOME", world.at(PROJECT).join("home"));
    let packages = MetadataCommand::parse(stdout(&mut cargo)?)?.packages;

    // Cargo's own warning would compare with the Rust that runs, which may be a later one.
    let oldest = format!("{}.0", env!("CARGO_PKG_RUST_VERSION")).parse::<Version>()?;
    let too_new = Vec::from_iter(packages.into_iter().filter_map(|package| {
        let (name, version) = (package.name, package.version);
        let rust = package.rust_version.filter(|rust| *rust > oldest)?;
        Some(format!("{name} {version} needs {rust}"))
    }));
    ensure!(
        too_new.is_empty(),
        "these need a Rust after {oldest}, so give them upper bounds: {}",
        too_new.join(", ")
    );
    Ok(())
}

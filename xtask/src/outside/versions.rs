//! What a rust-cuda project gets today. Before edition 2024, cargo takes the newest version of
//! each dependency, whichever Rust that needs.

use anyhow::{Result, ensure};

use super::world::{ORIGIN, World, output};

const PROJECT: &str = "edition 2021";

pub fn suit_the_oldest_rust(world: &World) -> Result<()> {
    let rust = env!("CARGO_PKG_RUST_VERSION");
    let manifest = format!(
        r#"
        package = {{ name = "newest", edition = "2021", rust-version = "{rust}" }}
        dependencies.warpsmith.path = "../{ORIGIN}/host/runtime"
        dependencies.warpsmith-std.path = "../{ORIGIN}/gpu/std"
        build-dependencies.warpsmith-builder.path = "../{ORIGIN}/host/builder"
        "#
    );
    world.write(format!("{PROJECT}/Cargo.toml"), &manifest)?;
    world.write(format!("{PROJECT}/src/lib.rs"), "")?;
    let (_, log) = output(&mut world.cargo(PROJECT, "generate-lockfile --color=never"))?;
    // With no bracket, the words would also match a version that was passed over.
    ensure!(
        !log.contains("(requires Rust"),
        "a dependency needs a Rust after {rust}, so give it an upper bound:\n{log}"
    );
    Ok(())
}

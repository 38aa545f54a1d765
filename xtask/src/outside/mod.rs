//! `cargo xtask outside`: warpsmith as its users get it, from git and from packages.
//!
//! Builds are what takes the time, so each project meets as many awkward conditions as it can.

mod git;
mod packages;
mod versions;
mod world;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use self::world::{World, stdout};
use crate::shell::step;

pub fn run(rust: Option<PathBuf>) -> Result<()> {
    let start = Instant::now();
    let world = World::new(rust)?;
    if let Err(error) = try_all(&world) {
        eprintln!("The files are kept in {}", world.keep().display());
        return Err(error);
    }
    print!(
        "Both routes work, in {:.0?}, with {}",
        start.elapsed(),
        stdout(world.command("rustc").arg("-V"))?
    );
    Ok(())
}

fn try_all(world: &World) -> Result<()> {
    step("Choosing the newest versions of the dependencies", || {
        versions::suit_the_oldest_rust(world)
    })?;
    // The git route is first, as its `new` is to do the set-up.
    git::try_route(world)?;
    packages::try_route(world)
}

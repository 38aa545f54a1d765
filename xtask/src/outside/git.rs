//! The git route, in a project that stands alone.

use std::fs;

use anyhow::{Result, ensure};

use super::world::{CACHE, ORIGIN, World, at_once, expect, output, stdout};
use crate::shell::step;

const PROJECT: &str = "From Git";

pub fn try_route(world: &World) -> Result<()> {
    let url = format!("file://{}", world.at(ORIGIN).display());
    step("Installing from git", || {
        output(
            world
                .cargo("", "install --debug --locked cargo-warpsmith --git")
                .arg(&url),
        )
    })?;
    let installed = world.git("rev-parse HEAD")?;
    world.git("commit --allow-empty --message=Later")?;

    step("Making two projects at once, with the set-up", || {
        ensure!(!world.at(CACHE).exists());
        at_once([PROJECT, "twin"].map(|dir| {
            let mut new = world.cargo("", "warpsmith new");
            new.arg(dir);
            new
        }))?;
        expect(
            &stdout(&mut world.cargo("", "warpsmith doctor"))?,
            "ok       core",
        )
    })?;

    step("Adding the stock kernels to one, and fetching", || {
        let mut add = world.cargo(PROJECT, "add warpsmith-kernels --git");
        // The versions that were tested, whatever has been released since.
        fs::copy(
            world.at(ORIGIN).join("Cargo.lock"),
            world.at(PROJECT).join("Cargo.lock"),
        )?;
        output(add.args([&url, "--rev", installed.trim_end()]))?;
        output(&mut world.cargo(PROJECT, "fetch"))?;
        let manifest = fs::read_to_string(world.at(PROJECT).join("Cargo.toml"))?;
        let source = format!("rev = \"{}\"", installed.trim_end());
        ensure!(manifest.matches(&source).count() == 5, "{manifest}");
        Ok(())
    })?;

    step("Running and testing it, with the repository gone", || {
        fs::rename(world.at(ORIGIN), world.at("gone"))?;
        world.run_and_test(PROJECT)?;
        fs::rename(world.at("gone"), world.at(ORIGIN))?;
        anyhow::Ok(())
    })
}

//! The packaged route, in someone else's workspace.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use cargo_metadata::Package;

use super::world::{CACHE, CONFIG, ORIGIN, TARGET, World, at_once, expect, output, stdout};
use crate::package;
use crate::shell::step;

/// It is on resolver 1, because it names none.
const WORKSPACE: &str = "their workspace";
/// As with vendored crates, these lie in that workspace and are not members.
const UNPACKED: &str = "their workspace/vendor";
const PROJECT: &str = "their workspace/from packages";
const PAIR: &str = "their workspace/pair";

/// A program with two kernel crates: the new project, with a feature of its own, and the stock one.
const PAIR_MANIFEST: &str = r#"
[package]
name = "pair"
edition = "2024"

[dependencies]
from-packages = { path = "../from packages", features = ["doubled"] }
warpsmith = "*"
warpsmith-kernels = "*"
"#;

pub fn try_route(world: &World) -> Result<()> {
    step("Packaging and verifying every public crate", || {
        publish(world)
    })?;
    step("Installing from the packages", || {
        let mut install = world.cargo("", "install --debug --offline --force --path");
        output(install.arg(world.at(UNPACKED).join("cargo-warpsmith")))
    })?;
    world.write(format!("{WORKSPACE}/Cargo.toml"), "[workspace]\n")?;
    step("Running and testing a new project in a workspace", || {
        output(world.cargo("", "warpsmith new").arg(PROJECT))?;
        let manifest = fs::read_to_string(world.at(PROJECT).join("Cargo.toml"))?;
        expect(&manifest, "\nwarpsmith-std = \"")?;
        add_pair(world, &manifest)?;
        world.run_and_test(PROJECT)
    })?;
    step(
        "Building a program with two kernel crates, beside another build",
        || build_pair(world),
    )?;
    step("Documenting the stock kernels as docs.rs does", || {
        fs::remove_dir_all(world.at(CACHE))?;
        let mut doc = world.cargo(PAIR, "doc --offline --no-deps --package=warpsmith-kernels");
        output(doc.env("DOCS_RS", "1"))?;
        ensure!(!world.at(CACHE).exists(), "it built `core`");
        ensure!(
            world
                .at(TARGET)
                .join("doc/warpsmith_kernels/fn.vector_add.html")
                .exists()
        );
        Ok(())
    })?;
    step("Running that program with nothing else left", || {
        run_alone(world)
    })
}

/// Unpacks each package, and has cargo take it in place of a published one.
fn publish(world: &World) -> Result<()> {
    let (_, log) = output(&mut world.cargo(ORIGIN, &package::words()?))?;
    // Cargo tells of each test and example that a manifest excludes.
    let is_fine =
        |line: &str| !line.starts_with("warning") || line.starts_with("warning: ignoring");
    ensure!(log.lines().all(is_fine), "{log}");
    let mut config = format!("{CONFIG}[patch.crates-io]\n");
    for package in package::members()?.into_iter().filter(package::is_public) {
        unpack(world, &package)?;
        if package.name != "cargo-warpsmith" {
            config += &format!("{0}.path = \"{UNPACKED}/{0}\"\n", package.name);
        }
    }
    world.write("home/config.toml", &config)
}

/// Fails unless the package has all that a published one should.
fn unpack(world: &World, package: &Package) -> Result<()> {
    let folder = format!("{}-{}", package.name, package.version);
    let archive = world.at(TARGET).join(format!("package/{folder}.crate"));
    let dir = world.at(UNPACKED).join(package.name.as_str());
    fs::create_dir_all(&dir)?;
    output(
        Command::new("tar")
            .args(["--strip-components=1", "-xf"])
            .arg(archive)
            .current_dir(&dir),
    )?;

    for (file, part) in [
        ("README.md", format!("# {}\n", package.name).as_str()),
        ("LICENSE-APACHE", "Apache License"),
        ("LICENSE-MIT", "Permission is hereby granted"),
        ("Cargo.toml", "\nkeywords = "),
        ("Cargo.toml", "\ncategories = "),
        ("Cargo.toml", "\nrust-version = "),
    ] {
        let text = fs::read_to_string(dir.join(file)).unwrap_or_default();
        ensure!(
            text.contains(part),
            "{folder} has no {file} with `{}`",
            part.trim()
        );
    }
    Ok(())
}

/// `manifest` is the new project's, which gets a feature and a kernel that depends on it.
fn add_pair(world: &World, manifest: &str) -> Result<()> {
    let library = fs::read_to_string(world.at(PROJECT).join("src/lib.rs"))?;
    world.write(
        format!("{PROJECT}/src/lib.rs"),
        &(library + include_str!("pair/kernel.rs")),
    )?;
    world.write(
        format!("{PROJECT}/Cargo.toml"),
        &format!("{manifest}[features]\ndoubled = []\n"),
    )?;
    output(&mut world.cargo(WORKSPACE, "new pair"))?;
    world.write(format!("{PAIR}/Cargo.toml"), PAIR_MANIFEST)?;
    world.write(format!("{PAIR}/src/main.rs"), include_str!("pair/main.rs"))
}

/// Both builds compile the new project in the same folder, and only one has its feature.
fn build_pair(world: &World) -> Result<()> {
    let [_, ptx] = at_once([
        world.cargo(PAIR, "build --offline"),
        world.cargo(PROJECT, "warpsmith ptx ."),
    ])?;
    let kernel = ptx
        .split(".entry ")
        .find(|entry| entry.starts_with("increment("));
    ensure!(
        kernel.is_some_and(|kernel| !kernel.contains(".rn.f32")),
        "{ptx}"
    );
    Ok(())
}

fn run_alone(world: &World) -> Result<()> {
    let program = world.at("pair");
    fs::copy(world.at(TARGET).join("debug/pair"), &program)?;
    for dir in [WORKSPACE, TARGET, ORIGIN, "home"] {
        fs::remove_dir_all(world.at(dir))?;
    }
    let printed = stdout(Command::new(&program).current_dir("/").env_clear())?;
    ensure!(printed == "[23.0, 45.0]\n", "it printed {printed}");

    let system = [
        "linux-vdso.",
        "ld-linux",
        "libc.",
        "libdl.",
        "libgcc_s.",
        "libm.",
        "libpthread.",
        "librt.",
    ];
    for line in stdout(Command::new("ldd").arg(&program))?.lines() {
        ensure!(
            system.iter().any(|name| line.contains(name)),
            "it links to {}",
            line.trim()
        );
    }
    Ok(())
}

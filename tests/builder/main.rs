//! The builder, as a user's own `cargo build` meets it.

mod dependencies;
mod diagnostics;
mod outer;
mod paths;
mod pipelines;
mod rebuilds;
mod refusals;
mod resident;
mod settings;
mod sharing;
mod signatures;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use warpsmith_tests::without_paths;

const PRELUDE: &str = "use warpsmith_std::prelude::*;\n";

/// A kernel crate outside this workspace, in a folder with a space in its name.
struct Project(TempDir);

impl Project {
    /// `library` is the name that the crate gives to `warpsmith-std`.
    fn with(name: &str, library: &str, source: &str) -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let (std, builder) = (root.join("gpu/std"), root.join("host/builder"));
        let project = Self(TempDir::with_prefix("kernel crate ")?);
        let manifest = format!(
            r#"
            package = {{ name = "{name}", edition = "2024" }}
            features = {{ fast = [] }}
            dependencies.{library} = {{ package = "warpsmith-std", path = {std:?} }}
            build-dependencies.warpsmith-builder = {{ path = {builder:?} }}
            profile.dev.debug = "line-tables-only"
            [workspace]
            "#
        );
        fs::create_dir(project.0.path().join("src"))?;
        project.write("Cargo.toml", &manifest)?;
        project.write("Cargo.lock", &fs::read_to_string(root.join("Cargo.lock"))?)?;
        project.write("build.rs", "fn main() { warpsmith_builder::embed(); }")?;
        project.write("src/lib.rs", source)?;
        Ok(project)
    }

    fn new(name: &str, source: &str) -> Result<Self> {
        Self::with(name, "warpsmith-std", &format!("{PRELUDE}{source}"))
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.0.path().join(file), text)?)
    }

    /// Puts a line at the top of the manifest.
    fn configure(&self, line: &str) -> Result<()> {
        let manifest = fs::read_to_string(self.0.path().join("Cargo.toml"))?;
        self.write("Cargo.toml", &format!("{line}\n{manifest}"))
    }

    fn build(&self, args: &[&str]) -> Result<(bool, String)> {
        self.cargo("build", args)
    }

    fn command(&self, subcommand: &str) -> Command {
        // This workspace's target folder already has the dependencies.
        let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args([subcommand, "--offline", "--color=never"])
            .env("CARGO_TARGET_DIR", target_dir)
            .current_dir(self.0.path());
        cargo
    }

    fn cargo(&self, subcommand: &str, args: &[&str]) -> Result<(bool, String)> {
        output(self.command(subcommand).args(args))
    }

    fn failure(&self) -> Result<String> {
        let (passed, output) = self.build(&[])?;
        assert!(!passed && !output.contains("panicked at"), "{output}");
        Ok(output)
    }

    /// Builds, and returns the PTX that was embedded for the kernel `k`.
    fn ptx(&self, args: &[&str]) -> Result<String> {
        Ok(fs::read_to_string(self.ptx_dir(args)?.join("k.ptx"))?)
    }

    /// The same without its paths, which could hold any word or number.
    fn code(&self, args: &[&str]) -> Result<String> {
        Ok(without_paths(&self.ptx(args)?))
    }

    fn ptx_dir(&self, args: &[&str]) -> Result<PathBuf> {
        Self::ptx_dir_of(self.command("build").args(args))
    }

    fn ptx_dir_of(build: &mut Command) -> Result<PathBuf> {
        let (passed, output) = output(build.arg("--message-format=json"))?;
        assert!(
            passed && !output.contains(r#""level":"warning""#),
            "{output}"
        );
        // A dependency with kernels has a folder too, and its build script may end last.
        let rests = output.split(r#"["WARPSMITH_PTX_DIR",""#).skip(1);
        let mut dirs = rests.map(|rest| PathBuf::from(rest.split('"').next().unwrap()));
        Ok(dirs.find(|dir| dir.join("k.ptx").exists()).unwrap())
    }
}

/// A crate with no kernels and no dependencies.
fn plain(name: &str) -> Result<Project> {
    let project = Project::new(name, "")?;
    project.write(
        "Cargo.toml",
        &format!("package = {{ name = \"{name}\", edition = \"2024\" }}"),
    )?;
    project.write("build.rs", "fn main() {}")?;
    project.write("src/lib.rs", "#![no_std]")?;
    Ok(project)
}

/// Builds a crate in which each kernel has one line that ends with a comment. That is part of the error that must point there.
fn each_is_refused(name: &str, source: &str) -> Result<()> {
    let output = Project::with(name, "warpsmith-std", source)?.failure()?;
    let expected = source.lines().zip(1..).filter_map(|(line, number)| {
        let (code, remedy) = line.split_once("// ")?;
        (!code.is_empty()).then_some((number, remedy))
    });
    let expected = Vec::from_iter(expected);
    assert_eq!(expected.len(), source.matches("#[kernel]").count());

    let is_missing = |&&(number, remedy): &&(u32, &str)| {
        let place = format!("lib.rs:{number}:");
        let mut errors = output.lines().zip(output.lines().skip(1));
        !errors.any(|(message, arrow)| message.contains(remedy) && arrow.contains(&place))
    };
    let missing = Vec::from_iter(expected.iter().filter(is_missing));
    assert!(missing.is_empty(), "{missing:#?} are not in:\n{output}");
    Ok(())
}

/// Returns whether it passed, and all that it printed.
fn output(command: &mut Command) -> Result<(bool, String)> {
    let output = command.output()?;
    Ok((
        output.status.success(),
        String::from_utf8([output.stderr, output.stdout].concat())?,
    ))
}

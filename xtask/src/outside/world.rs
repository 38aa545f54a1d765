//! A user's machine in a temporary folder: it has its own cargo home and cache, both empty.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::shell::root;

/// A repository with the files of this one, committed or not.
pub const ORIGIN: &str = "the origin";
pub const TARGET: &str = "far/from/any project/target";
pub const CACHE: &str = "cache";

/// Nothing is optimised or has debug information, which is quickest and lets builds share the most.
pub const CONFIG: &str = r#"
build.incremental = false
profile.dev.debug = false
profile.dev.package.warpsmith-emulator.opt-level = 0
profile.dev.package.warpsmith-ptx.opt-level = 0
"#;

/// What the program of a new project prints, after its device.
const PRINTED: &str = "[-1.0, 0.0, 3.0, 6.0]\n";

pub struct World {
    dir: TempDir,
    path: OsString,
}

impl World {
    pub fn new(rust: Option<PathBuf>) -> Result<Self> {
        let rust = match rust {
            Some(dir) => std::path::absolute(dir)?,
            None => stdout(Command::new("rustc").arg("--print=sysroot"))?
                .trim_end()
                .into(),
        };
        let bin = rust.join("bin");
        ensure!(
            bin.join("cargo").is_file(),
            "{} has no cargo",
            bin.display()
        );
        let path = env::var_os("PATH").unwrap_or_default();
        let world = Self {
            dir: TempDir::with_prefix("a user ")?,
            path: env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?,
        };
        world.write("home/config.toml", CONFIG)?;
        world.commit()?;
        Ok(world)
    }

    fn commit(&self) -> Result<()> {
        let mut list = Command::new("git");
        list.args([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ]);
        for name in stdout(list.current_dir(root()))?.split_terminator('\0') {
            let (from, to) = (root().join(name), self.at(ORIGIN).join(name));
            fs::create_dir_all(to.parent().unwrap_or(&to))?;
            if let Ok(target) = from.read_link() {
                std::os::unix::fs::symlink(target, to)?;
            } else if from.exists() {
                fs::copy(from, to)?;
            }
        }
        for words in ["init", "add --all", "commit --message=Copy"] {
            self.git(words)?;
        }
        Ok(())
    }

    /// Leaves the folder in place, and returns it.
    pub fn keep(self) -> PathBuf {
        self.dir.keep()
    }

    pub fn at(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> Result<()> {
        let path = self.at(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, text)?)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let is_set_by_cargo = |name: &str| name.starts_with("CARGO") || name == "RUSTC";
            if name.to_str().is_some_and(is_set_by_cargo) {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&self.dir)
            .env("PATH", &self.path)
            .env("CARGO_HOME", self.at("home"))
            .env("CARGO_TARGET_DIR", self.at(TARGET))
            .env("WARPSMITH_CACHE_DIR", self.at(CACHE))
            // The layout that is the default from Cargo 1.100 on. The test suite has the older one.
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")
            // No GPU has either of these.
            .env(
                "RUSTFLAGS",
                "-Ctarget-cpu=native -Clink-arg=-Wl,--as-needed",
            );
        command
    }

    /// Cargo in `dir`, with the arguments that `words` spells.
    pub fn cargo(&self, dir: impl AsRef<Path>, words: &str) -> Command {
        let mut cargo = self.command("cargo");
        let dir = self.at(dir);
        // The target folder is far from every project.
        cargo.env("WARPSMITH_PROJECT_DIR", &dir);
        cargo.current_dir(dir).args(words.split(' '));
        cargo
    }

    pub fn git(&self, words: &str) -> Result<String> {
        let mut git = self.command("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args([
            "-c",
            "user.name=A user",
            "-c",
            "user.email=user@example.invalid",
        ]);
        stdout(git.current_dir(self.at(ORIGIN)).args(words.split(' ')))
    }

    /// What a newcomer does in a new project.
    pub fn run_and_test(&self, project: &str) -> Result<()> {
        let (printed, log) = output(&mut self.cargo(project, "run --offline"))?;
        ensure!(
            printed.starts_with("Device: ") && printed.ends_with(PRINTED),
            "{printed}"
        );
        ensure!(
            !log.contains("warning: warpsmith") && !log.contains("the GPU"),
            "{log}"
        );
        ensure!(
            !self.at(TARGET).join("debug/deps").exists(),
            "cargo used its older layout"
        );
        let (_, log) = output(&mut self.cargo(project, "build --offline"))?;
        ensure!(!log.contains("Compiling"), "nothing had changed:\n{log}");
        let printed = stdout(&mut self.cargo(project, "test --offline"))?;
        expect(&printed, "activate_matches_the_cpu ... ok")
    }
}

/// Returns the standard output and error of a command that must succeed.
pub fn output(command: &mut Command) -> Result<(String, String)> {
    let words = Vec::from_iter(command.get_args().map(OsStr::to_string_lossy)).join(" ");
    let words = format!("{} {words}", command.get_program().display());
    let output = command
        .output()
        .with_context(|| format!("could not run `{words}`"))?;
    let [out, err] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(
        output.status.success(),
        "`{words}` ended with {}:\n{err}{out}",
        output.status
    );
    Ok((out, err))
}

pub fn stdout(command: &mut Command) -> Result<String> {
    Ok(output(command)?.0)
}

/// Runs two commands side by side, and returns the standard output of each.
pub fn at_once([mut first, mut second]: [Command; 2]) -> Result<[String; 2]> {
    let first = thread::spawn(move || stdout(&mut first));
    let second = stdout(&mut second);
    Ok([first.join().expect("it only runs a program")?, second?])
}

pub fn expect(text: &str, part: &str) -> Result<()> {
    ensure!(text.contains(part), "`{part}` is missing from:\n{text}");
    Ok(())
}

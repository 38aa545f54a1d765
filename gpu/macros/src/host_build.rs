//! The cargo command that this compiler is part of. Cargo tells a compiler nothing of it, so it is
//! read from Linux's `/proc`.

use std::fs;
use std::iter::successors;
use std::path::PathBuf;
use std::process::Command;

const BUILDS: [&str; 10] = [
    "build", "b", "check", "c", "run", "r", "rustc", "doc", "d", "fix",
];
const TESTS: [&str; 3] = ["test", "t", "bench"];
/// The options that bring in dev-dependencies begin with these.
const DEV_TARGETS: [&str; 4] = ["--all-targets", "--test", "--example", "--bench"];
/// The options that decide the features, which `cargo tree` has too.
const FLAGS: [&str; 4] = [
    "--workspace",
    "--all",
    "--all-features",
    "--no-default-features",
];
const OPTIONS: [&str; 9] = [
    "-p",
    "--package",
    "--exclude",
    "-F",
    "--features",
    "--manifest-path",
    "--target",
    "--config",
    "-Z",
];

pub struct HostBuild {
    cargo: PathBuf,
    dir: PathBuf,
    selection: Selection,
}

/// What decides the features of a build.
#[derive(Debug, Default, PartialEq)]
struct Selection {
    args: Vec<String>,
    has_dev_dependencies: bool,
}

impl HostBuild {
    pub fn find() -> Option<Self> {
        let parent = |process: &PathBuf| {
            let status = fs::read_to_string(process.join("status")).ok()?;
            let id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
            Some(process.with_file_name(id.trim()))
        };
        // There may be wrappers between the two.
        let (cargo, process) =
            successors(Some("/proc/self".into()), parent).find_map(|process| {
                let program = fs::read_link(process.join("exe")).ok()?;
                program.ends_with("cargo").then_some((program, process))
            })?;
        let command = fs::read_to_string(process.join("cmdline")).ok()?;
        Some(Self {
            cargo,
            dir: process.join("cwd").read_link().ok()?,
            selection: Selection::parse(command.split('\0').skip(1))?,
        })
    }

    /// A line for each crate of the program, as `PACKAGE|FEATURES`, and one for each feature that a
    /// manifest asks for, as `NAME feature "FEATURE"`. What only `pruned` depend on is left out.
    pub fn tree(&self, pruned: &[&str]) -> Option<String> {
        let mut cargo = Command::new(&self.cargo);
        cargo
            .current_dir(&self.dir)
            .args([
                "tree",
                "--frozen",
                "--color=never",
                "--prefix=none",
                "--format={p}|{f}",
            ])
            .arg("--edges=normal,features,no-proc-macro")
            .args(self.selection.has_dev_dependencies.then_some("--edges=dev"))
            .args(pruned.iter().map(|name| format!("--prune={name}")))
            .args(&self.selection.args);
        let output = cargo
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        String::from_utf8(output.stdout).ok()
    }
}

impl Selection {
    /// Returns `None` for an alias or for `install`, whose packages `cargo tree` would not find.
    fn parse<'a>(words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (mut selection, mut subcommand) = (Self::default(), None);
        let mut words = words.take_while(|&word| word != "--");
        while let Some(word) = words.next() {
            let has_value = |option: &&str| {
                let value = word.strip_prefix(option);
                value.is_some_and(|value| option.len() == 2 || value.starts_with('='))
            };
            if OPTIONS.contains(&word) {
                selection
                    .args
                    .extend([word, words.next()?].map(str::to_owned));
            } else if FLAGS.contains(&word) || OPTIONS.iter().any(has_value) {
                selection.args.push(word.to_owned());
            } else if word == "--color" {
                words.next();
            } else if word.starts_with('-') {
                selection.has_dev_dependencies |=
                    DEV_TARGETS.iter().any(|start| word.starts_with(start));
            } else {
                subcommand.get_or_insert(word);
            }
        }
        let is_test = TESTS.contains(&subcommand?);
        selection.has_dev_dependencies |= is_test;
        (is_test || BUILDS.contains(&subcommand?)).then_some(selection)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_feature_or_a_package_is_kept() {
        for (command, args, has_dev_dependencies) in [
            ("--color never b -r -F a/x -Fb/y", "-F a/x -Fb/y", false),
            (
                "run --target-dir test -papp --features=a/x -- -p 1",
                "-papp --features=a/x",
                false,
            ),
            (
                "t --workspace --exclude a name",
                "--workspace --exclude a",
                true,
            ),
            ("check --example=e --all-features", "--all-features", true),
        ] {
            let args = args.split(' ').map(str::to_owned).collect();
            let expected = Selection {
                args,
                has_dev_dependencies,
            };
            assert_eq!(Selection::parse(command.split(' ')), Some(expected));
        }
        assert_eq!(Selection::parse(["xtask", "test"].into_iter()), None);
    }
}

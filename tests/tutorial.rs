//! Follows the tutorial as a reader would.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use warpsmith_tests::assert_mentions;

const PAGE: &str = include_str!("../docs/tutorial.md");

#[test]
fn the_tutorials_project_passes_its_test() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folder = tempfile::tempdir()?;
    let project = folder.path();

    let pieces: Vec<_> = PAGE.split("```").collect();
    for [prose, block] in pieces.as_chunks().0 {
        let name = prose
            .trim_end()
            .lines()
            .last()
            .context("a block has no name above it")?;
        let (path, (_, code)) = (
            project.join(name.trim_matches('`')),
            block.split_once('\n').unwrap_or_default(),
        );
        fs::create_dir_all(path.parent().unwrap_or(project))?;
        fs::write(path, code.replace("../warpsmith", &root.to_string_lossy()))?;
    }
    fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock"))?;

    // A folder that lasts, so that a second run is quick.
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["test", "--offline", "--color=never"])
        .env("CARGO_TARGET_DIR", dir);
    let output = cargo.current_dir(project).output()?;
    let text = String::from_utf8([output.stderr, output.stdout].concat())?;
    assert!(
        output.status.success() && !text.contains("warning"),
        "{text}"
    );
    assert_mentions(text, &["it_matches_the_cpu ... ok"]);
    Ok(())
}

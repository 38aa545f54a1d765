//! Follows the tutorial as a reader would.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{output, root, run};

const PAGE: &str = include_str!("../../../../docs/tutorial.md");

#[test]
fn the_tutorials_project_runs_and_passes_its_tests() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (passed, text) = run(&["new", "descent"], |tool| tool.current_dir(&folder))?;
    assert!(passed, "{text}");
    let project = folder.path().join("descent");
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock"))?;

    // A block of Rust goes at the end of the file that is named last before it.
    let pieces: Vec<_> = PAGE.split("```").collect();
    let mut printed = None;
    for [prose, block] in pieces.as_chunks().0 {
        if let Some(code) = block.strip_prefix("rust") {
            let name = prose.rsplit('`').nth(1).context("a block has no file")?;
            let mut file = File::options()
                .create(true)
                .append(true)
                .open(project.join(name))?;
            file.write_all(code.as_bytes())?;
        }
        printed = printed.or(block.strip_prefix("text\n"));
    }

    let cargo = |subcommand| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args([subcommand, "--offline", "--color=never"])
            // With these, this workspace's target folder already has most of the dependencies.
            .env(
                "CARGO_TARGET_DIR",
                Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap(),
            )
            .env("CARGO_PROFILE_DEV_DEBUG", "line-tables-only")
            .env("WARPSMITH_DEVICE", "emulator");
        let (passed, text) = output(cargo.current_dir(&project))?;
        assert!(passed && !text.contains("warning"), "{text}");
        anyhow::Ok(text)
    };
    let text = cargo("test")?;
    for test in ["activate_matches_the_cpu", "descend_matches_the_cpu"] {
        assert!(text.contains(&format!("{test} ... ok")), "{text}");
    }
    let text = cargo("run")?;
    assert!(
        text.starts_with(printed.context("the page shows no output")?),
        "{text}"
    );
    Ok(())
}

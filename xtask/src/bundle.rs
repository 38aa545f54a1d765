//! `cargo xtask bundle`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::EXAMPLES;
use crate::shell::{self, Programs};

const SCRIPT: &str = include_str!("run.sh");
/// The tests and benchmarks, and the names that `run.sh` knows them by.
const PROGRAMS: [(&str, &str); 3] = [
    ("device", "test-device"),
    ("ptx", "test-ptx"),
    ("bench", "bench"),
];
const MOST_MIB: u64 = 50;

pub fn run(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("could not create {}", dir.display()))?;
    let is_ours = dir.join("run.sh").exists() && dir.join(PROGRAMS[0].1).exists();
    ensure!(
        is_ours || fs::read_dir(dir)?.next().is_none(),
        "{} has other files in it: name a new or empty folder",
        dir.display()
    );

    let built = Programs::build(
        "--release --test=device --test=ptx --bench=bench --examples --bin=cargo-warpsmith",
    )?;
    let mut bytes = 0;
    for (target, name) in PROGRAMS {
        bytes += fs::copy(built.get(target)?, dir.join(name))?;
    }
    // `run.sh` runs all that is in this folder, so an earlier bundle's must go.
    let examples = dir.join("examples");
    if examples.exists() {
        fs::remove_dir_all(&examples)?;
    }
    fs::create_dir(&examples)?;
    let examples = EXAMPLES.map(|name| (name, &*examples));
    // Only the tests and benchmarks need their symbols, for backtraces.
    for (name, dir) in [("demo", dir), ("cargo-warpsmith", dir)]
        .into_iter()
        .chain(examples)
    {
        let stripped = dir.join(name);
        shell::run(
            Command::new("strip")
                .arg(built.get(name)?)
                .arg("-o")
                .arg(&stripped),
        )?;
        bytes += stripped.metadata()?.len();
    }
    let script = dir.join("run.sh");
    fs::write(&script, SCRIPT)?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;

    let mib = bytes.div_ceil(1 << 20);
    ensure!(
        mib < MOST_MIB,
        "the bundle has {mib} MiB, and must stay under {MOST_MIB}"
    );
    println!(
        "Wrote {mib} MiB. Copy the folder to a GPU machine, and run {} there.",
        script.display()
    );
    Ok(())
}

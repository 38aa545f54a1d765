//! `cargo xtask bundle`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::EXAMPLES;
use crate::fuzz::{BATCH, Batch};
use crate::shell::{self, Programs, build, strip};

const SCRIPT: &str = include_str!("run.sh");
/// The tests and benchmarks, and the names that `run.sh` knows them by.
const PROGRAMS: [(&str, &str); 3] = [
    ("device", "test-device"),
    ("ptx", "test-ptx"),
    ("bench", "bench"),
];
/// Most of a program is the text of its PTX, which packs well.
const ARCHIVE: &str = "programs.tar.xz";
const MOST_MIB: u64 = 50;

pub fn run(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("could not create {}", dir.display()))?;
    let is_ours = dir.join("run.sh").exists() && dir.join(ARCHIVE).exists();
    ensure!(
        is_ours || fs::read_dir(dir)?.next().is_none(),
        "{} has other files in it: name a new or empty folder",
        dir.display()
    );

    let built = Programs::of(&mut build(
        "--release --test=device --test=ptx --bench=bench --examples --bin=camera --bin=optics --bin=cargo-warpsmith",
    ))?;
    let staged = tempfile::tempdir()?;
    let (programs, examples) = (staged.path(), staged.path().join("examples"));
    for (target, name) in PROGRAMS {
        fs::copy(built.get(target)?, programs.join(name))?;
    }
    fs::create_dir(&examples)?;
    let examples = EXAMPLES.map(|name| (name, &*examples));
    // Only the tests and benchmarks need their symbols, for backtraces.
    for (name, dir) in [("demo", programs), ("cargo-warpsmith", programs)]
        .into_iter()
        .chain(examples)
    {
        strip(built.get(name)?, &dir.join(name))?;
    }
    let random = Batch {
        seed: 0,
        count: BATCH,
    };
    strip(&random.build(Some(""))?, &programs.join("fuzz"))?;
    let archive = std::path::absolute(dir.join(ARCHIVE))?;
    shell::run(
        Command::new("tar")
            .env("XZ_OPT", "-2 --threads=0")
            .arg("-cJf")
            .arg(&archive)
            .arg(".")
            .current_dir(programs),
    )?;
    let script = dir.join("run.sh");
    fs::write(&script, SCRIPT)?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;

    let mib = archive.metadata()?.len().div_ceil(1 << 20);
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

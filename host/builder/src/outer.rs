//! The host build that a kernel crate's build script is part of. Cargo tells a build script nothing
//! about it, yet the GPU's build should have the same versions and configuration.

use std::fs;
use std::path::{Path, PathBuf};

/// The lock file of the project that uses `package`. That project usually holds the target folder,
/// and is otherwise where its cargo was started.
pub fn lock_file(target_dir: &Path, package: &str) -> Option<PathBuf> {
    let entry = format!("name = \"{package}\"");
    let started_in = process().and_then(|process| fs::read_link(process.join("cwd")).ok());
    (target_dir.ancestors().take(3))
        .chain(started_in.iter().flat_map(|dir| dir.ancestors()))
        .map(|dir| dir.join("Cargo.lock"))
        .find(|path| {
            fs::read_to_string(path).is_ok_and(|text| text.lines().any(|line| line == entry))
        })
}

/// Whether it is a `cargo install`, which by default follows no lock file.
pub fn is_install() -> bool {
    let command = process().and_then(|process| fs::read(process.join("cmdline")).ok());
    command.is_some_and(|command| {
        command
            .split(|&byte| byte == 0)
            .any(|word| word == b"install")
    })
}

/// The folder that describes cargo's process.
fn process() -> Option<PathBuf> {
    cfg_select! {
        target_os = "linux" => Some(format!("/proc/{}", std::os::unix::process::parent_id()).into()),
        _ => None,
    }
}

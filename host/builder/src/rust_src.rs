//! Finds or installs `rust-src`, the only piece that a stable toolchain may lack.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::error::io;
use crate::os::{list, lock, run, shell_words, var};
use crate::{Error, Result, Toolchain};

const LIBRARY: &str = "lib/rustlib/src/rust/library";

pub fn find(toolchain: &Toolchain) -> Result<PathBuf> {
    let in_toolchain = toolchain.root.join(LIBRARY);
    if in_toolchain.join("core/src/lib.rs").is_file() {
        return Ok(in_toolchain);
    }
    // micromamba writes a package's record last, so an interrupted install has none.
    let prefix = conda_prefix(toolchain);
    let records = list(&prefix.join("conda-meta")).unwrap_or_default();
    let mut names = records.iter().filter_map(|record| record.file_name());
    if names.any(|name| name.to_string_lossy().starts_with("rust-src-")) {
        return Ok(prefix.join(LIBRARY));
    }
    let command = shell_words(&installer(toolchain)?);
    Err(Error::NoRustSrc {
        version: toolchain.version().to_owned(),
        command,
    })
}

pub fn install(toolchain: &Toolchain) -> Result<PathBuf> {
    find(toolchain).or_else(|_| {
        let _lock = lock(&toolchain.cache)?;
        if find(toolchain).is_err() {
            let prefix = conda_prefix(toolchain);
            if prefix.exists() {
                fs::remove_dir_all(&prefix).map_err(io("clear", &prefix))?;
            }
            run(&mut installer(toolchain)?)?;
        }
        find(toolchain)
    })
}

fn conda_prefix(toolchain: &Toolchain) -> PathBuf {
    toolchain
        .cache
        .join(format!("rust-src-{}", toolchain.version()))
}

fn installer(toolchain: &Toolchain) -> Result<Command> {
    let version = toolchain.version();
    let may_install = var("RUSTUP_AUTO_INSTALL").is_none_or(|value| value != "0");
    if let Some(name) = toolchain
        .root
        .file_name()
        .filter(|_| toolchain.is_rustups() && may_install && on_path("rustup"))
    {
        let mut rustup = Command::new("rustup");
        rustup
            .args(["component", "add", "rust-src", "--toolchain"])
            .arg(name);
        Ok(rustup)
    } else if on_path("micromamba") {
        let mut micromamba = Command::new("micromamba");
        micromamba.args([
            "create",
            "--yes",
            "--no-deps",
            "--override-channels",
            "-c",
            "conda-forge",
            "-p",
        ]);
        micromamba
            .arg(conda_prefix(toolchain))
            .arg(format!("rust-src={version}"));
        Ok(micromamba)
    } else {
        Err(Error::NoInstaller {
            version: version.to_owned(),
        })
    }
}

fn on_path(program: &str) -> bool {
    var("PATH").is_some_and(|path| env::split_paths(&path).any(|dir| dir.join(program).is_file()))
}

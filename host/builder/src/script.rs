//! What cargo and a build script tell each other.
//!
//! Directives have one colon, since a package whose `rust-version` is before 1.77 may not use two.

use std::env;
use std::path::{Path, PathBuf};

use crate::inputs::Inputs;
use crate::os::var;
use crate::remap::Remaps;
use crate::{CudaBuilder, Result, Toolchain};

/// `cargo run` and `cargo test` may set `OUT_DIR` too, but only a build script has `NUM_JOBS`.
pub fn out_dir() -> Option<PathBuf> {
    var("NUM_JOBS").and(var("OUT_DIR")).map(PathBuf::from)
}

/// docs.rs needs no PTX, and has nowhere to build `core`.
pub fn is_on_docs_rs() -> bool {
    println!("cargo:rerun-if-env-changed=DOCS_RS");
    var("DOCS_RS").is_some()
}

/// Has cargo run the script again when this file changes, and every time while it is missing.
pub fn watch_file(file: &Path) {
    println!("cargo:rerun-if-changed={}", file.display());
}

/// Has cargo run the script again when any of these changes.
pub fn watch(inputs: &Inputs) {
    inputs.files.iter().for_each(|file| watch_file(file));
    for variable in &inputs.variables {
        println!("cargo:rerun-if-env-changed={variable}");
    }
}

pub fn warn(warning: &str) {
    match out_dir() {
        Some(_) => println!("cargo:warning={warning}"),
        None => eprintln!("warning: {warning}"),
    }
}

/// The toolchain in use, after a warning if it is not a verified one.
pub fn toolchain() -> Result<Toolchain> {
    let toolchain = Toolchain::detect()?;
    toolchain.warning().inspect(|warning| warn(warning));
    Ok(toolchain)
}

impl CudaBuilder {
    /// Takes the target folder of the host's build, and its way of naming source files.
    pub(crate) fn follow_host(&mut self, out_dir: Option<&Path>) {
        self.outer_target_dir = out_dir.map(|dir| outer_target_dir(dir).into());
        self.remaps = Remaps::among(&env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default());
        let is = |name, value: &str| var(name).is_some_and(|found| found == value);
        self.has_relative_paths = is("PROFILE", "release") || is("DEBUG", "false");
    }
}

/// A folder for the kernel crates of a build to share, so that the macros are compiled once. Cargo
/// names only `OUT_DIR`, which serves too, but more slowly, unless it is in `<target>/<profile>/build`.
fn outer_target_dir(out_dir: &Path) -> &Path {
    let build = out_dir
        .ancestors()
        .take(4)
        .find(|dir| dir.ends_with("build"));
    build
        .and_then(|build| build.parent()?.parent())
        .unwrap_or(out_dir)
}

//! `CudaBuilder` as a rust-cuda project meets it, outside this workspace.

#![allow(unsafe_code)]

mod dialect;
mod options;
mod scripts;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;
use warpsmith::{Arg, Device, LaunchConfig};
use warpsmith_builder::CudaBuilder;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A workspace with a kernel crate in `kernels`.
struct Project(TempDir);

impl Project {
    /// Tests share a target folder, so each gives its crate a name of its own.
    fn with(name: &str, dependencies: &str, source: &str) -> Result<Self> {
        let project = Self(TempDir::with_prefix("rust-cuda project ")?);
        // This workspace's target folder already has the dependencies.
        let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let manifest = format!(
            r#"
            package = {{ name = "{name}", edition = "2021" }}
            lib.crate-type = ["cdylib", "rlib"]
            features.double = []
            [dependencies]
            {dependencies}
            "#
        );
        project.write(
            ".cargo/config.toml",
            &format!("build.target-dir = {target_dir:?}"),
        )?;
        project.write(
            "Cargo.toml",
            r#"workspace = { members = ["kernels"], resolver = "2" }"#,
        )?;
        project.lock()?;
        project.write("kernels/Cargo.toml", &manifest)?;
        project.write("kernels/src/lib.rs", source)?;
        Ok(project)
    }

    fn new(name: &str, source: &str) -> Result<Self> {
        Self::with(name, &library(), &format!("use cuda_std::*;\n{source}"))
    }

    /// The versions that this workspace tests. Cargo drops those that the manifests do not need yet.
    fn lock(&self) -> Result<()> {
        let lock = fs::read_to_string(root().join("Cargo.lock"))?;
        self.write("Cargo.lock", &lock)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        fs::create_dir_all(self.path(file).parent().unwrap())?;
        Ok(fs::write(self.path(file), text)?)
    }

    fn builder(&self) -> CudaBuilder {
        CudaBuilder::new(self.path("kernels"))
    }

    fn ptx(&self, options: impl FnOnce(CudaBuilder) -> CudaBuilder) -> Result<String> {
        Ok(fs::read_to_string(options(self.builder()).build()?)?)
    }
}

fn library() -> String {
    let path = root().join("gpu/std");
    format!(r#"cuda_std = {{ package = "warpsmith-std", path = {path:?} }}"#)
}

fn builder() -> String {
    let path = root().join("host/builder");
    format!(r#"cuda_builder = {{ package = "warpsmith-builder", path = {path:?} }}"#)
}

/// What one thread of the kernel `k` makes of the data.
fn run<T: bytemuck::Pod>(ptx: &str, data: &[T]) -> Result<Vec<T>> {
    let device = Device::emulator()?;
    let (stream, function) = (device.stream()?, device.load(ptx)?.function("k")?);
    let mut data = stream.upload(data)?;
    // SAFETY: the emulator checks each access.
    unsafe {
        stream.launch_raw(
            &function,
            LaunchConfig::new(1, 1),
            &[Arg::pointer_mut(&mut data)],
        )?
    };
    Ok(stream.download(&data)?)
}

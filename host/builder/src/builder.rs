//! The steps from a kernel crate to PTX.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::bitcode::Bitcode;
use crate::error::io;
use crate::failure::Failure;
use crate::finish::{FastMathOptions, Program, Settings};
use crate::inputs::Inputs;
use crate::outputs::Outputs;
use crate::package::Package;
use crate::remap::Remaps;
use crate::{Arch, Result, Toolchain, cargo, script, sysroot};

/// What rust-cuda gives every crate. One that says `no_std` itself then has the attribute twice.
const DIALECT: [&str; 4] = [
    "-Zcrate-attr=no_std",
    "-Aunused_attributes",
    "-Aclippy::duplicated_attributes",
    "-Aexplicit_builtin_cfgs_in_flags",
];

/// Compiles a kernel crate from outside it.
///
/// ```no_run
/// use warpsmith_builder::{Arch, CudaBuilder};
///
/// let ptx = CudaBuilder::new("kernels").arch(Arch::SM_90).compile()?;
/// # Ok::<(), warpsmith_builder::Error>(())
/// ```
///
/// In a build script it stands in for rust-cuda's builder:
///
/// ```no_run
/// use warpsmith_builder::{CudaBuilder, NvvmArch};
///
/// CudaBuilder::new("kernels").arch(NvvmArch::Compute80).copy_to("kernels.ptx").build()?;
/// # Ok::<(), warpsmith_builder::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CudaBuilder {
    dir: PathBuf,
    pub(crate) arch: Arch,
    pub(crate) is_release: bool,
    pub(crate) has_lines: bool,
    pub(crate) fast_math: FastMathOptions,
    pub(crate) outputs: Outputs,
    /// Whether every crate gets rust-cuda's `no_std` and target features. If this is not set, they
    /// do unless the kernel crate embeds its own PTX.
    pub(crate) is_dialect: Option<bool>,
    pub(crate) outer_target_dir: Option<PathBuf>,
    pub(crate) cargo_args: Vec<String>,
    pub(crate) remaps: Remaps,
    /// Whether the PTX names source files by relative paths, as a program that is shipped should.
    pub(crate) has_relative_paths: bool,
}

impl CudaBuilder {
    /// A builder for the crate whose `Cargo.toml` is in `dir`.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        Self {
            dir: dir.as_ref().to_owned(),
            arch: Arch::SM_75,
            is_release: true,
            has_lines: true,
            fast_math: FastMathOptions::default(),
            outputs: Outputs::default(),
            is_dialect: None,
            outer_target_dir: None,
            cargo_args: Vec::new(),
            remaps: Remaps::default(),
            has_relative_paths: false,
        }
    }

    /// The architecture that is compiled for.
    pub(crate) fn target(&self) -> Arch {
        self.arch.max(Arch::SM_75)
    }

    /// Returns one PTX module with all the crate's kernels. [`build`](Self::build) writes it to a file.
    ///
    /// A crate with the builder among its build dependencies is compiled as [`embed`](crate::embed())
    /// does it, and any other as `build` does.
    pub fn compile(&self) -> Result<String> {
        let toolchain = script::toolchain()?;
        self.finish(&toolchain, &self.program(&toolchain)?.0)
    }

    /// A `cargo clippy` command that checks the crate as the GPU sees it, which the host's clippy
    /// does not.
    pub fn clippy(&self) -> Result<Command> {
        let toolchain = Toolchain::detect()?;
        self.cargo(&toolchain, &self.package(&toolchain)?, "clippy")
    }

    /// Returns the program, and what went into it.
    pub(crate) fn program(&self, toolchain: &Toolchain) -> Result<(Program, Inputs), Failure> {
        let llvm = toolchain.llvm()?;
        let package = self.package(toolchain)?;
        let routines = sysroot::ensure(toolchain)?.join(sysroot::ROUTINES);
        let routines = fs::read(&routines).map_err(io("read", &routines))?;
        let (bitcode, inputs) = Bitcode::compile(self, toolchain, &package)?;
        let mut libraries = vec![toolchain.rust_src()?, "/rustc".into()];
        libraries.extend(inputs.libraries.iter().cloned());
        let with_remapped = |dirs: &[PathBuf]| {
            let remapped = dirs.iter().filter_map(|dir| self.remaps.apply(dir));
            Vec::from_iter(remapped.chain(dirs.iter().cloned()))
        };
        let settings = Settings {
            libraries: with_remapped(&libraries),
            float_methods: with_remapped(&bitcode.float_methods),
            bases: match self.has_relative_paths {
                true => bitcode.bases,
                false => Vec::new(),
            },
            has_lines: self.has_lines,
            fast_math: self.fast_math,
        };
        let program = Program::new(&llvm, &bitcode.bytes, &routines, &settings)?;
        Ok((program, inputs))
    }

    pub(crate) fn package(&self, toolchain: &Toolchain) -> Result<Package> {
        Package::find(toolchain, &self.dir, self.outer_target_dir.as_deref())
    }

    pub(crate) fn cargo(
        &self,
        toolchain: &Toolchain,
        package: &Package,
        subcommand: &str,
    ) -> Result<Command> {
        let sysroot = sysroot::ensure(toolchain)?;
        let mut rustflags = self.remaps.flags();
        if self.is_dialect.unwrap_or(!package.embeds) {
            rustflags.extend(DIALECT.map(str::to_owned));
            let features = self.target().compute_features();
            rustflags.extend(features.map(|name| format!("--cfg=target_feature=\"{name}\"")));
        }
        let mut flags = vec!["--sysroot".as_ref(), sysroot.as_os_str()];
        flags.extend(rustflags.iter().map(OsStr::new));
        let mut cargo = cargo::command(toolchain, subcommand, &package.target_dir, &flags);
        package.select(&mut cargo);
        // The user's checks would otherwise make every kernel one that can panic.
        let unchecked = ["overflow-checks", "debug-assertions"];
        for library in ["warpsmith-std", "warpsmith-abi"] {
            let off = |check| format!("--config=profile.release.package.{library}.{check}=false");
            cargo.args(unchecked.map(off));
        }
        if !self.is_release {
            for check in unchecked {
                cargo.arg(format!("--config=profile.release.{check}=true"));
                cargo.arg(format!(
                    "--config=profile.release.build-override.{check}=false"
                ));
            }
        }
        cargo.arg("--config=profile.release.debug='line-tables-only'");
        cargo.args(&self.cargo_args);
        Ok(cargo)
    }
}

//! From a kernel crate to one linked, unoptimised module of bitcode, and on to PTX.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::Message;

use crate::error::io;
use crate::finish::Program;
use crate::inputs::Inputs;
use crate::package::Package;
use crate::remap::Remaps;
use crate::toolchain::lock;
use crate::{Arch, Error, Result, TARGET, Toolchain, cargo, diagnosis, sysroot};

/// Compiles a kernel crate from outside it.
///
/// ```no_run
/// use warpsmith_builder::{Arch, CudaBuilder};
///
/// let ptx = CudaBuilder::new("kernels").arch(Arch::SM_90).compile()?;
/// # Ok::<(), warpsmith_builder::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CudaBuilder {
    dir: PathBuf,
    arch: Arch,
    pub(crate) outer_target_dir: Option<PathBuf>,
    pub(crate) cargo_args: Vec<String>,
    pub(crate) remaps: Remaps,
}

impl CudaBuilder {
    /// A builder for the crate whose `Cargo.toml` is in `dir`.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        Self {
            dir: dir.as_ref().to_owned(),
            arch: Arch::SM_75,
            outer_target_dir: None,
            cargo_args: Vec::new(),
            remaps: Remaps::default(),
        }
    }

    /// Sets the oldest architecture that the PTX runs on. The default is `sm_75`.
    pub fn arch(self, arch: Arch) -> Self {
        Self { arch, ..self }
    }

    /// Returns one PTX module with all the crate's kernels.
    pub fn compile(&self) -> Result<String> {
        self.program(&Toolchain::detect()?)?.0.ptx(self.arch)
    }

    /// A `cargo clippy` command that checks the crate as the GPU sees it, which the host's clippy
    /// does not.
    pub fn clippy(&self) -> Result<Command> {
        let toolchain = Toolchain::detect()?;
        self.cargo(&toolchain, &self.package(&toolchain)?, "clippy")
    }

    /// Returns the program, and what went into it.
    pub(crate) fn program(&self, toolchain: &Toolchain) -> Result<(Program, Inputs)> {
        let llvm = toolchain.llvm()?;
        let package = self.package(toolchain)?;
        let routines = toolchain.sysroot()?.join(sysroot::ROUTINES);
        let routines = fs::read(&routines).map_err(io("read", &routines))?;
        let (bitcode, inputs) = (self.bitcode(toolchain, &package))
            .or_else(|error| self.bitcode(toolchain, &package.unlocked(&error).ok_or(error)?))?;
        let mut libraries = vec![toolchain.rust_src()?, "/rustc".into()];
        libraries.extend(inputs.libraries.iter().cloned());
        let remapped = Vec::from_iter(libraries.iter().filter_map(|dir| self.remaps.apply(dir)));
        libraries.extend(remapped);
        let program = Program::new(&llvm, &bitcode, &routines, &libraries)?;
        Ok((program, inputs))
    }

    fn package(&self, toolchain: &Toolchain) -> Result<Package> {
        Package::find(toolchain, &self.dir, self.outer_target_dir.as_deref())
    }

    fn cargo(&self, toolchain: &Toolchain, package: &Package, subcommand: &str) -> Result<Command> {
        let sysroot = toolchain.sysroot()?;
        let remaps = self.remaps.flags();
        let mut flags = vec!["--sysroot".as_ref(), sysroot.as_os_str()];
        flags.extend(remaps.iter().map(OsStr::new));
        let mut cargo = cargo::command(
            toolchain,
            subcommand,
            self.arch,
            &package.target_dir,
            &flags,
        );
        package.select(&mut cargo);
        // The user's checks would otherwise make every kernel one that can panic.
        let unchecked = ["overflow-checks", "debug-assertions"];
        cargo.args(
            unchecked.map(|check| {
                format!("--config=profile.release.package.warpsmith-std.{check}=false")
            }),
        );
        cargo.arg("--config=profile.release.debug='line-tables-only'");
        cargo.args(&self.cargo_args);
        Ok(cargo)
    }

    fn bitcode(&self, toolchain: &Toolchain, package: &Package) -> Result<(Vec<u8>, Inputs)> {
        let _lock = lock(&package.target_dir)?;
        // Cargo gets a copy of the lock file, so it never writes into the crate's own folder.
        let copy = package.target_dir.join("Cargo.lock");
        fs::write(&copy, fs::read(&package.lock_file).unwrap_or_default())
            .map_err(io("write", &copy))?;

        let mut cargo = self.cargo(toolchain, package, "rustc")?;
        cargo
            .args(["--crate-type=cdylib", "--message-format=json", "--quiet"])
            .args(["-Zavoid-dev-deps", "-Zlockfile-path"])
            // A workspace on resolver 1 would give the GPU's build the features of the host's.
            .arg("-Zfeatures=all")
            .arg(format!(
                "--config=resolver.lockfile-path={}",
                cargo::toml_string(&copy)
            ))
            .args([
                "--",
                "--emit=llvm-bc",
                "-Zfewer-names=yes",
                "-Zcrate-attr=no_std",
                "--cap-lints=warn",
            ])
            // No linker runs. With its output missing, cargo also compiles the crate every time.
            .args([
                "-Zunstable-options",
                "-Clinker-flavor=llbc",
                "-Clinker=true",
            ]);
        let output = cargo.output().map_err(io("run", &toolchain.cargo))?;
        let messages: Vec<_> = Message::parse_stream(output.stdout.as_slice())
            .flatten()
            .collect();
        if !output.status.success() {
            let messages = diagnosis::explain(&messages, &output.stderr);
            return Err(Error::Compile {
                package: package.name.clone(),
                messages,
            });
        }

        let built = package.target_dir.join(TARGET).join("release");
        let path = built.join(format!("deps/{}.bc", package.library));
        let bitcode = fs::read(&path).map_err(io("read", &path))?;
        // A build that failed to write the file must not find this one.
        fs::remove_file(&path).map_err(io("remove", &path))?;
        Ok((bitcode, Inputs::of(package, &built, &messages)?))
    }
}

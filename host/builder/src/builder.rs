//! From a kernel crate to one linked, unoptimised module of bitcode, and on to PTX.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::Message;

use crate::error::io;
use crate::finish::{Liberties, Program, Settings};
use crate::inputs::Inputs;
use crate::os::lock;
use crate::outputs::Outputs;
use crate::package::Package;
use crate::remap::Remaps;
use crate::{Arch, Error, Result, TARGET, Toolchain, cargo, diagnosis, sysroot};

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
    pub(crate) liberties: Liberties,
    pub(crate) outputs: Outputs,
    /// Whether every crate gets rust-cuda's `no_std` and target features. If this is not set, they
    /// do unless the kernel crate embeds its own PTX.
    pub(crate) is_dialect: Option<bool>,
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
            is_release: true,
            has_lines: true,
            liberties: Liberties::default(),
            outputs: Outputs::default(),
            is_dialect: None,
            outer_target_dir: None,
            cargo_args: Vec::new(),
            remaps: Remaps::default(),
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
        let toolchain = Toolchain::detect()?;
        self.finish(&toolchain, &self.program(&toolchain)?.0)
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
        let routines = sysroot::ensure(toolchain)?.join(sysroot::ROUTINES);
        let routines = fs::read(&routines).map_err(io("read", &routines))?;
        let (bitcode, inputs) = (self.bitcode(toolchain, &package))
            .or_else(|error| self.bitcode(toolchain, &package.unlocked(&error).ok_or(error)?))?;
        let mut libraries = vec![toolchain.rust_src()?, "/rustc".into()];
        libraries.extend(inputs.libraries.iter().cloned());
        let with_remapped = |dirs: &[PathBuf]| {
            let remapped = dirs.iter().filter_map(|dir| self.remaps.apply(dir));
            Vec::from_iter(remapped.chain(dirs.iter().cloned()))
        };
        let settings = Settings {
            libraries: with_remapped(&libraries),
            float_methods: with_remapped(&bitcode.float_methods),
            has_lines: self.has_lines,
            liberties: self.liberties,
        };
        let program = Program::new(&llvm, &bitcode.bytes, &routines, &settings)?;
        Ok((program, inputs))
    }

    pub(crate) fn package(&self, toolchain: &Toolchain) -> Result<Package> {
        Package::find(toolchain, &self.dir, self.outer_target_dir.as_deref())
    }

    fn cargo(&self, toolchain: &Toolchain, package: &Package, subcommand: &str) -> Result<Command> {
        let sysroot = sysroot::ensure(toolchain)?;
        let mut rustflags = self.remaps.flags();
        if self.is_dialect.unwrap_or(!package.embeds) {
            rustflags.extend(DIALECT.map(str::to_owned));
            let features = self.target().compute_features();
            rustflags.extend(features.map(|name| format!("--cfg=target_feature=\"{name}\"")));
        }
        let mut flags = vec!["--sysroot".as_ref(), sysroot.as_os_str()];
        flags.extend(rustflags.iter().map(OsStr::new));
        let mut cargo = cargo::command(
            toolchain,
            subcommand,
            self.target(),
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

    fn bitcode(&self, toolchain: &Toolchain, package: &Package) -> Result<(Bitcode, Inputs)> {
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
        let bitcode = Bitcode {
            bytes: fs::read(&path).map_err(io("read", &path))?,
            float_methods: messages.iter().filter_map(float_methods).collect(),
        };
        // A build that failed to write the file must not find this one.
        fs::remove_file(&path).map_err(io("remove", &path))?;
        Ok((bitcode, Inputs::of(package, &built, &messages)?))
    }
}

/// A kernel crate and all that it uses, as rustc has linked them.
struct Bitcode {
    bytes: Vec<u8>,
    float_methods: Vec<PathBuf>,
}

/// The folder with the source of the float methods, if the message is about a crate that has them.
fn float_methods(message: &Message) -> Option<PathBuf> {
    let Message::CompilerArtifact(artifact) = message else {
        return None;
    };
    let has_them = ["libm", "warpsmith_std"].contains(&artifact.target.name.as_str());
    has_them.then(|| artifact.target.src_path.with_file_name("math").into())
}

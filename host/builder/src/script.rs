//! [`CudaBuilder`] in the build script of another crate, as rust-cuda's users call it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::embed::{DOCS_RS, outer_target_dir};
use crate::error::io;
use crate::finish::Program;
use crate::remap::Remaps;
use crate::toolchain::var;
use crate::{CudaBuilder, Error, Result, TARGET, Toolchain, cargo};

/// The files that [`CudaBuilder::build`] is to write, besides its own copy of the PTX.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    copy: Option<PathBuf>,
    has_ir: bool,
    has_bitcode: bool,
    final_module: Option<PathBuf>,
}

impl CudaBuilder {
    /// Has [`build`](Self::build) write the PTX here too, and return this path.
    pub fn copy_to(mut self, path: impl AsRef<Path>) -> Self {
        self.outputs.copy = Some(path.as_ref().to_owned());
        self
    }

    /// Has [`build`](Self::build) write the program as LLVM's text, before it is optimised. The
    /// file is `NAME.ll`, beside the `NAME.ptx` in the target folder.
    pub fn emit_llvm_ir(mut self, emit: bool) -> Self {
        self.outputs.has_ir = emit;
        self
    }

    /// The same as bitcode, in `NAME.bc`.
    pub fn emit_llvm_bitcode(mut self, emit: bool) -> Self {
        self.outputs.has_bitcode = emit;
        self
    }

    /// Writes the optimised program here as LLVM's text, just as it goes to the back end.
    pub fn final_module_path(mut self, path: impl AsRef<Path>) -> Self {
        self.outputs.final_module = Some(path.as_ref().to_owned());
        self
    }

    /// Compiles the crate to one PTX file with all its kernels, and returns the file's path. In a
    /// build script, it tells cargo when to run that again.
    ///
    /// As in rust-cuda, every crate is compiled as `no_std`, `cfg(target_feature = "compute_80")`
    /// and its like follow the architecture, and crates that are missing are downloaded. On
    /// docs.rs nothing is compiled, and the file holds only a comment.
    ///
    /// An error is also printed, since `unwrap` would show rustc's messages as one line.
    pub fn build(self) -> Result<PathBuf> {
        self.try_build()
            .inspect_err(|error| eprintln!("error: {error}"))
    }

    fn try_build(mut self) -> Result<PathBuf> {
        if var(cargo::NESTED).is_some() {
            return Err(Error::NotAKernelCrate {
                dir: var("CARGO_MANIFEST_DIR").unwrap_or_default().into(),
                reason: "its build script calls `CudaBuilder` in the GPU's build too. Skip that \
                         where CARGO_CFG_TARGET_OS is `cuda`",
            });
        }
        let out_dir = script_out_dir();
        if let Some(out_dir) = &out_dir {
            println!("cargo:rerun-if-env-changed={DOCS_RS}");
            if var(DOCS_RS).is_some() {
                return placeholder(
                    self.outputs
                        .copy
                        .unwrap_or_else(|| out_dir.join("kernels.ptx")),
                );
            }
        }
        let toolchain = Toolchain::detect()?;
        toolchain.warning().inspect(|warning| warn(warning));
        self.outer_target_dir = out_dir.as_deref().map(|dir| outer_target_dir(dir).into());
        self.remaps = Remaps::among(&env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default());
        self.rustflags = vec![
            "-Zcrate-attr=no_std".into(),
            "-Aexplicit_builtin_cfgs_in_flags".into(),
        ];
        let features = self.target().compute_features();
        (self.rustflags).extend(features.map(|name| format!("--cfg=target_feature=\"{name}\"")));

        // The host's build fetches the kernel crate's dependencies only if it depends on that crate.
        // Its own `--offline` cannot be seen from here, so the network comes second.
        let is_choice = |arg: &String| ["--offline", "--frozen"].contains(&arg.as_str());
        let (program, inputs) = match self.cargo_args.iter().any(is_choice) {
            true => self.program(&toolchain)?,
            false => match self.clone().build_args(&["--offline"]).program(&toolchain) {
                Err(Error::Compile { messages, .. }) if messages.contains("offline") => {
                    self.program(&toolchain)?
                }
                result => result?,
            },
        };
        let ptx = self.finish(&program)?;

        let package = self.package(&toolchain)?;
        let file = |extension| {
            let name = format!("release/{}.{extension}", package.library);
            package.target_dir.join(TARGET).join(name)
        };
        if self.outputs.has_ir {
            write(&file("ll"), program.text().as_bytes())?;
        }
        if self.outputs.has_bitcode {
            write(&file("bc"), &program.bitcode())?;
        }
        write(&file("ptx"), ptx.as_bytes())?;
        if let Some(copy) = &self.outputs.copy {
            write(copy, ptx.as_bytes())?;
        }
        // A package whose `rust-version` is before 1.77 may not use `cargo::`.
        if out_dir.is_some() {
            for file in inputs.files {
                println!("cargo:rerun-if-changed={}", file.display());
            }
            for variable in inputs.variables {
                println!("cargo:rerun-if-env-changed={variable}");
            }
        }
        Ok(self.outputs.copy.unwrap_or_else(|| file("ptx")))
    }

    /// The whole program's PTX.
    pub(crate) fn finish(&self, program: &Program) -> Result<String> {
        let (asked, arch) = (self.arch, self.target());
        if asked != arch {
            warn(&format!(
                "{asked} is older than warpsmith supports, so the PTX is for {arch} and later"
            ));
        }
        program.ptx(arch, self.outputs.final_module.as_deref())
    }
}

/// docs.rs has nowhere to build `core`, and needs only a file for `include_str!` to find.
fn placeholder(path: PathBuf) -> Result<PathBuf> {
    if !path.exists() {
        write(
            &path,
            b"// Kernels are not compiled where DOCS_RS is set.\n",
        )?;
    }
    Ok(path)
}

/// `cargo run` and `cargo test` may set `OUT_DIR` too, but only a build script has `NUM_JOBS`.
fn script_out_dir() -> Option<PathBuf> {
    var("NUM_JOBS").and(var("OUT_DIR")).map(PathBuf::from)
}

fn warn(warning: &str) {
    match script_out_dir() {
        Some(_) => println!("cargo:warning={warning}"),
        None => eprintln!("warning: {warning}"),
    }
}

/// A file that would not change keeps its time, so that nothing is built again for it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    if let Some(dir) = path.parent() {
        fs::create_dir_all(dir).map_err(io("create", dir))?;
    }
    fs::write(path, bytes).map_err(io("write", path))
}

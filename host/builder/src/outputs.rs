//! The files that [`CudaBuilder`] writes.

use std::path::{Path, PathBuf};

use crate::finish::Program;
use crate::os::{digest, write};
use crate::{CudaBuilder, Result, Toolchain, script};

/// The files that are asked for.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub copy: Option<PathBuf>,
    has_ir: bool,
    has_bitcode: bool,
    final_module: Option<PathBuf>,
}

impl CudaBuilder {
    /// Writes the PTX here. [`build`](Self::build) then returns this path.
    pub fn copy_to(mut self, path: impl AsRef<Path>) -> Self {
        self.outputs.copy = Some(path.as_ref().to_owned());
        self
    }

    /// Writes the program as LLVM's text, before it is optimised. The file is `NAME-HASH.ll`, in
    /// the folder that [`build`](Self::build) uses by default.
    pub fn emit_llvm_ir(mut self, emit: bool) -> Self {
        self.outputs.has_ir = emit;
        self
    }

    /// The same as bitcode, in `NAME-HASH.bc`.
    pub fn emit_llvm_bitcode(mut self, emit: bool) -> Self {
        self.outputs.has_bitcode = emit;
        self
    }

    /// Writes the optimised program here as LLVM's text, just as it goes to the back end.
    pub fn final_module_path(mut self, path: impl AsRef<Path>) -> Self {
        self.outputs.final_module = Some(path.as_ref().to_owned());
        self
    }

    /// Returns the whole program's PTX, and writes each file that is asked for.
    pub(crate) fn finish(&self, toolchain: &Toolchain, program: &Program) -> Result<String> {
        let (asked, arch, outputs) = (self.arch, self.target(), &self.outputs);
        if asked != arch {
            script::warn(&format!(
                "{asked} is older than warpsmith supports, so the PTX is for {arch} and later"
            ));
        }
        let ptx = program.ptx(arch.0, outputs.final_module.as_deref())?;
        let file = |extension| {
            self.own_file(toolchain)
                .map(|path| path.with_extension(extension))
        };
        if outputs.has_ir {
            write(&file("ll")?, program.text().as_bytes())?;
        }
        if outputs.has_bitcode {
            write(&file("bc")?, &program.bitcode())?;
        }
        if let Some(copy) = &outputs.copy {
            write(copy, ptx.as_bytes())?;
        }
        Ok(ptx)
    }

    /// A path for the PTX that no other crate or choice of options has.
    pub(crate) fn own_file(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        let package = self.package(toolchain)?;
        let options = (self.is_release, self.has_lines, self.fast_math);
        let subject = (&package.manifest, &toolchain.identity, self.target());
        let hash = digest((subject, options, &self.cargo_args));
        let dir = script::out_dir().unwrap_or_else(|| package.target_dir.join("ptx"));
        Ok(dir.join(format!("{}-{hash}.ptx", package.library)))
    }
}

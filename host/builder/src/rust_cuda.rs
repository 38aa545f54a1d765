//! [`CudaBuilder`] in the build script of another crate, as rust-cuda's users call it.

use std::path::PathBuf;

use crate::os::{var, write};
use crate::{CudaBuilder, Error, Result, cargo, script};

impl CudaBuilder {
    /// Compiles the crate to one PTX file with all its kernels, and returns the file's path. In a
    /// build script, it tells cargo when to run that again.
    ///
    /// Without [`copy_to`](Self::copy_to) the file is `NAME-HASH.ptx`, where the hash follows the
    /// options. It is in `OUT_DIR`, or outside a build script in `target/warpsmith/ptx`.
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
        let out_dir = script::out_dir();
        if let Some(out_dir) = &out_dir
            && script::is_on_docs_rs()
        {
            let copy = self.outputs.copy;
            return placeholder(copy.unwrap_or_else(|| out_dir.join("kernels.ptx")));
        }
        let toolchain = script::toolchain()?;
        self.follow_host(out_dir.as_deref());
        self.is_dialect = Some(true);

        // The host's build fetches the kernel crate's dependencies only if it depends on that crate.
        // Its own `--offline` cannot be seen from here, so the network comes second.
        let (program, inputs) = match cargo::is_offline(self.cargo_args.iter()) {
            true => self.program(&toolchain)?,
            false => match self.clone().build_args(&["--offline"]).program(&toolchain) {
                Err(failure) if failure.is_unresolved => self.program(&toolchain)?,
                result => result?,
            },
        };
        let path = match &self.outputs.copy {
            Some(copy) => copy.clone(),
            None => self.own_file(&toolchain)?,
        };
        self.clone().copy_to(&path).finish(&toolchain, &program)?;

        if out_dir.is_some() {
            script::watch(&inputs);
        }
        Ok(path)
    }
}

/// docs.rs needs only a file for `include_str!` to find.
fn placeholder(path: PathBuf) -> Result<PathBuf> {
    if !path.exists() {
        write(
            &path,
            b"// Kernels are not compiled where DOCS_RS is set.\n",
        )?;
    }
    Ok(path)
}

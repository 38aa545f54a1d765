//! Finds what the crate's build script compiled for a kernel.

use std::path::PathBuf;
use std::{env, fs};

use syn::{Error, Result};
use warpsmith_abi::{ARCHITECTURES, Static, ptx_extension};

use crate::failure;
use crate::signature::Kernel;

/// Also said of a kernel that only shares its name with one that was compiled.
pub const NOT_COMPILED: &str = "this kernel was not compiled for the GPU: a kernel belongs in the package's library, \
                                outside `#[cfg(test)]`";

pub struct Embedded {
    /// One for each of [`ARCHITECTURES`].
    pub ptx_paths: [String; ARCHITECTURES.len()],
    /// The device build's digest of where the kernel is defined.
    pub origin: u64,
    /// The device build's digest of the signature.
    pub fingerprint: u64,
    pub statics: Vec<Static>,
}

/// Where the build script has left its files.
pub fn dir() -> Option<PathBuf> {
    env::var_os("WARPSMITH_PTX_DIR").map(PathBuf::from)
}

/// Returns `None` where nothing is embedded: in the device build itself, in a crate whose PTX is
/// built from outside, and in an editor while the device build fails.
pub fn find(kernel: &Kernel) -> Result<Option<Embedded>> {
    let Some(dir) = dir().filter(|_| !failure::has_failed()) else {
        return Ok(None);
    };
    let base = dir.join(&kernel.name);
    match fs::read(base.with_extension("signature"))
        .unwrap_or_default()
        .as_chunks()
    {
        (&[origin, fingerprint, ref statics @ ..], [])
            if env::var_os("CARGO_BIN_NAME").is_none() =>
        {
            Ok(Some(Embedded {
                ptx_paths: ARCHITECTURES.map(|architecture| {
                    format!("{}.{}", base.display(), ptx_extension(architecture))
                }),
                origin: u64::from_le_bytes(origin),
                fingerprint: u64::from_le_bytes(fingerprint),
                statics: statics
                    .as_chunks()
                    .0
                    .iter()
                    .map(Static::from_words)
                    .collect(),
            }))
        }
        _ => Err(Error::new_spanned(&kernel.function.sig.ident, NOT_COMPILED)),
    }
}

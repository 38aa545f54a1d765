//! Finds what the crate's build script compiled for a kernel.

use std::path::PathBuf;
use std::{env, fs};

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Result;

use crate::expand::glue;
use crate::signature::Kernel;
use crate::{failure, refuse};

/// Also said of a kernel that only shares its name with one that was compiled.
const NOT_COMPILED: &str = "this kernel was not compiled for the GPU: a kernel belongs in the package's library, \
                            outside `#[cfg(test)]`";

/// Where the build script has left its files.
pub fn dir() -> Option<PathBuf> {
    env::var_os("WARPSMITH_PTX_DIR").map(PathBuf::from)
}

/// An expression for the kernel's [`Compiled`](warpsmith_abi::compiled::Compiled), given those for its
/// parameters and its bounds. It is empty in the device build itself, in a crate whose PTX is built from
/// outside, and in an editor while the device build fails.
pub fn compiled(
    kernel: &Kernel,
    layout: &TokenStream,
    bounds: &TokenStream,
) -> Result<TokenStream> {
    let (glue, name) = (glue(Span::call_site()), &kernel.name);
    let Some(dir) = dir().filter(|_| !failure::has_failed()) else {
        return Ok(quote!(#glue::abi::compiled::Compiled::NOTHING));
    };
    let base = dir.join(name);
    // The device build's digests of where the kernel is defined, and of its signature.
    let digests = fs::read(base.with_extension("signature")).unwrap_or_default();
    let [origin, fingerprint] = match digests.as_chunks() {
        (&[origin, fingerprint], []) if env::var_os("CARGO_BIN_NAME").is_none() => {
            [origin, fingerprint].map(u64::from_le_bytes)
        }
        _ => return refuse(&kernel.function.sig.ident, NOT_COMPILED),
    };
    let file = format!("{}.rs", base.display());
    let message = format!(
        "the parameters of kernel `{name}` have one layout on the host and another on the GPU"
    );
    Ok(quote!({
        ::core::assert!(#glue::origin!() == #origin, #NOT_COMPILED);
        ::core::assert!(#glue::abi::fingerprint(#layout, #bounds) == #fingerprint, #message);
        { use #glue::abi::compiled::*; ::core::include!(#file) }
    }))
}

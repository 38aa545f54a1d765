//! Makes a Python package of warpsmith kernels, for PyTorch, CuPy and NumPy.
//!
//! `cargo warpsmith python` gives a project a crate that calls [`module!`], and [`macro@export`] adds an algorithm
//! of several kernels there. That crate's source is compiled twice: as the extension module, and into its own
//! build script, which calls [`write_stub`].

// Without the extension, nothing launches what the catalogue describes.
#![cfg_attr(not(feature = "extension"), allow(dead_code))]

mod catalogue;
mod element;
#[cfg(feature = "extension")]
mod extension;
mod names;
mod queue;
mod stub;

use std::path::Path;
use std::{env, fs, io};

#[doc(hidden)]
pub use catalogue::Algorithm as __Algorithm;
#[doc(hidden)]
pub use warpsmith_export as __export;
/// Makes an algorithm of several kernels a function of the package, and a PyTorch operator.
///
/// It takes a [`Queue`](warpsmith::Queue) first, and then whatever a kernel's host function can. Its work is
/// submitted only once it has returned `Ok`. Flat scratch keeps the shape in which it was last written.
///
/// ```
/// use warpsmith::{MatrixViewMut, Queue, Result};
///
/// /// Exchanges the elements of two matrices.
/// #[warpsmith_python::export]
/// fn swap(
///     mut queue: impl Queue,
///     mut a: MatrixViewMut<f32>,
///     mut b: MatrixViewMut<f32>,
/// ) -> Result<()> {
///     let mut saved = queue.scratch(a.len())?;
///     queue.copy(&mut saved, &a)?;
///     queue.copy(&mut a, &b)?;
///     queue.copy(&mut b, &saved)
/// }
/// ```
pub use warpsmith_macros::export_algorithm as export;
#[cfg(feature = "extension")]
#[doc(hidden)]
pub use {extension::fill as __fill, pyo3 as __pyo3};

/// Defines the extension module `_kernels`, with a function for each safe kernel of these crates and for each
/// [exported](macro@export) algorithm. It also defines `CRATES`, for [`write_stub`].
///
/// Name each crate as its own library is named, even if the manifest renames it.
#[macro_export]
macro_rules! module {
    ($($kernels:ident),+ $(,)?) => {
        // A crate that nothing names is not linked.
        $(extern crate $kernels as _;)+

        /// The crates whose kernels the package has.
        pub const CRATES: &[&str] = &[$(stringify!($kernels)),+];

        $crate::__extension!();
    };
}

#[cfg(feature = "extension")]
#[doc(hidden)]
#[macro_export]
macro_rules! __extension {
    () => {
        #[$crate::__pyo3::pymodule(crate = "::warpsmith_python::__pyo3")]
        fn _kernels(
            module: &$crate::__pyo3::Bound<'_, $crate::__pyo3::types::PyModule>,
        ) -> $crate::__pyo3::PyResult<()> {
            $crate::__fill(module, CRATES)
        }
    };
}

#[cfg(not(feature = "extension"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __extension {
    () => {};
}

/// From a build script, writes the module's type stub to `_kernels.pyi` in `OUT_DIR`.
///
/// It fails if the package could not be imported, so that the build says why.
pub fn write_stub(crates: &[&str]) -> io::Result<()> {
    let dir = env::var_os("OUT_DIR");
    let dir =
        dir.ok_or_else(|| io::Error::other("`write_stub` was called outside a build script"))?;
    let functions = catalogue::functions(crates).map_err(io::Error::other)?;
    // A change to the kernels or the algorithms compiles the script again, and that runs it.
    println!("cargo:rerun-if-changed=build.rs");
    fs::write(Path::new(&dir).join("_kernels.pyi"), stub::of(&functions))
}

//! Why a build failed.

use std::io;
use std::path::{Path, PathBuf};

/// The result of a step of the build.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// rust-cuda's name for [`Error`].
pub type CudaBuilderError = Error;

/// Why a build failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error(
        "compiling for the GPU needs the source of Rust {version}'s `core`. Run this once:\n\n    {command}\n"
    )]
    NoRustSrc { version: String, command: String },

    #[error(
        "compiling for the GPU needs the source of Rust {version}'s `core`, and neither rustup nor \
         micromamba may fetch it. Install the `rust-src` package that goes with your compiler"
    )]
    NoInstaller { version: String },

    #[error(
        "found no shared LLVM library in {}. The builder needs a Rust toolchain that ships one, as \
         rustup's and conda-forge's do on Linux (on Windows, use WSL)",
        dir.display()
    )]
    NoLlvm { dir: PathBuf },

    #[error("found no folder for the cache: set WARPSMITH_CACHE_DIR")]
    NoCacheDir,

    #[error("`{name}` is not an architecture. The known ones are {known}")]
    UnknownArch { name: String, known: String },

    #[error("WARPSMITH_WITHOUT_CURES names `{name}`, which is no cure. The known ones are {known}")]
    UnknownCure { name: String, known: String },

    #[error("{} is not a kernel crate: {reason}", dir.display())]
    NotAKernelCrate { dir: PathBuf, reason: &'static str },

    /// `messages` holds what rustc and cargo printed.
    #[error("could not compile `{package}` for the GPU\n\n{messages}")]
    Compile { package: String, messages: String },

    #[error(
        "kernel `{kernel}` uses `{symbol}`, which nothing defines. Code for the GPU links to no C library"
    )]
    UndefinedSymbol { kernel: String, symbol: String },

    #[error(
        "kernel `{kernel}` has {bytes} bytes of static shared memory, and the most is {}. For more, take a \
         `Shared<T>` parameter, which the launch sizes",
        warpsmith_abi::MAX_STATIC_SHARED
    )]
    StaticShared { kernel: String, bytes: u64 },

    #[error(
        "a kernel cannot be called `{kernel}`: PTX allows only ASCII names, and keeps a few for itself"
    )]
    KernelName { kernel: String },

    /// A line for each kernel whose results would depend on how its work is shared out among threads.
    #[error("{}", kernels.join("\n"))]
    Sharing { kernels: Vec<String> },

    #[error("`{function}` {problem}")]
    Unsupported { function: String, problem: String },

    #[error("LLVM could not {action}: {message}")]
    Llvm {
        action: &'static str,
        message: String,
    },

    #[error("`{command}` failed:\n{output}")]
    Command { command: String, output: String },

    #[error("could not {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn llvm(action: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Llvm { action, message }
    }

    pub(crate) fn unsupported(function: &str, problem: impl Into<String>) -> Self {
        let (function, problem) = (function.to_owned(), problem.into());
        Self::Unsupported { function, problem }
    }
}

/// For `map_err`: says what was being done to which file.
pub(crate) fn io(action: &'static str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io {
        action,
        path: path.as_ref().to_owned(),
        cause,
    }
}

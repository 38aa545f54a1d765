//! The Rust toolchain in use, and the per-user cache that goes with it.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::io;
use crate::os::{list, run, var};
use crate::{Error, Result, rust_src, sysroot};

/// The releases whose unstable flags the builder is known to work with.
const VERIFIED: [&str; 2] = ["1.95.0", "1.96.0"];
/// The one that the whole suite, with its checks for miscompiles, runs on.
const RECOMMENDED: &str = "1.95.0";

/// The Rust toolchain that compiles kernels: the one that `RUSTC` names, or else `rustc`.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub(crate) root: PathBuf,
    pub(crate) rustc: PathBuf,
    pub(crate) cargo: PathBuf,
    /// All of `rustc -vV`.
    pub(crate) identity: String,
    pub(crate) cache: PathBuf,
}

impl Toolchain {
    /// Asks rustc where it lives.
    pub fn detect() -> Result<Self> {
        Self::ask(|_| {})
    }

    /// The toolchain of a cargo that is started in `dir`, whatever rustup chose for the current folder.
    pub fn detect_in(dir: &Path) -> Result<Self> {
        Self::ask(|rustc| {
            rustc.current_dir(dir);
            if is_chosen_by_folder() {
                rustc.env_remove("RUSTUP_TOOLCHAIN");
                rustc.env_remove("RUSTUP_TOOLCHAIN_SOURCE");
            }
        })
    }

    fn ask(prepare: impl Fn(&mut Command)) -> Result<Self> {
        let mut rustc = PathBuf::from(var("RUSTC").unwrap_or_else(|| "rustc".into()));
        if rustc.components().count() > 1 {
            rustc = std::path::absolute(&rustc).map_err(io("resolve", &rustc))?;
        }
        let answer = |args: &[&str]| {
            let mut command = Command::new(&rustc);
            prepare(&mut command);
            run(command.args(args))
        };
        let root = PathBuf::from(answer(&["--print", "sysroot"])?.trim_end());
        let identity = answer(&["-vV"])?;
        // rustup's proxies could pick another toolchain in the kernel crate's folder.
        let own = |tool: &str| Some(root.join("bin").join(tool)).filter(|path| path.is_file());
        Ok(Self {
            rustc: own("rustc").unwrap_or(rustc),
            cargo: own("cargo")
                .unwrap_or_else(|| var("CARGO").unwrap_or_else(|| "cargo".into()).into()),
            root,
            identity,
            cache: cache_dir()?,
        })
    }

    /// The compiler's release, such as `1.95.0`.
    pub fn version(&self) -> &str {
        self.fact("release: ")
    }

    pub(crate) fn commit(&self) -> &str {
        self.fact("commit-hash: ")
    }

    fn fact(&self, label: &str) -> &str {
        let mut lines = self.identity.lines();
        (lines.find_map(|line| line.strip_prefix(label))).unwrap_or("unknown")
    }

    /// This release if the builder is verified with it, and else the one to use instead.
    pub fn verified_version(&self) -> &str {
        Some(self.version())
            .filter(|version| VERIFIED.contains(version))
            .unwrap_or(RECOMMENDED)
    }

    /// Whether a `rust-toolchain.toml` that names [`verified_version`](Self::verified_version) would
    /// have rustup take another toolchain.
    pub fn yields_to_a_pin(&self) -> bool {
        self.is_rustups() && is_chosen_by_folder() && self.verified_version() != self.version()
    }

    pub(crate) fn is_rustups(&self) -> bool {
        (self.root.parent()).is_some_and(|dir| dir.ends_with("toolchains"))
    }

    /// A warning, if the builder has not been verified with this release.
    pub fn warning(&self) -> Option<String> {
        let (version, verified) = (self.version(), VERIFIED.join(", "));
        (!VERIFIED.contains(&version)).then(|| {
            format!(
                "warpsmith is verified with Rust {verified}, and kernels may not build with {version}. \
                 To use a verified one, run `rustup override set {RECOMMENDED}` in the project, or set \
                 `channel = \"{RECOMMENDED}\"` in its rust-toolchain.toml"
            )
        })
    }

    /// The toolchain's LLVM library.
    pub fn llvm(&self) -> Result<PathBuf> {
        let dir = self.root.join("lib");
        // `libLLVM-*.so` beside it is only a linker script.
        let major = self.fact("LLVM version: ").split('.').next();
        let start = format!("libLLVM.so.{}.", major.unwrap_or_default());
        let is_llvm = |name: &str| name.starts_with(&start) || name == "libLLVM.dylib";
        // Debian's rustc uses the system's LLVM, which is in a folder for the architecture.
        let system = list(&dir.join(format!("{}-linux-gnu", env::consts::ARCH)));
        let files = list(&dir)?.into_iter().chain(system.unwrap_or_default());
        // A conda prefix may hold another LLVM too; rustc's own carries its name.
        files
            .filter(|file| {
                file.file_name()
                    .and_then(OsStr::to_str)
                    .is_some_and(is_llvm)
            })
            .max_by_key(|path| path.to_string_lossy().contains("-rust-"))
            .ok_or(Error::NoLlvm { dir })
    }

    /// The source of `core`. The error gives the command that installs it.
    pub fn rust_src(&self) -> Result<PathBuf> {
        rust_src::find(self)
    }

    /// Does what is left of the one-time set-up, and tells `announce` of each step before it starts.
    pub fn set_up(&self, mut announce: impl FnMut(&'static str)) -> Result<()> {
        self.llvm()?;
        if self.rust_src().is_err() {
            announce("Fetching rust-src (once)");
            rust_src::install(self)?;
        }
        if self.built_sysroot().is_none() {
            announce("Building `core` for the GPU (once, about 20 s)");
            sysroot::ensure(self)?;
        }
        Ok(())
    }

    /// The sysroot that holds `core` for the GPU, if it has been built.
    pub fn built_sysroot(&self) -> Option<PathBuf> {
        let source = self.rust_src().ok()?;
        Some(sysroot::location(self, &source)).filter(|sysroot| sysroot.is_dir())
    }
}

/// Whether rustup chose the toolchain by the current folder. Its other sources, `cli` and `env`, are
/// the user's own choice.
fn is_chosen_by_folder() -> bool {
    let sources = ["toolchain-file", "path-override", "default"];
    var("RUSTUP_TOOLCHAIN_SOURCE").is_some_and(|source| sources.iter().any(|name| source == *name))
}

fn cache_dir() -> Result<PathBuf> {
    let dir = var("WARPSMITH_CACHE_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&var("XDG_CACHE_HOME")?).join("warpsmith")))
        .or_else(|| Some(env::home_dir()?.join(".cache/warpsmith")))
        .ok_or(Error::NoCacheDir)?;
    std::path::absolute(&dir).map_err(io("resolve", &dir))
}

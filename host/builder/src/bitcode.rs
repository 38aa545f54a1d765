//! From a kernel crate to one linked, unoptimised module of bitcode.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, slice};

use cargo_metadata::Artifact;

use crate::diagnosis::NO_PANIC_HANDLER;
use crate::directives::Directives;
use crate::error::io;
use crate::failure::Failure;
use crate::finish::KEEP_CALLS;
use crate::inputs::Inputs;
use crate::os::lock;
use crate::package::Package;
use crate::{CudaBuilder, Result, Toolchain, cargo, script};

/// A kernel crate and all that it uses, as rustc has linked them.
pub struct Bitcode {
    pub bytes: Vec<u8>,
    /// The folders with the source of the float methods.
    pub float_methods: Vec<PathBuf>,
    /// The folders that relative names of its source files start from, in order of preference.
    pub bases: Vec<PathBuf>,
}

impl Bitcode {
    pub fn compile(
        builder: &CudaBuilder,
        toolchain: &Toolchain,
        package: &Package,
    ) -> Result<(Self, Inputs), Failure> {
        let attempt = |package: &Package, flags: &[String]| {
            Self::run(builder.cargo(toolchain, package, "rustc")?, package, flags)
        };
        let (mut package, mut result) = (package.clone(), attempt(package, &[]));
        if result.as_ref().is_err_and(|failure| failure.is_unresolved)
            && let Some(unlocked) = package.unlocked()
        {
            let again = attempt(&unlocked, &[]);
            if !again.as_ref().is_err_and(|failure| failure.is_unresolved) {
                script::warn(&format!(
                    "the versions in {} have not all been downloaded, so the GPU's build takes others that have",
                    package.lock_file.display()
                ));
                (package, result) = (unlocked, again);
            }
        }
        // rustc links only the crates that the source names, and one with no kernel yet names none.
        if let (Err(failure), Some(library)) = (&result, &package.device_library)
            && failure.error.to_string().contains(NO_PANIC_HANDLER)
        {
            let linked = format!("--extern=force:{library}");
            result = attempt(&package, slice::from_ref(&linked));
        }
        result
    }

    /// `flags` are for the kernel crate's own rustc.
    fn run(
        mut cargo: Command,
        package: &Package,
        flags: &[String],
    ) -> Result<(Self, Inputs), Failure> {
        let _lock = lock(&package.target_dir)?;
        // Cargo gets a copy of the lock file, so it never writes into the crate's own folder.
        let copy = package.target_dir.join("Cargo.lock");
        fs::write(&copy, fs::read(&package.lock_file).unwrap_or_default())
            .map_err(io("write", &copy))?;

        let emitted = Emitted::new(&package.target_dir)?;
        let (bitcode, dep_info) = (emitted.0.join("crate.bc"), emitted.0.join("crate.d"));
        cargo
            .args(["--crate-type=cdylib", "--message-format=json"])
            // Cargo then passes on what build scripts print.
            .args(["-vv", "--color=never"])
            .args(["-Zavoid-dev-deps", "-Zlockfile-path"])
            // A workspace on resolver 1 would give the GPU's build the features of the host's.
            .arg("-Zfeatures=all")
            .args(KEEP_CALLS)
            .arg(format!(
                "--config=resolver.lockfile-path={}",
                cargo::toml_string(&copy)
            ))
            .arg("--")
            .args([emit("llvm-bc", &bitcode), emit("dep-info", &dep_info)])
            .args([
                "-Zfewer-names=yes",
                "-Zcrate-attr=no_std",
                "--cap-lints=warn",
            ])
            // No linker runs. With its output missing, cargo also compiles the crate every time.
            .args([
                "-Zunstable-options",
                "-Clinker-flavor=llbc",
                "-Clinker=true",
            ])
            .args(flags);

        // Cargo writes to a file, so that the directives of an interrupted build are not lost.
        let (log, directives) = (
            package.target_dir.join("messages"),
            Directives::new(&package.target_dir),
        );
        directives.note(&cargo::messages(&fs::read(&log).unwrap_or_default()))?;
        cargo.stdout(File::create(&log).map_err(io("create", &log))?);
        let output = cargo.output().map_err(io("run", cargo.get_program()))?;
        let messages = cargo::messages(&fs::read(&log).map_err(io("read", &log))?);
        directives.note(&messages)?;
        fs::remove_file(&log).map_err(io("remove", &log))?;
        if !output.status.success() {
            let (stderr, is_offline) = (&output.stderr, cargo::is_offline(cargo.get_args()));
            return Err(Failure::of_cargo(package, &messages, stderr, is_offline));
        }

        // A file outside the workspace keeps the name of its package's folder.
        let parents = cargo::artifacts(&messages).filter_map(|it| cargo::package_dir(it).parent());
        let mut parents = Vec::from_iter(parents.map(Path::to_owned));
        parents.sort_by(|a, b| b.cmp(a));
        let bitcode = Self {
            bytes: fs::read(&bitcode).map_err(io("read", &bitcode))?,
            float_methods: cargo::artifacts(&messages)
                .filter_map(float_methods)
                .collect(),
            bases: [
                vec![package.workspace.clone(), package.target_dir.clone()],
                parents,
            ]
            .concat(),
        };
        Ok((
            bitcode,
            Inputs::of(package, &dep_info, &messages, &directives)?,
        ))
    }
}

/// A folder for rustc's outputs. It starts empty, so that no build finds those of another.
struct Emitted(PathBuf);

impl Emitted {
    fn new(target_dir: &Path) -> Result<Self> {
        // `--emit` takes a list, so it cannot name a path with a comma.
        let dir = match target_dir.to_string_lossy().contains(',') {
            true => env::temp_dir().join(format!(
                "warpsmith-{}-{:?}",
                process::id(),
                std::thread::current().id()
            )),
            false => target_dir.join("emitted"),
        };
        _ = fs::remove_dir_all(&dir);
        fs::create_dir(&dir).map_err(io("create", &dir))?;
        Ok(Self(dir))
    }
}

impl Drop for Emitted {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

fn emit(kind: &str, path: &Path) -> OsString {
    let mut flag = OsString::from(format!("--emit={kind}="));
    flag.push(path);
    flag
}

/// The folder with the source of the float methods, if the crate has them.
fn float_methods(artifact: &Artifact) -> Option<PathBuf> {
    let root = &artifact.target.src_path;
    match artifact.target.name.as_str() {
        "libm" | "warpsmith_std" => Some(root.with_file_name("math").into()),
        // It divides and sums in `f32`.
        "half" => Some(root.parent()?.into()),
        _ => None,
    }
}

//! Runs cargo for the GPU, shielded from the settings of any host build around it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt::Write};

use cargo_metadata::{Artifact, Message};

use crate::{TARGET, Toolchain};

/// Set in the nested build, where the kernel crate's build script runs a second time.
pub const NESTED: &str = "WARPSMITH_NESTED_BUILD";

/// For every crate, `core` included.
pub const RUSTFLAGS: [&str; 3] = [
    // Nothing may copy a call until the finishing step has marked the barriers.
    "-Zmir-enable-passes=-JumpThreading",
    "-Cno-prepopulate-passes",
    // rustc links only crates that agree on this. The finishing step chooses the PTX's architecture.
    "-Ctarget-cpu=sm_75",
];

/// What the route depends on. The user's release profile decides the rest, such as overflow checks.
pub const PROFILE: [&str; 7] = [
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "panic='abort'",
    "debug=false",
    "incremental=false",
    "strip=false",
];

/// Variables that describe the outer build, or the package whose build script is running.
const OUTER: [&str; 10] = [
    "CARGO_BUILD_TARGET",
    "CARGO_CFG_",
    "CARGO_FEATURE_",
    "CARGO_INCREMENTAL",
    "CARGO_MANIFEST_LINKS",
    "CARGO_PRIMARY_PACKAGE",
    "CLIPPY_ARGS",
    "DEP_",
    "OUT_DIR",
    "WARPSMITH_PTX_DIR",
];

pub fn command(
    toolchain: &Toolchain,
    subcommand: &str,
    target_dir: &Path,
    rustflags: &[&OsStr],
) -> Command {
    let mut flags = RUSTFLAGS.map(OsStr::new).to_vec();
    flags.extend(rustflags);

    let mut cargo = Command::new(&toolchain.cargo);
    for (name, _) in env::vars_os() {
        if OUTER
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    cargo
        .args([subcommand, "--release", "--target", TARGET])
        .args(PROFILE.map(|setting| format!("--config=profile.release.{setting}")))
        .env("RUSTC", &toolchain.rustc)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f".as_ref()))
        // The outer cargo holds the lock on its own folders.
        .env("CARGO_TARGET_DIR", target_dir)
        // Clippy must not run build scripts for the build, which has to hear their directives.
        .env("CARGO_BUILD_BUILD_DIR", target_dir.join(subcommand))
        // Empty, not unset, to override cargo's configuration files too.
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "")
        .env(NESTED, "1");
    cargo
}

/// Whether these arguments keep cargo from the network.
pub fn is_offline(mut args: impl Iterator<Item: AsRef<OsStr>>) -> bool {
    args.any(|arg| arg.as_ref() == "--offline" || arg.as_ref() == "--frozen")
}

/// What cargo has printed under `--message-format=json`.
pub fn messages(stdout: &[u8]) -> Vec<Message> {
    let text = String::from_utf8_lossy(stdout);
    Message::parse_stream(text.as_bytes()).flatten().collect()
}

pub fn artifacts(messages: &[Message]) -> impl Iterator<Item = &Artifact> {
    messages.iter().filter_map(|message| match message {
        Message::CompilerArtifact(artifact) => Some(artifact),
        _ => None,
    })
}

/// Another of rustc's outputs for a library, which it writes to the same folder.
pub fn beside(library: &Artifact, extension: &str) -> Option<PathBuf> {
    let named = library.filenames.iter().filter_map(|file| {
        let stem = file.file_stem()?.strip_prefix("lib")?;
        Some(file.with_file_name(format!("{stem}.{extension}")))
    });
    named.map(PathBuf::from).find(|file| file.exists())
}

/// The folder with the `Cargo.toml` of the artifact's package.
pub fn package_dir(artifact: &Artifact) -> &Path {
    let manifest = &artifact.manifest_path;
    manifest.parent().unwrap_or(manifest).as_std_path()
}

/// Whether the artifact's package is a folder of the user's, and no download.
pub fn is_local(artifact: &Artifact) -> bool {
    artifact.package_id.repr.starts_with("path+")
}

/// The name and version in a package ID, which leaves out a name that its URL ends with.
pub fn name_and_version(id: &str) -> (&str, &str) {
    let (url, fragment) = id.rsplit_once('#').unwrap_or(("", id));
    fragment.split_once('@').unwrap_or_else(|| {
        let path = url.split('?').next().unwrap_or(url);
        (path.rsplit('/').next().unwrap_or(path), fragment)
    })
}

/// A path as a TOML string.
pub fn toml_string(path: &Path) -> String {
    let mut quoted = String::from('"');
    for c in path.to_string_lossy().chars() {
        if c == '"' || c == '\\' || c.is_control() {
            _ = write!(quoted, "\\u{:04X}", u32::from(c));
        } else {
            quoted.push(c);
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_id_may_leave_its_name_to_the_url() {
        for id in [
            "registry+https://example.invalid/index#key@1.0.0",
            "path+file:///a%20b/key#1.0.0",
            "git+https://example.invalid/key?branch=a/b#1.0.0",
        ] {
            assert_eq!(name_and_version(id), ("key", "1.0.0"));
        }
    }

    #[test]
    fn a_path_cannot_end_its_toml_string() {
        let quoted = toml_string(Path::new("/a b/\"é\\\n"));
        assert_eq!(quoted, r#""/a b/\u0022é\u005C\u000A""#);
    }
}

//! Variables, commands and files, with errors that say what was being done.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::io;
use crate::{Error, Result};

/// An environment variable, where an empty one counts as unset.
pub fn var(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Sixteen digits that stand for a value, in the name of a file.
pub fn digest(value: impl Hash) -> String {
    let mut hash = DefaultHasher::new();
    value.hash(&mut hash);
    format!("{:016x}", hash.finish())
}

/// A command as one would type it.
pub fn shell_words(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
}

/// Runs a command to its end, and returns its standard output.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(io("run", command.get_program()))?;
    if !output.status.success() {
        let output = String::from_utf8_lossy(&output.stderr)
            .trim_end()
            .to_owned();
        return Err(Error::Command {
            command: shell_words(command),
            output,
        });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Makes `dir`, and keeps other builders out of it until the result is dropped.
pub fn lock(dir: &Path) -> Result<File> {
    fs::create_dir_all(dir).map_err(io("create", dir))?;
    let path = dir.join("warpsmith.lock");
    let file = File::create(&path).map_err(io("create", &path))?;
    file.lock().map_err(io("lock", &path))?;
    Ok(file)
}

/// The paths of what `dir` holds.
pub fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    entries.map_err(io("list", dir))
}

/// Leaves `dir` empty, whatever an earlier or interrupted run put there.
pub fn fresh_dir(dir: &Path) -> Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir).map_err(io("clear", dir))?;
    }
    fs::create_dir_all(dir).map_err(io("create", dir))
}

/// A reader finds the old file or the new one, whole. A file that would not change keeps its time,
/// so that nothing is built again for it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);

    // A rename would replace a device or a pipe, and a link in place of its file.
    if path.exists() && !path.is_file() {
        return fs::write(path, bytes).map_err(io("write", path));
    }
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    if let Some(dir) = path.parent() {
        fs::create_dir_all(dir).map_err(io("create", dir))?;
    }
    let count = WRITES.fetch_add(1, Ordering::Relaxed);
    let draft = path.with_file_name(format!(".warpsmith-{}-{count}", process::id()));
    fs::write(&draft, bytes)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| _ = fs::remove_file(&draft))
        .map_err(io("write", path))
}

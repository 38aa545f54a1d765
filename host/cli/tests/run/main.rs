//! `cargo warpsmith run`, on files that NumPy saved: see `npy/make.py`.

mod arrays;
mod calls;
mod dtypes;
mod files;
mod products;
mod profiles;
mod progress;
mod triton;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const PTX: &str = include_str!("kernels.ptx");
/// Where the data starts in each of these files.
const HEADER: usize = 128;

fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/npy");
    fs::read(folder.join(format!("{name}.npy"))).unwrap()
}

/// A fixture as the command writes a new file: NumPy alone ends its dictionary with a comma.
fn as_new(name: &str) -> Vec<u8> {
    let mut file = fixture(name);
    let end = file.windows(3).position(|end| end == b", }").unwrap();
    file[end..][..3].copy_from_slice(b"}  ");
    file
}

/// A folder with `k.ptx`, and `a.npy`, which has the `f32`s from 1 to 6.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::with_prefix("a run ").unwrap());
        folder.write("k.ptx", PTX);
        folder.write("a.npy", fixture("f4-little"));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Runs a line of shell in which `run` is the command, and `copy` is its launch of that kernel.
    /// Returns the exit code and standard error.
    fn shell(&self, line: &str) -> (Option<i32>, String) {
        let run = r#"run() { "$0" warpsmith run "$@"; }"#;
        let copy = r#"copy() { run k.ptx copy --grid 1 --block 128 "$@"; }"#;
        let output = Command::new("bash")
            .args(["-c", &format!("{run}; {copy}; {line}")])
            .arg(env!("CARGO_BIN_EXE_cargo-warpsmith"))
            .env("WARPSMITH_DEVICE", "emulator")
            .env_remove("WARPSMITH_SEED")
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert_eq!(output.stdout, b"");
        (
            output.status.code(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    #[track_caller]
    fn passes(&self, line: &str) {
        let (code, text) = self.shell(line);
        assert!(
            code == Some(0) && text.contains("(emulator)"),
            "{line}: {code:?}\n{text}"
        );
    }

    /// It also checks that no file has changed, come or gone.
    #[track_caller]
    fn fails(&self, line: &str, wanted: i32, message: &str) {
        let before = self.contents();
        let (code, text) = self.shell(line);
        assert!(
            code == Some(wanted) && text.contains(message),
            "{line}: {code:?}\n{text}"
        );
        assert!(self.contents() == before, "{line} changed a file");
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(&self.0)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let read = |path: &Path| {
            let is_small = path
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() < 1 << 20);
            is_small.then(|| fs::read(path).unwrap())
        };
        paths.map(|path| (path.clone(), read(&path))).collect()
    }
}

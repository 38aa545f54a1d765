//! Long launches.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::Folder;

#[test]
fn a_long_launch_shows_its_progress() {
    let folder = Folder::new();
    let mut child = Command::new(env!("CARGO_BIN_EXE_cargo-warpsmith"))
        .args("warpsmith run k.ptx count --grid 30000 --block 1 u32:300000".split(' '))
        .env("WARPSMITH_DEVICE", "emulator")
        .env("WARPSMITH_THREADS", "1")
        .current_dir(&folder.0)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let line = lines.find(|line| line.starts_with("progress: ") && !line.contains(" 0 of"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(line.unwrap().contains(" of 30000 blocks in "));
}

#[test]
fn the_host_s_threads_change_no_result() {
    let folder = Folder::new();
    for threads in [1, 3] {
        folder.passes(&format!(
            "run k.ptx shape --grid 3000 --block 64 out:{threads}.npy:u32:7 --host-threads {threads}"
        ));
    }
    assert_eq!(folder.read("1.npy"), folder.read("3.npy"));
    folder.fails(
        "WARPSMITH_THREADS=many run k.ptx count --grid 1 --block 1 u32:1",
        2,
        "WARPSMITH_THREADS",
    );
}

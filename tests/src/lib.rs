//! What several test binaries share.

pub mod allocations;

use std::env;
use std::fmt::Display;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use wait_timeout::ChildExt;

const CHILD: &str = "WARPSMITH_TEST_CHILD";

/// Runs `body` in a process of its own, by running the test called `name` again there.
pub fn in_child(
    name: &str,
    prepare: impl FnOnce(&mut Command),
    body: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if env::var_os(CHILD).is_some() {
        return body();
    }
    let mut command = Command::new(env::current_exe()?);
    command
        .args([name, "--exact", "--color=never"])
        .env(CHILD, "1")
        .stdout(Stdio::piped());
    prepare(&mut command);
    let mut child = command.spawn()?;
    if child.wait_timeout(Duration::from_secs(120))?.is_none() {
        child.kill()?;
    }
    let output = child.wait_with_output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.success() && report.contains(" 1 passed"),
        "the child process ended with {}:\n{report}",
        output.status
    );
    Ok(())
}

/// Asserts that `text` holds each of `parts`.
#[track_caller]
pub fn assert_mentions(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

/// The PTX without its `.file` lines, where the checkout's path could hold any word.
pub fn without_paths(ptx: &str) -> String {
    let lines = ptx.split_inclusive('\n');
    lines.filter(|line| !line.starts_with(".file ")).collect()
}

/// The PTX of one entry point.
pub fn body<'a>(ptx: &'a str, name: &str) -> &'a str {
    let (_, rest) = ptx
        .split_once(&format!(".entry {name}("))
        .unwrap_or_else(|| panic!("no `{name}` in:\n{ptx}"));
    rest.split_once("\n}").unwrap().0
}

/// The examples of the manual, as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../gpu/std/README.md")]
    #[doc = include_str!("../../host/builder/README.md")]
    #[doc = include_str!("../../host/runtime/README.md")]
    #[doc = include_str!("../../host/testing/README.md")]
    struct CrateReadmes;
    #[doc = include_str!("../../docs/kernels.md")]
    struct Kernels;
    #[doc = include_str!("../../docs/runtime.md")]
    struct Runtime;
    #[doc = include_str!("../../docs/tensors.md")]
    struct Tensors;
    #[doc = include_str!("../../docs/tensor-cores.md")]
    struct TensorCores;
    #[doc = include_str!("../../docs/streams.md")]
    struct Streams;
    #[doc = include_str!("../../docs/graphs.md")]
    struct Graphs;
    #[doc = include_str!("../../docs/partitions.md")]
    struct Partitions;
    #[doc = include_str!("../../docs/interop.md")]
    struct Interop;
    #[doc = include_str!("../../docs/realtime.md")]
    struct Realtime;
    #[doc = include_str!("../../docs/timeline.md")]
    struct Timeline;
    #[doc = include_str!("../../docs/panics.md")]
    struct Panics;
    #[doc = include_str!("../../docs/reductions.md")]
    struct Reductions;
    #[doc = include_str!("../../docs/loops.md")]
    struct Loops;
    #[doc = include_str!("../../docs/cooperation.md")]
    struct Cooperation;
    #[doc = include_str!("../../docs/safety.md")]
    struct Safety;
    #[doc = include_str!("../../docs/math.md")]
    struct Math;
    #[doc = include_str!("../../docs/builder.md")]
    struct Builder;
    #[doc = include_str!("../../docs/emulator.md")]
    struct Emulator;
    #[doc = include_str!("../../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../../docs/profiling.md")]
    struct Profiling;
    #[doc = include_str!("../../docs/transpose.md")]
    struct Transpose;
    #[doc = include_str!("../../docs/tuning.md")]
    struct Tuning;
    #[doc = include_str!("../../docs/rust-cuda.md")]
    struct RustCuda;
}

//! Starts and controls the stand-in.

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use libloading::Library;
use warpsmith::{Device, Stream};
use warpsmith_fixtures::mixing;
use warpsmith_kernels as kernels;
use warpsmith_tests::in_child;

pub const LAUNCH: &str = "cuLaunchKernel";
pub const REPLAY: &str = "cuGraphLaunch";
pub const CROSSING: &str = "cuEventRecord cuStreamWaitEvent";

/// A `CUresult`.
pub const OUT_OF_MEMORY: u32 = 2;

/// Values of `CUgraphNodeType`.
pub const MEMSET_NODE: u32 = 2;
pub const HOST_NODE: u32 = 3;
pub const ALLOCATION_NODE: u32 = 10;
pub const CONDITIONAL_NODE: u32 = 13;

/// The folder that holds the stand-in.
static FAKE: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fake-driver");
    fs::create_dir_all(&dir).unwrap();
    let mut rustc = Command::new("rustc");
    rustc
        .args([
            "--edition=2024",
            "-Copt-level=1",
            "--crate-type=cdylib",
            "fake-driver/src/lib.rs",
            "-o",
        ])
        .arg(dir.join("libcuda.so.1"));
    assert!(
        rustc
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .status()
            .unwrap()
            .success()
    );
    dir
});

pub fn with_fake(settings: &[(&str, &str)], body: impl FnOnce() -> Result<()>) -> Result<()> {
    let prepare = |child: &mut Command| {
        child
            .env("LD_LIBRARY_PATH", &*FAKE)
            .env_remove("WARPSMITH_DEVICE")
            .envs(settings.iter().copied());
    };
    in_child(thread::current().name().unwrap(), prepare, body)
}

pub fn control<F: Copy>(name: &str) -> F {
    // SAFETY: this is the stand-in, which stays loaded.
    static LIBRARY: LazyLock<Library> =
        LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());
    // SAFETY: each caller gives the function's type.
    unsafe { *LIBRARY.get(name.as_bytes()).unwrap() }
}

fn text(name: &str) -> String {
    let text = control::<extern "C" fn() -> *const c_char>(name)();
    // SAFETY: the stand-in returns a C string that it has leaked.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap().to_owned()
}

/// What `work` returns, and the driver calls that it makes.
pub fn logged<T>(work: impl FnOnce() -> T) -> (T, String) {
    text("fake_take_log");
    (work(), text("fake_take_log"))
}

/// The driver calls of work that succeeds.
#[track_caller]
pub fn calls<T>(work: impl FnOnce() -> warpsmith::Result<T>) -> String {
    let (outcome, calls) = logged(work);
    outcome.unwrap();
    calls
}

pub fn dropping<T>(value: T) -> String {
    logged(|| drop(value)).1
}

/// The error of work that must not reach the driver.
#[track_caller]
pub fn refused<T>(work: impl FnOnce() -> warpsmith::Result<T>) -> warpsmith::Error {
    let (outcome, calls) = logged(work);
    assert_eq!(calls, "");
    outcome.map(drop).unwrap_err()
}

/// Lets some calls pass, and fails the next. Returns whether the last such failure is still to come.
pub fn fail_after(calls: u32, code: u32) -> bool {
    control::<extern "C" fn(u32, u32) -> bool>("fake_fail_after")(calls, code)
}

/// Cancels a failure, and returns whether it was still to come.
pub fn stop_failing() -> bool {
    fail_after(u32::MAX, 0)
}

pub fn live_handles() -> usize {
    control::<extern "C" fn() -> usize>("fake_live_handles")()
}

/// The live handles, once there are only `expected` or time is up. Some are released only when work
/// finishes, and by another thread.
pub fn settled_handles(expected: usize) -> usize {
    let end = Instant::now() + Duration::from_secs(10);
    while live_handles() > expected && Instant::now() < end {
        finish();
        thread::sleep(Duration::from_micros(100));
    }
    live_handles()
}

/// A line for each enabled node of the last replay, with all its values.
pub fn last_replay() -> String {
    text("fake_last_replay")
}

/// The attributes of the last `cuLaunchKernelEx`.
pub fn last_attributes() -> String {
    text("fake_last_attributes")
}

/// Each number of SMs that a node of the last replay runs on.
pub fn last_replay_sms() -> String {
    text("fake_last_replay_sms")
}

/// From now on, work has finished whenever the host asks.
pub fn keep_up() {
    control::<extern "C" fn()>("fake_keep_up")();
}

/// Has all work so far finish, without the runtime's knowing.
pub fn finish() {
    control::<extern "C" fn()>("fake_finish")();
}

pub fn swap_context(context: usize) -> usize {
    control::<extern "C" fn(usize) -> usize>("fake_swap_context")(context)
}

/// Another library's call in a capture, which adds a node of this type.
pub fn foreign_call(stream: *mut c_void, node_type: u32) {
    control::<extern "C" fn(*mut c_void, u32)>("fake_foreign_call")(stream, node_type);
}

/// Streams of a device that has loaded the kernels.
pub fn streams<const N: usize>() -> warpsmith::Result<[Stream; N]> {
    let device = Device::gpu(0)?;
    let stream = device.stream()?;
    stream.launch(kernels::vector_add(
        &stream.zeros(1)?,
        &stream.zeros(1)?,
        &mut stream.zeros(1)?,
    ))?;
    stream.launch(kernels::realtime_fused(&mut stream.zeros(1)?))?;
    let (mut x, y) = (stream.zeros(1)?, stream.zeros(1)?);
    device.preload(mixing::stir(&mut x, 0, 0).kernel())?;
    device.preload(mixing::mix(&mut x, &y, 0, 0).kernel())?;
    Ok((0..N)
        .map(|_| device.stream())
        .collect::<Result<Vec<_>, _>>()?
        .try_into()
        .unwrap())
}

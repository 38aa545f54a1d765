//! A stand-in for libcuda that logs calls, counts handles and fails on demand. It runs nothing.
//!
//! The tests compile this file to `libcuda.so.1`. These variables shape it:
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FAKE_INIT` | The code that `cuInit` returns |
//! | `FAKE_VERSION` | The driver's version |
//! | `FAKE_MISSING` | A function that it lacks |

#![allow(unsafe_code, missing_docs, non_snake_case, clippy::missing_safety_doc)]

use std::alloc::{Layout, alloc};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::env;
use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

const CONTEXT: usize = 0xc0;
const INVALID_CONTEXT: u32 = 201;
const INVALID_HANDLE: u32 = 400;
const NOT_READY: u32 = 600;

struct State {
    log: String,
    live: BTreeSet<usize>,
    last_handle: usize,
    stack_bytes: usize,
    /// The calls left before one fails, and its code.
    failure: Option<(u32, u32)>,
}

static STATE: Mutex<State> = Mutex::new(State {
    log: String::new(),
    live: BTreeSet::new(),
    last_handle: 0,
    stack_bytes: 1024,
    failure: None,
});

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

fn number(name: &str, default: u32) -> u32 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Returns the names of the calls since the last time, other than those on the current context.
#[unsafe(no_mangle)]
pub extern "C" fn fake_take_log() -> *mut c_char {
    CString::new(std::mem::take(&mut STATE.lock().unwrap().log))
        .unwrap()
        .into_raw()
}

#[unsafe(no_mangle)]
pub extern "C" fn fake_live_handles() -> usize {
    STATE.lock().unwrap().live.len()
}

/// Lets `calls` calls pass, and fails the next. Returns whether the last such failure is still to come.
#[unsafe(no_mangle)]
pub extern "C" fn fake_fail_after(calls: u32, code: u32) -> bool {
    STATE
        .lock()
        .unwrap()
        .failure
        .replace((calls, code))
        .is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(_flags: u32) -> u32 {
    number("FAKE_INIT", 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(version: &mut u32) -> u32 {
    *version = number("FAKE_VERSION", 12040);
    0
}

/// Every function is given the first four of its arguments as words.
unsafe fn call(name: &str, [a, b, c, d]: [usize; 4]) -> u32 {
    // SAFETY: used only on the arguments that the real function writes through.
    let put = |to: usize, value: usize| unsafe { (to as *mut usize).write(value) };
    // SAFETY: the same, for an `int`.
    let put_int = |to: usize, value: u32| unsafe { (to as *mut u32).write(value) };
    match name {
        "cuCtxGetCurrent" => put(a, CURRENT.get()),
        "cuCtxSetCurrent" => CURRENT.set(a),
        _ => {}
    }
    if name.ends_with("Current") {
        return 0;
    }

    let state = &mut *STATE.lock().unwrap();
    state.log += name;
    state.log += " ";
    if !name.starts_with("cuDevice") && CURRENT.get() != CONTEXT {
        return INVALID_CONTEXT;
    }
    if name == "cuDevicePrimaryCtxRelease"
        || ["Destroy", "Free", "Unload"]
            .iter()
            .any(|verb| name.contains(verb))
    {
        let handle = if name == "cuDevicePrimaryCtxRelease" {
            CONTEXT
        } else {
            a
        };
        assert!(
            state.live.remove(&handle),
            "{name} of a handle that is not live"
        );
        return 0;
    }
    match state.failure.take() {
        Some((0, code)) => return code,
        other => state.failure = other.map(|(calls, code)| (calls - 1, code)),
    }

    state.last_handle += 1 << 32;
    let mut create = |handle| {
        state.live.insert(handle);
        put(a, handle);
    };
    match name {
        "cuDeviceGetCount" => put_int(a, 1),
        "cuDeviceGet" => put_int(a, 0),
        "cuDeviceGetName" => put(a, usize::from_le_bytes(*b"Fake\0\0\0\0")),
        "cuDeviceTotalMem" => put(a, 1 << 30),
        "cuDeviceGetAttribute" => put_int(a, if b as u32 == 97 { 48 << 10 } else { 8 }),
        "cuCtxGetLimit" => put(a, state.stack_bytes),
        "cuCtxGetStreamPriorityRange" => {
            put_int(a, 0);
            put_int(b, (-2_i32).cast_unsigned());
        }
        "cuCtxSetLimit" => state.stack_bytes = b,
        "cuDevicePrimaryCtxRetain" => create(CONTEXT),
        "cuMemHostAlloc" => {
            // SAFETY: the runtime never asks for zero bytes. The memory leaks, as a test can afford.
            let memory = unsafe { alloc(Layout::from_size_align(b, 256).unwrap()) };
            create(memory as usize);
        }
        "cuMemPoolCreate"
        | "cuMemAllocFromPoolAsync"
        | "cuStreamCreateWithPriority"
        | "cuEventCreate"
        | "cuModuleLoadDataEx" => {
            create(state.last_handle);
        }
        "cuFuncGetAttribute" => put_int(a, if b as u32 == 0 { 1024 } else { 0 }),
        // Right for kernels whose parameters are all pointers and lengths.
        "cuFuncGetParamInfo" => {
            put(c, b * 8);
            put(d, 8);
        }
        "cuStreamQuery" | "cuEventQuery" => return NOT_READY,
        "cuEventRecord" | "cuStreamWaitEvent"
            if !(state.live.contains(&a) && state.live.contains(&b)) =>
        {
            return INVALID_HANDLE;
        }
        _ => {}
    }
    0
}

macro_rules! functions {
    ($($name:ident)*) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn cuGetProcAddress_v2(name: *const c_char, function: &mut usize, _version: i32, _flags: u64, _status: *mut u32) -> u32 {
            $(
                unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize) -> u32 {
                    // SAFETY: the caller keeps to the real function's contract.
                    unsafe { call(stringify!($name), [a, b, c, d]) }
                }
            )*
            // SAFETY: the name is a C string.
            *function = match unsafe { CStr::from_ptr(name) }.to_str().unwrap() {
                name if env::var("FAKE_MISSING").is_ok_and(|missing| missing == name) => 0,
                $(stringify!($name) => $name as *const () as usize,)*
                _ => 0,
            };
            0
        }
    };
}

functions! {
    cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceGetAttribute cuDeviceTotalMem
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease cuCtxGetCurrent cuCtxSetCurrent
    cuCtxGetLimit cuCtxSetLimit
    cuMemPoolCreate cuMemPoolSetAttribute cuMemPoolTrimTo cuMemPoolDestroy cuMemAllocFromPoolAsync
    cuMemFreeAsync cuMemHostAlloc cuMemFreeHost cuMemcpyAsync cuMemsetD8Async
    cuCtxGetStreamPriorityRange
    cuStreamCreateWithPriority cuStreamWaitEvent cuStreamQuery cuStreamSynchronize cuStreamDestroy
    cuEventCreate cuEventRecord cuEventQuery cuEventSynchronize cuEventElapsedTime cuEventDestroy
    cuModuleLoadDataEx cuModuleGetFunction cuModuleUnload cuFuncGetAttribute cuFuncSetAttribute
    cuFuncGetParamInfo cuOccupancyMaxActiveBlocksPerMultiprocessor cuLaunchKernel
}

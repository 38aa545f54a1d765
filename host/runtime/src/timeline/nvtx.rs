//! NVTX ranges, by version 3's protocol. NVIDIA's own crate needs a C compiler and libclang.
//!
//! NVTX is not a library, but tables of empty slots in the program. A tool names its own library in
//! the environment, and the program loads that and lets it fill the slots with functions.

#![allow(unsafe_code)]

use std::ffi::{CString, OsStr, c_char, c_int, c_uint, c_void};
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Acquire;
use std::{env, fmt, mem, ptr};

use libloading::Library;

const SETTING: &str = "NVTX_INJECTION64_PATH";

/// The slots of modules 1 to 6: core, CUDA, OpenCL, the CUDA runtime, core 2 and sync. Tools may
/// insist on all of them. Slot 0 of each is not used.
const SIZES: [usize; 6] = [16, 9, 15, 7, 16, 7];
const MOST_SLOTS: usize = 16;
/// In the core module.
const RANGE_PUSH_A: usize = 9;
const RANGE_POP: usize = 11;

type Slot = AtomicPtr<c_void>;
type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;
type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;

static SLOTS: [[Slot; MOST_SLOTS]; SIZES.len()] =
    [const { [const { Slot::new(ptr::null_mut()) }; MOST_SLOTS] }; SIZES.len()];

/// Runs `work` in an NVTX range of this thread, which Nsight Systems shows with the launches in it,
/// and by which Nsight Compute can choose kernels.
///
/// Unless such a tool started the program, it only runs `work`, and does not format the name.
#[doc(alias = "nvtxRangePush")]
#[inline]
pub fn nvtx_range<T>(name: impl fmt::Display, work: impl FnOnce() -> T) -> T {
    static IS_ATTACHED: LazyLock<bool> = LazyLock::new(attach);
    let _range = IS_ATTACHED.then(|| Range::open(&name));
    work()
}

struct Range(Pop);

impl Range {
    #[cold]
    fn open(name: &dyn fmt::Display) -> Option<Self> {
        let [push, pop] = [RANGE_PUSH_A, RANGE_POP].map(|slot| SLOTS[0][slot].load(Acquire));
        // SAFETY: each is null, or a function of this type.
        let (push, pop) = unsafe {
            (
                mem::transmute::<*mut c_void, Option<Push>>(push)?,
                mem::transmute::<*mut c_void, Option<Pop>>(pop)?,
            )
        };
        let name = CString::new(name.to_string().replace('\0', "\\0")).ok()?;
        // SAFETY: the tool copies the name, and its library is never unloaded.
        unsafe { push(name.as_ptr()) };
        Some(Self(pop))
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        // SAFETY: this thread pushed the range.
        unsafe { self.0() };
    }
}

/// A tool that fails must not stop the program.
fn attach() -> bool {
    let Some(path) = env::var_os(SETTING).filter(|path| !path.is_empty()) else {
        return false;
    };
    let warn = |cause: &_| {
        _ = writeln!(
            io::stderr(),
            "warning: there will be no NVTX ranges, as the tool in {SETTING} did not start: {cause}"
        );
    };
    start(&path).inspect_err(warn).is_ok()
}

fn start(path: &OsStr) -> Result<(), Box<dyn std::error::Error>> {
    // SAFETY: whoever set the variable vouches that this is a tool's library, with this function.
    let status = unsafe {
        let library = Box::leak(Box::new(Library::new(path)?));
        library.get::<Initialize>(b"InitializeInjectionNvtx2")?(export_table)
    };
    match status {
        0 => Err("its `InitializeInjectionNvtx2` failed".into()),
        _ => Ok(()),
    }
}

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: extern "C" fn(c_uint, Option<&mut *const Entry>, Option<&mut c_uint>) -> c_int,
}

/// `NvtxExportTableVersionInfo`.
#[repr(C)]
struct VersionInfo {
    size: usize,
    version: u32,
    reserved: u32,
    set_tool_version: extern "C" fn(u32),
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn ignore(_: u32) {}

    static CALLBACKS: Callbacks = Callbacks {
        size: size_of::<Callbacks>(),
        module_table,
    };
    static VERSION_INFO: VersionInfo = VersionInfo {
        size: size_of::<VersionInfo>(),
        version: 3,
        reserved: 0,
        set_tool_version: ignore,
    };
    match id {
        1 => (&raw const CALLBACKS).cast(),
        3 => (&raw const VERSION_INFO).cast(),
        _ => ptr::null(),
    }
}

type Entry = Option<&'static Slot>;

/// Gives the addresses of a module's slots, which end with a null, and their number.
extern "C" fn module_table(
    module: c_uint,
    table: Option<&mut *const Entry>,
    size: Option<&mut c_uint>,
) -> c_int {
    static TABLES: LazyLock<[[Entry; MOST_SLOTS + 1]; SIZES.len()]> = LazyLock::new(|| {
        let entry = |module: usize, slot| SLOTS[module][..SIZES[module]].get(slot);
        let table = |module| std::array::from_fn(|slot| entry(module, slot).filter(|_| slot > 0));
        std::array::from_fn(table)
    });
    let index = (module as usize).wrapping_sub(1);
    let Some(entries) = TABLES.get(index) else {
        return 0;
    };
    if let Some(table) = table {
        *table = entries.as_ptr();
    }
    if let Some(size) = size {
        *size = SIZES[index] as c_uint;
    }
    1
}

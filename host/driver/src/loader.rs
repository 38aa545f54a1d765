//! Loads and starts the driver, and lists its GPUs.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use libloading::Library;

use crate::table::{Describe, Table, VERSION, check, output, text, version_of};
use crate::{Code, Error, Result};

type Init = unsafe extern "C" fn(flags: u32) -> Code;
type GetVersion = unsafe extern "C" fn(*mut i32) -> Code;
type GetProcAddress =
    unsafe extern "C" fn(*const c_char, *mut *mut c_void, i32, u64, *mut u32) -> Code;

/// The GPUs, in the driver's order. The process's first call loads the driver.
pub fn gpus() -> Result<Vec<Gpu>> {
    static TABLE: OnceLock<Result<Table>> = OnceLock::new();
    let table = TABLE.get_or_init(load).as_ref().map_err(Clone::clone)?;
    // SAFETY: each call only writes its output.
    unsafe {
        let count = output(|count| table.cuDeviceGetCount(count))?;
        let ids = (0..count).map(|ordinal| output(|id| table.cuDeviceGet(id, ordinal)));
        ids.map(|id| Ok(Gpu { table, id: id? })).collect()
    }
}

fn load() -> Result<Table> {
    let absent = |error: libloading::Error| Error::NoDriver {
        cause: error.to_string(),
    };
    // SAFETY: the library is NVIDIA's, and these are its documented signatures. It is never
    // unloaded, so the pointers stay valid.
    unsafe {
        let library = Box::leak(Box::new(Library::new("libcuda.so.1").map_err(absent)?));
        let describe = library
            .get::<Describe>(b"cuGetErrorString")
            .ok()
            .map(|symbol| *symbol);
        // No GPU comes before the version: an old driver matters only where there is one.
        match library.get::<Init>(b"cuInit").map_err(absent)?(0) {
            Code::NO_DEVICE => return Err(Error::NoDevice),
            Code::STUB_LIBRARY => {
                return Err(Error::NoDriver {
                    cause: "libcuda.so.1 is the toolkit's stub".to_owned(),
                });
            }
            code => check(describe, "cuInit", code)?,
        }
        let get_version = library
            .get::<GetVersion>(b"cuDriverGetVersion")
            .map_err(absent)?;
        let found = output(|version| check(describe, "cuDriverGetVersion", get_version(version)))?;
        if found < VERSION {
            return Err(Error::OldDriver { found });
        }
        let call = "cuGetProcAddress_v2";
        let get_proc_address = (library.get::<GetProcAddress>(call.as_bytes()))
            .map_err(|_| Error::Missing { call })?;
        let table = Table::resolve(found, describe, |name| {
            let (mut function, mut status) = (null_mut(), 0);
            let version = version_of(name);
            if version <= found
                && get_proc_address(name.as_ptr(), &mut function, version, 0, &mut status)
                    == Code::SUCCESS
            {
                function
            } else {
                null_mut()
            }
        });
        Ok(table)
    }
}

/// A GPU, which can be asked about without starting a context on it.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub(crate) table: &'static Table,
    pub(crate) id: i32,
}

impl Gpu {
    /// Its product name.
    pub fn name(self) -> Result<String> {
        let mut name = [0; 256];
        // SAFETY: the driver writes no more than the length given.
        unsafe {
            self.table
                .cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, self.id)?
        };
        Ok(text(&name))
    }

    /// Its memory, in bytes.
    pub fn memory(self) -> Result<usize> {
        // SAFETY: the call only writes its output.
        output(|bytes| unsafe { self.table.cuDeviceTotalMem(bytes, self.id) })
    }

    /// One of the `CU_DEVICE_ATTRIBUTE_` values of [`sys`](crate::sys).
    pub fn attribute(self, attribute: u32) -> Result<u32> {
        // SAFETY: the call only writes its output.
        output(|value| unsafe { self.table.cuDeviceGetAttribute(value, attribute, self.id) })
            .map(i32::cast_unsigned)
    }
}

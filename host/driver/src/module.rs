//! Loaded PTX, and its kernels.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use crate::context::{Owned, Shared};
use crate::sys::{self, Handle};
use crate::table::{Table, output, text};
use crate::{Context, Error, Result};

/// A module, which is unloaded when it and all its functions are dropped.
///
/// To the driver it is a `CUlibrary`, since only the kernels of one can be given a green context.
#[derive(Clone)]
pub struct Module(Arc<Library>);

struct Library {
    owned: Owned,
    /// The keys and values of the compiler's options, and its log, each in memory that does not move.
    /// The driver may compile the library later, for another context, and write here then.
    _options: (Vec<u32>, Vec<usize>, Vec<u8>),
}

impl Module {
    /// Compiles and loads PTX. The compiler's log is added to the error.
    pub fn load(context: &Arc<Context>, ptx: &CStr) -> Result<Self> {
        let mut log = vec![0_u8; 16 << 10];
        let mut keys = vec![
            sys::CU_JIT_ERROR_LOG_BUFFER,
            sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = vec![log.as_mut_ptr().expose_provenance(), log.len()];
        // The driver takes a binary image by its first bytes, and would read past the string's end.
        // A leading space makes it text, and keeps the line numbers.
        let image = [b" ", ptx.to_bytes_with_nul()].concat();
        // SAFETY: the image ends in NUL, and the driver copies it. It writes no more of the log than
        // its length.
        let loaded = unsafe {
            let load = |table: &Table, library| {
                let (keys, values) = (keys.as_mut_ptr(), values.as_mut_ptr());
                let image = image.as_ptr().cast();
                table.cuLibraryLoadData(library, image, keys, values, 2, null_mut(), null_mut(), 0)
            };
            Owned::new(context, None, load, Table::cuLibraryUnload).and_then(|library| {
                // The driver may put the compiling off until a context asks for the module.
                library
                    .with(|table, library| output(|to| table.cuLibraryGetModule(to, library)))?;
                Ok(library)
            })
        };
        let owned = loaded.map_err(|mut error| {
            if let (Error::Failed { description, .. }, 1..) = (&mut error, log[0]) {
                *description = format!("{description}: {}", text(&log));
            }
            error
        })?;
        let _options = (keys, values, log);
        Ok(Self(Arc::new(Library { owned, _options })))
    }

    /// Finds a kernel. This loads its code, which may wait for all running kernels.
    pub fn function(&self, name: &CStr) -> Result<Function> {
        // SAFETY: the library is alive, and the calls only write their outputs.
        self.0.owned.with(|table, library| unsafe {
            let kernel = output(|to| table.cuLibraryGetKernel(to, library, name.as_ptr()))?;
            Ok(Function {
                module: self.clone(),
                handle: Shared(output(|to| table.cuKernelGetFunction(to, kernel))?),
                kernel: Shared(kernel),
                offsets: OnceLock::new(),
            })
        })
    }
}

/// A kernel of a module.
pub struct Function {
    module: Module,
    handle: Shared,
    kernel: Shared,
    /// Of its parameters, once a cooperative launch has asked for them.
    offsets: OnceLock<Vec<usize>>,
}

impl Function {
    /// The `CUfunction`, which is for the primary context.
    #[inline]
    pub fn raw(&self) -> Handle {
        self.handle.0
    }

    /// The `CUkernel`, which is for any context.
    #[inline]
    pub(crate) fn kernel(&self) -> Handle {
        self.kernel.0
    }

    fn context(&self) -> &Context {
        &self.module.0.owned.context
    }

    /// One of the `CU_FUNC_ATTRIBUTE_` values of [`sys`].
    pub fn attribute(&self, attribute: u32) -> Result<u32> {
        // SAFETY: the module is alive, and the call only writes its output.
        let value = self.context().with(|table| unsafe {
            output(|value| table.cuFuncGetAttribute(value, attribute, self.raw()))
        });
        value.map(i32::cast_unsigned)
    }

    /// How many blocks of this size, and with this much dynamic shared memory, one multiprocessor can run at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        let (threads, bytes) = (threads.cast_signed(), shared_bytes as usize);
        // SAFETY: the module is alive, and the call only writes its output.
        let blocks = self.context().with(|table| unsafe {
            output(|to| {
                table.cuOccupancyMaxActiveBlocksPerMultiprocessor(to, self.raw(), threads, bytes)
            })
        });
        blocks.map(i32::cast_unsigned)
    }

    /// Lets launches in any context ask for up to `bytes` of dynamic shared memory.
    pub fn allow_shared_bytes(&self, bytes: u32) -> Result<()> {
        let key = sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let context = self.context();
        // SAFETY: the module is alive.
        context.with(|table| unsafe {
            table.cuKernelSetAttribute(key, bytes.cast_signed(), self.kernel(), context.gpu.id)
        })
    }

    /// Where a parameter lies in the packed parameters.
    pub fn param(&self, index: usize) -> Result<Range<usize>> {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the module is alive, and the call only writes its outputs.
        self.context().with(|table| unsafe {
            table.cuFuncGetParamInfo(self.raw(), index, &mut offset, &mut size)
        })?;
        Ok(offset..offset + size)
    }

    /// The address of each parameter among `params`, which must be all of them.
    #[cold]
    pub(crate) fn addresses(&self, params: &[u8]) -> Result<Vec<*const u8>> {
        if self.offsets.get().is_none() {
            let (mut offsets, mut end) = (Vec::new(), 0);
            while end < params.len() {
                let place = self.param(offsets.len())?;
                offsets.push(place.start);
                end = place.end;
            }
            _ = self.offsets.set(offsets);
        }
        let offsets = self.offsets.get().into_iter().flatten();
        Ok(offsets.map(|&at| params[at..].as_ptr()).collect())
    }
}

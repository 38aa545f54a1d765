//! Loaded PTX, and its kernels.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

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
    /// The driver may compile the library later, for another context, and write here then.
    _options: Options,
}

/// What the compiler is given, each in memory that does not move.
struct Options {
    keys: Vec<u32>,
    values: Vec<usize>,
    log: Vec<u8>,
}

impl Options {
    fn new() -> Self {
        let mut log = vec![0_u8; 16 << 10];
        Self {
            keys: vec![
                sys::JIT_ERROR_LOG_BUFFER,
                sys::JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            ],
            values: vec![log.as_mut_ptr().expose_provenance(), log.len()],
            log,
        }
    }
}

impl Module {
    /// Compiles and loads PTX. The compiler's log is added to the error.
    pub fn load(context: &Arc<Context>, ptx: &CStr) -> Result<Self> {
        let mut options = Options::new();
        // The driver takes a binary image by its first bytes, and would read past the string's end.
        // A leading space makes it text, and keeps the line numbers.
        let image = [b" ", ptx.to_bytes_with_nul()].concat();
        // SAFETY: the image ends in NUL, and the driver copies it. It writes no more of the log than
        // its length.
        let loaded = unsafe {
            let load = |table: &Table, library| {
                let (keys, values) = (options.keys.as_mut_ptr(), options.values.as_mut_ptr());
                let image = image.as_ptr().cast();
                table.cuLibraryLoadData(library, image, keys, values, 2, null_mut(), null_mut(), 0)
            };
            Owned::new(context, load, Table::cuLibraryUnload).and_then(|library| {
                // The driver may put the compiling off until a context asks for the module.
                library.get(|table, library, module| table.cuLibraryGetModule(module, library))?;
                Ok(library)
            })
        };
        match loaded {
            Ok(owned) => Ok(Self(Arc::new(Library {
                owned,
                _options: options,
            }))),
            Err(mut error) => {
                if let (Error::Failed { description, .. }, 1..) = (&mut error, options.log[0]) {
                    *description = format!("{description}: {}", text(&options.log));
                }
                Err(error)
            }
        }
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
            })
        })
    }
}

/// A kernel of a module.
pub struct Function {
    module: Module,
    handle: Shared,
    kernel: Shared,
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

    /// One of the `FUNC_ATTRIBUTE_` values of [`sys`].
    pub fn attribute(&self, attribute: u32) -> Result<u32> {
        // SAFETY: the module is alive, and the call only writes its output.
        let value = self.module.0.owned.get(|table, _, value| unsafe {
            table.cuFuncGetAttribute(value, attribute, self.raw())
        });
        value.map(i32::cast_unsigned)
    }

    /// How many blocks of this size one multiprocessor can run at once.
    pub fn resident_blocks(&self, threads: u32) -> Result<u32> {
        // SAFETY: the module is alive, and the call only writes its output.
        let blocks = self.module.0.owned.get(|table, _, blocks| unsafe {
            table.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                blocks,
                self.raw(),
                threads.cast_signed(),
                0,
            )
        });
        blocks.map(i32::cast_unsigned)
    }

    /// Lets launches in any context ask for up to `bytes` of dynamic shared memory.
    pub fn allow_shared_bytes(&self, bytes: u32) -> Result<()> {
        // SAFETY: the module is alive.
        self.module.0.owned.with(|table, _| unsafe {
            table.cuKernelSetAttribute(
                sys::FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                bytes.cast_signed(),
                self.kernel(),
                self.module.0.owned.context.gpu.id,
            )
        })
    }

    /// Where a parameter lies in the packed parameters.
    pub fn param(&self, index: usize) -> Result<Range<usize>> {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the module is alive, and the call only writes its outputs.
        self.module.0.owned.with(|table, _| unsafe {
            table.cuFuncGetParamInfo(self.raw(), index, &mut offset, &mut size)
        })?;
        Ok(offset..offset + size)
    }
}

//! Loaded PTX, and its kernels.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use crate::context::{Owned, Shared};
use crate::sys::{self, Handle};
use crate::table::{Table, text};
use crate::{Context, Error, Result};

/// A module, which is unloaded when it and all its functions are dropped.
#[derive(Clone)]
pub struct Module(Arc<Owned>);

impl Module {
    /// Compiles and loads PTX. The compiler's log is added to the error.
    pub fn load(context: &Arc<Context>, ptx: &CStr) -> Result<Self> {
        let mut log = vec![0_u8; 16 << 10];
        let mut options = [
            sys::JIT_ERROR_LOG_BUFFER,
            sys::JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().expose_provenance(), log.len()];
        // The driver takes a binary image by its first bytes, and would read past the string's end.
        // A leading space makes it text, and keeps the line numbers.
        let image = [b" ", ptx.to_bytes_with_nul()].concat();
        // SAFETY: the image ends in NUL, and the driver writes no more of the log than its length.
        let loaded = unsafe {
            let load = |table: &Table, module| {
                table.cuModuleLoadDataEx(
                    module,
                    image.as_ptr().cast(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr(),
                )
            };
            Owned::new(context, load, Table::cuModuleUnload)
        };
        loaded
            .map(|module| Self(Arc::new(module)))
            .map_err(|mut error| {
                if let (Error::Failed { description, .. }, 1..) = (&mut error, log[0]) {
                    *description = format!("{description}: {}", text(&log));
                }
                error
            })
    }

    /// Finds a kernel. This loads its code, which may wait for all running kernels.
    pub fn function(&self, name: &CStr) -> Result<Function> {
        // SAFETY: the module is alive, and the call only writes its output.
        let handle = self.0.get(|table, module, function| unsafe {
            table.cuModuleGetFunction(function, module, name.as_ptr())
        })?;
        Ok(Function {
            module: self.clone(),
            handle: Shared(handle),
        })
    }
}

/// A kernel of a module.
pub struct Function {
    module: Module,
    handle: Shared,
}

impl Function {
    /// The `CUfunction`.
    #[inline]
    pub fn raw(&self) -> Handle {
        self.handle.0
    }

    /// One of the `FUNC_ATTRIBUTE_` values of [`sys`].
    pub fn attribute(&self, attribute: u32) -> Result<u32> {
        // SAFETY: the module is alive, and the call only writes its output.
        let value = self.module.0.get(|table, _, value| unsafe {
            table.cuFuncGetAttribute(value, attribute, self.raw())
        });
        value.map(i32::cast_unsigned)
    }

    /// How many blocks of this size one multiprocessor can run at once.
    pub fn resident_blocks(&self, threads: u32) -> Result<u32> {
        // SAFETY: the module is alive, and the call only writes its output.
        let blocks = self.module.0.get(|table, _, blocks| unsafe {
            table.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                blocks,
                self.raw(),
                threads.cast_signed(),
                0,
            )
        });
        blocks.map(i32::cast_unsigned)
    }

    /// Lets launches ask for up to `bytes` of dynamic shared memory.
    pub fn allow_shared_bytes(&self, bytes: u32) -> Result<()> {
        // SAFETY: the module is alive.
        self.module.0.with(|table, _| unsafe {
            table.cuFuncSetAttribute(
                self.raw(),
                sys::FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                bytes.cast_signed(),
            )
        })
    }

    /// Where a parameter lies in the packed parameters.
    pub fn param(&self, index: usize) -> Result<Range<usize>> {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the module is alive, and the call only writes its outputs.
        self.module.0.with(|table, _| unsafe {
            table.cuFuncGetParamInfo(self.raw(), index, &mut offset, &mut size)
        })?;
        Ok(offset..offset + size)
    }
}

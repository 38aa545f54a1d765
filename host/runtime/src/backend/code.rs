//! Modules and their kernels.

use std::ffi::CString;
use std::ops::Range;

use warpsmith_abi::{Form, Kernel, Space, Strides};
use warpsmith_driver::{self as driver, sys};
use warpsmith_emulator as emulator;
use warpsmith_ptx::Signature;

use super::mismatch;
use crate::Result;
use crate::backend::implicit_sync::{ImplicitSync, SyncOnDrop};

/// A module, none of whose kernels may be running when it and its functions are dropped.
pub enum Module {
    Gpu(SyncOnDrop<driver::Module>),
    Emulator(emulator::Module),
}

/// A kernel, with what the device says of it.
pub struct Function {
    pub(super) handle: Handle,
    pub max_threads: u32,
    pub max_dynamic_shared_bytes: u32,
    /// Where each parameter lies in the packed parameters.
    pub params: Vec<Range<usize>>,
}

pub(super) enum Handle {
    Gpu(driver::Function),
    Emulator(emulator::Function),
}

impl Module {
    /// `shared_bytes` is the most shared memory that a block can have.
    pub fn function(&self, signature: &Signature, shared_bytes: u32) -> Result<Function> {
        match self {
            Self::Gpu(module) => {
                // The driver may load a kernel only now.
                let _sync = ImplicitSync::begin();
                let function = module
                    .value
                    .function(&CString::new(&*signature.name).unwrap_or_default())?;
                let dynamic = shared_bytes
                    .saturating_sub(function.attribute(sys::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
                function.allow_shared_bytes(dynamic)?;
                Ok(Function {
                    max_threads: function
                        .attribute(sys::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                    max_dynamic_shared_bytes: dynamic,
                    params: (0..signature.params.len())
                        .map(|index| function.param(index))
                        .collect::<Result<_, _>>()?,
                    handle: Handle::Gpu(function),
                })
            }
            Self::Emulator(module) => {
                let function = module.function(&signature.name).ok_or_else(mismatch)?;
                Ok(Function {
                    max_threads: function.max_threads_per_block(),
                    max_dynamic_shared_bytes: shared_bytes
                        .saturating_sub(function.static_shared_bytes()),
                    params: signature
                        .params
                        .iter()
                        .map(|param| param.offset..param.offset + param.size)
                        .collect(),
                    handle: Handle::Emulator(function),
                })
            }
        }
    }
}

impl Function {
    /// Tells the emulator the kernel's name and arrays, for its checks and reports.
    pub fn describe(&mut self, kernel: &Kernel, form: Form) {
        let Handle::Emulator(function) = &mut self.handle else {
            return;
        };
        let mut strides = (0..).map(|number| Strides::offset(kernel.param_bytes(), number));
        let memory = (kernel.params().iter())
            .filter(|param| matches!(param.space, Space::Global | Space::Shared));
        let arguments = memory.map(|param| emulator::Argument {
            name: param.name.to_owned(),
            element_bytes: param.size,
            address_at: param.offset,
            // A strided view reaches as far as its span, whatever its length.
            lengths_at: match form.is_strided() && param.has_strides {
                true => Vec::from_iter(strides.next()),
                false => {
                    Vec::from_iter((1..=param.length_words()).map(|word| param.offset + 8 * word))
                }
            },
            is_shared: param.space == Space::Shared,
        });
        function.describe(kernel.name(), arguments.collect());
    }

    /// How many blocks of this size, and with this much dynamic shared memory, one multiprocessor can run at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        match &self.handle {
            _ if threads > self.max_threads => Ok(0),
            Handle::Gpu(function) => Ok(function.resident_blocks(threads, shared_bytes)?),
            Handle::Emulator(function) => Ok(function.resident_blocks(threads, shared_bytes)),
        }
    }
}

//! Modules and their kernels.

use std::ffi::CString;
use std::ops::Range;

use warpsmith_abi::{Kernel, ParamKind};
use warpsmith_driver::{self as driver, sys};
use warpsmith_emulator::{self as emulator, Signature};

use super::mismatch;
use crate::Result;
use crate::stall::{Stall, Stalling};

/// A module, none of whose kernels may be running when it and its functions are dropped.
pub enum Module {
    Gpu(Stalling<driver::Module>),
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
                let _stall = Stall::begin();
                let function =
                    module.function(&CString::new(&*signature.name).unwrap_or_default())?;
                let dynamic = shared_bytes
                    .saturating_sub(function.attribute(sys::FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
                function.allow_shared_bytes(dynamic)?;
                Ok(Function {
                    max_threads: function.attribute(sys::FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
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
    pub fn describe(&mut self, kernel: &Kernel) {
        let Handle::Emulator(function) = &mut self.handle else {
            return;
        };
        // Each Rust parameter is the next few of the PTX's, and a zero-sized value is none.
        let mut places = self.params.iter().map(|place| place.start);
        let arguments = kernel.params().iter().filter_map(|param| {
            let count = match param.kind {
                ParamKind::Value => usize::from(param.size != 0),
                kind => kind.words(),
            };
            let mut words: Vec<_> = places.by_ref().take(count).collect();
            words.pop_if(|_| param.kind.has_workspace());
            let (&address_at, lengths_at) = words.split_first()?;
            // The words of frames are no lengths.
            (!matches!(param.kind, ParamKind::Value | ParamKind::Frames)).then(|| {
                emulator::Argument {
                    name: param.name.to_owned(),
                    element_bytes: param.size,
                    address_at,
                    lengths_at: lengths_at.to_vec(),
                    is_shared: param.kind == ParamKind::Shared,
                }
            })
        });
        function.describe(kernel.name(), arguments.collect());
    }

    /// How many blocks of this size one multiprocessor can run at once.
    pub fn resident_blocks(&self, threads: u32) -> Result<u32> {
        match &self.handle {
            _ if threads > self.max_threads => Ok(0),
            Handle::Gpu(function) => Ok(function.resident_blocks(threads)?),
            Handle::Emulator(function) => Ok(function.resident_blocks(threads, 0)),
        }
    }
}

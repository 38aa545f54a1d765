//! Loaded entry points, and the limits on launching one.

#![allow(unsafe_code)]

use std::ops::RangeInclusive;

use warpsmith_abi::Form;
use warpsmith_abi::facts::Facts;
use warpsmith_emulator::{Signature, signatures};

use crate::report::ptx::{HANDLE_PARAM, SPILL_PARAM, stack_bytes};
use crate::{Device, Error, LaunchConfig, Result, backend, confined};

/// The extents that every supported GPU allows.
pub const MAX_GRID_X: u32 = i32::MAX as u32;
const MAX_GRID_YZ: u32 = 65_535;
const MAX_BLOCK_XY: u32 = 1024;
const MAX_BLOCK_Z: u32 = 64;
/// Years of work, and few enough that no 64-bit index in a kernel can wrap.
const MAX_THREADS: u64 = 1 << 56;

/// A loaded module, with the parameter lists of its kernels.
pub struct Code {
    module: backend::Module,
    pub signatures: Vec<Signature>,
    shared_bytes: u32,
}

impl Code {
    pub fn load(device: &Device, ptx: &str) -> Result<Self> {
        confined::check()?;
        // Editors on Windows add a byte-order mark.
        let ptx = ptx.strip_prefix('\u{feff}').unwrap_or(ptx);
        let signatures = signatures(ptx).map_err(|error| Error::InvalidPtx {
            cause: error.to_string(),
        })?;
        if let Some(bytes) = stack_bytes(ptx) {
            device.backend().reserve_stack(bytes)?;
        }
        Ok(Self {
            module: device.backend().load(ptx)?,
            signatures,
            shared_bytes: device.backend().shared_bytes(),
        })
    }

    pub fn entry(&self, name: &str) -> Result<Entry> {
        let Some(signature) = self
            .signatures
            .iter()
            .find(|signature| signature.name == name)
        else {
            let known = self
                .signatures
                .iter()
                .map(|signature| signature.name.clone())
                .collect();
            return Err(Error::NoSuchKernel {
                name: name.to_owned(),
                known,
            });
        };
        let mut function = self.module.function(signature, self.shared_bytes)?;
        let mut take_hidden = |name: &str| {
            let last = signature
                .params
                .get(function.params.len().checked_sub(1)?)?;
            Some(function.params.pop_if(|_| last.name == name)?.start)
        };
        Ok(Entry {
            handle_at: take_hidden(HANDLE_PARAM),
            spill_at: take_hidden(SPILL_PARAM),
            facts: Facts::default(),
            function,
            signature: signature.clone(),
        })
    }
}

/// An entry point that is ready to launch.
pub struct Entry {
    pub function: backend::Function,
    pub signature: Signature,
    /// If it can panic, where its handle goes. That is after the kernel's own parameters.
    pub handle_at: Option<usize>,
    /// If its kept rows spill, where the address of their workspace goes. That is just before the handle.
    pub spill_at: Option<usize>,
    /// What the builder noted, if this is the general entry point of an embedded kernel.
    pub facts: Facts,
}

impl Entry {
    /// The size of the packed parameters.
    pub fn param_bytes(&self) -> usize {
        self.function.params.last().map_or(0, |last| last.end)
    }

    /// Refuses a shape that the device would, and names the limit.
    pub fn check(&self, config: LaunchConfig) -> Result<()> {
        let LaunchConfig { grid, block, .. } = config;
        let extent = |what, value: u32, max: u32| self.within(what, value.into(), 1..=max.into());
        let threads = 1..=self.function.max_threads.into();
        extent("the block's x extent", block.x, MAX_BLOCK_XY)?;
        extent("the block's y extent", block.y, MAX_BLOCK_XY)?;
        extent("the block's z extent", block.z, MAX_BLOCK_Z)?;
        self.within("the number of threads in a block", block.volume(), threads)?;
        extent("the grid's x extent", grid.x, MAX_GRID_X)?;
        extent("the grid's y extent", grid.y, MAX_GRID_YZ)?;
        extent("the grid's z extent", grid.z, MAX_GRID_YZ)?;
        let all = grid.volume() * block.volume();
        self.within("the number of threads in the grid", all, 1..=MAX_THREADS)?;
        self.check_shared(config.shared_bytes.into()).map(drop)
    }

    /// The same for the bytes of dynamic shared memory, which then fit in their usual type.
    pub fn check_shared(&self, bytes: u128) -> Result<u32> {
        let most = self.function.max_dynamic_shared_bytes.into();
        self.within("the size of dynamic shared memory", bytes, 0..=most)?;
        Ok(bytes as u32)
    }

    #[inline(always)]
    fn within(&self, what: &'static str, value: u128, limits: RangeInclusive<u64>) -> Result<()> {
        let (min, max) = limits.into_inner();
        if (min.into()..=max.into()).contains(&value) {
            return Ok(());
        }
        Err(Error::Limit {
            kernel: self.name(),
            what,
            value,
            min,
            max,
        })
    }

    /// # Safety
    ///
    /// As for [`backend::Stream::launch`].
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        stream: &backend::Stream,
        config: LaunchConfig,
        params: &[u8],
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { stream.launch(&self.function, config, params) }.map_err(|error| self.blame(error))
    }

    #[cold]
    fn blame(&self, error: Error) -> Error {
        match error {
            Error::Driver(cause) => Error::LaunchRefused {
                kernel: self.name(),
                cause,
            },
            other => other,
        }
    }

    /// The kernel's name as its author wrote it.
    #[cold]
    pub fn name(&self) -> String {
        Form::kernel_of(&self.signature.name).to_owned()
    }
}

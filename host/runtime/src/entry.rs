//! Loaded entry points, and the limits on launching one.

#![allow(unsafe_code)]

use warpsmith_abi::FLAT_SUFFIX;
use warpsmith_emulator::{Signature, signatures};

use crate::report::ptx::{HANDLE_PARAM, stack_bytes};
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
        let has_handle = (signature.params.last()).is_some_and(|last| last.name == HANDLE_PARAM);
        Ok(Entry {
            handle_at: function
                .params
                .pop_if(|_| has_handle)
                .map(|place| place.start),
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
}

impl Entry {
    /// The size of the packed parameters.
    pub fn param_bytes(&self) -> usize {
        self.function.params.last().map_or(0, |last| last.end)
    }

    /// Refuses a shape that the device would, and names the limit.
    pub fn check(
        &self,
        LaunchConfig {
            grid,
            block,
            shared_bytes,
            ..
        }: LaunchConfig,
    ) -> Result<()> {
        let within = |what, value: u128, min: u64, max: u64| {
            if (min.into()..=max.into()).contains(&value) {
                Ok(())
            } else {
                Err(Error::Limit {
                    kernel: self.name(),
                    what,
                    value,
                    min,
                    max,
                })
            }
        };
        within(
            "the block's x extent",
            block.x.into(),
            1,
            MAX_BLOCK_XY.into(),
        )?;
        within(
            "the block's y extent",
            block.y.into(),
            1,
            MAX_BLOCK_XY.into(),
        )?;
        within(
            "the block's z extent",
            block.z.into(),
            1,
            MAX_BLOCK_Z.into(),
        )?;
        within(
            "the number of threads in a block",
            block.volume(),
            1,
            self.function.max_threads.into(),
        )?;
        within("the grid's x extent", grid.x.into(), 1, MAX_GRID_X.into())?;
        within("the grid's y extent", grid.y.into(), 1, MAX_GRID_YZ.into())?;
        within("the grid's z extent", grid.z.into(), 1, MAX_GRID_YZ.into())?;
        within(
            "the number of threads in the grid",
            grid.volume() * block.volume(),
            1,
            MAX_THREADS,
        )?;
        within(
            "the size of dynamic shared memory",
            shared_bytes.into(),
            0,
            self.function.max_dynamic_shared_bytes.into(),
        )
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
        unsafe { stream.launch(&self.function, config, params) }.map_err(|error| match error {
            Error::Driver(cause) => Error::LaunchRefused {
                kernel: self.name(),
                cause,
            },
            other => other,
        })
    }

    /// The kernel's name as its author wrote it.
    #[cold]
    pub fn name(&self) -> String {
        self.signature.name.trim_end_matches(FLAT_SUFFIX).to_owned()
    }
}

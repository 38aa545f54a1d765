//! Loaded entry points, and the limits on launching one.

#![allow(unsafe_code)]

use std::ops::{Range, RangeInclusive};
use std::sync::Mutex;

use warpsmith_abi::Form;
use warpsmith_abi::compiled::{HANDLE_PARAM, MAPS_PARAM, SPILL_PARAM};
use warpsmith_abi::facts::Facts;
use warpsmith_abi::report::STACK_NOTE;
use warpsmith_ptx::{Signature, outline};

use crate::backend::{self, no_cuda};
use crate::{Device, Dim3, Error, LaunchConfig, Result, lock};

/// The extents that every supported GPU allows.
pub const MAX_GRID_X: u32 = i32::MAX as u32;
const MAX_GRID_YZ: u32 = 65_535;
const MAX_BLOCK_XY: u32 = 1024;
const MAX_BLOCK_Z: u32 = 64;
const MAX_CLUSTER: u128 = 8;
/// Years of work, and few enough that no 64-bit index in a kernel can wrap.
const MAX_THREADS: u64 = 1 << 56;

/// A loaded module, with the parameter lists of its kernels.
pub struct Code {
    module: backend::Module,
    signatures: Vec<Signature>,
    shared_bytes: u32,
    has_clusters: bool,
}

impl Code {
    pub fn load(device: &Device, ptx: &str) -> Result<Self> {
        no_cuda::check()?;
        // Editors on Windows add a byte-order mark.
        let ptx = ptx.strip_prefix('\u{feff}').unwrap_or(ptx);
        let outline = outline(ptx).map_err(Error::invalid_ptx)?;
        // The builder ends a module with this note if the driver cannot work out a thread's stack.
        let mut comments = outline.trailer.lines();
        if let Some(bytes) = comments.find_map(|line| line.strip_prefix(STACK_NOTE)?.parse().ok()) {
            device.backend().reserve_stack(bytes)?;
        }
        Ok(Self {
            module: device
                .backend()
                .load(ptx, outline.externs.contains(&"vprintf"))?,
            signatures: outline.kernels,
            shared_bytes: device.backend().shared_bytes(),
            has_clusters: device.0.architecture >= 90,
        })
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.signatures.iter().map(|signature| &*signature.name)
    }

    pub fn entry(&self, name: &str) -> Result<Entry> {
        let found = self.signatures.iter().find(|known| known.name == name);
        let signature = found.ok_or_else(|| Error::NoSuchKernel {
            name: name.to_owned(),
            known: self.kernels().map(str::to_owned).collect(),
        })?;
        let mut function = self.module.function(signature, self.shared_bytes)?;
        let mut take_hidden = |name: &str| {
            let last = signature
                .params
                .get(function.params.len().checked_sub(1)?)?;
            function.params.pop_if(|_| last.name == name)
        };
        Ok(Entry {
            handle_at: take_hidden(HANDLE_PARAM).map(|bytes| bytes.start),
            spill_at: take_hidden(SPILL_PARAM).map(|bytes| bytes.start),
            maps: take_hidden(MAPS_PARAM),
            facts: Facts::default(),
            has_aligned_form: false,
            has_clusters: self.has_clusters,
            occupancy: Mutex::default(),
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
    /// If it copies through tensor maps, where those go. That is before both.
    pub maps: Option<Range<usize>>,
    /// What the builder learnt, if the kernel is embedded.
    pub facts: Facts,
    /// Whether its kernel has [an aligned entry point](Form::Aligned).
    pub has_aligned_form: bool,
    /// Whether its device has thread block clusters.
    has_clusters: bool,
    /// The threads and shared bytes of the last cooperative launch's blocks, and how many a multiprocessor holds.
    occupancy: Mutex<((u32, u32), u32)>,
}

impl Entry {
    /// The size of the packed parameters.
    pub fn param_bytes(&self) -> usize {
        self.function.params.last().map_or(0, |last| last.end)
    }

    /// Where each PTX parameter begins, those that the runtime adds included.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        let own = self.function.params.iter().chain(&self.maps);
        (own.map(|bytes| bytes.start))
            .chain(self.spill_at)
            .chain(self.handle_at)
    }

    /// Where the parameters that the runtime adds end, if there are any.
    #[inline]
    pub fn end_of_hidden(&self) -> Option<usize> {
        let word = (self.handle_at.or(self.spill_at)).map(|at| at + size_of::<u64>());
        word.or(self.maps.as_ref().map(|maps| maps.end))
    }

    /// Refuses a shape that the device would, and names the limit.
    #[inline]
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
        if let Some(cluster) = config.cluster {
            self.check_cluster(grid, cluster)?;
        }
        self.check_shared(config.shared_bytes.into()).map(drop)
    }

    /// Refuses a cooperative grid whose blocks cannot all run at once, and which would hang at a grid
    /// barrier. The driver promises no such check when a graph's node is changed.
    ///
    /// The shape must have passed [`check`](Self::check).
    #[inline(always)]
    pub fn check_resident(&self, config: &LaunchConfig, multiprocessors: u32) -> Result<()> {
        match config.is_cooperative {
            true => self.check_cooperative(config, multiprocessors),
            false => Ok(()),
        }
    }

    #[inline(never)]
    fn check_cooperative(&self, config: &LaunchConfig, multiprocessors: u32) -> Result<()> {
        let block = (config.block.volume() as u32, config.shared_bytes);
        let known = &mut *lock(&self.occupancy);
        if known.0 != block {
            *known = (block, self.function.resident_blocks(block.0, block.1)?);
        }
        let most = u64::from(known.1) * u64::from(multiprocessors);
        let what = "the number of blocks in a cooperative grid";
        self.within(what, config.grid.volume(), 1..=most)
    }

    fn check_cluster(&self, grid: Dim3, cluster: Dim3) -> Result<()> {
        let reason = if !self.has_clusters {
            "they need `sm_90` or later"
        } else if !(1..=MAX_CLUSTER).contains(&cluster.volume()) {
            "a cluster has from 1 to 8 blocks"
        } else if !(0..3).all(|axis| grid[axis].is_multiple_of(cluster[axis])) {
            "a cluster must divide the grid along each axis"
        } else {
            return Ok(());
        };
        Err(Error::WrongCluster {
            kernel: self.name(),
            grid,
            cluster,
            reason,
        })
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
        is_dependent: bool,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { stream.launch(&self.function, config, params, is_dependent) }
            .map_err(|error| self.blame(error))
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

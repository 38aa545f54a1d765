//! A device and its memory.

use std::ffi::CString;
use std::ops::RangeInclusive;
use std::sync::Arc;

use warpsmith_driver::{self as driver, Code, Context, Pool, sys, unless};
use warpsmith_emulator::{self as emulator, Emulator};

use super::{Event, Module, Partition, Stream, mismatch, output, partition};
use crate::backend::implicit_sync::{ImplicitSync, SyncOnDrop};
use crate::backend::no_cuda;
use crate::{Error, Result};

/// As on an H100. The emulator's scheduler takes no notice of them.
const EMULATED_PRIORITIES: RangeInclusive<i32> = -5..=0;

pub enum Device {
    Gpu {
        context: Arc<Context>,
        pool: Pool,
        shared_bytes: u32,
        priorities: RangeInclusive<i32>,
    },
    Emulator(Emulator),
}

/// Device memory, which must be handed to [`Stream::free`].
pub enum Memory {
    Gpu(u64),
    Emulator(emulator::Allocation),
}

/// Pinned memory, which no work may be using when it is dropped.
pub enum HostMemory {
    Gpu(SyncOnDrop<driver::HostMemory>),
    Emulator(emulator::Allocation),
}

impl Device {
    pub fn gpu(gpu: driver::Gpu) -> Result<Self> {
        let shared_bytes =
            gpu.attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let context = Context::retain(gpu)?;
        // Our own pool, so that keeping freed memory does not change other libraries' default one.
        Ok(Self::Gpu {
            pool: Pool::new(&context, u64::MAX)?,
            priorities: context.priorities()?,
            context,
            shared_bytes,
        })
    }

    pub fn priorities(&self) -> RangeInclusive<i32> {
        match self {
            Self::Gpu { priorities, .. } => priorities.clone(),
            Self::Emulator(_) => EMULATED_PRIORITIES,
        }
    }

    /// A stream for the runtime's own use.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_in(None, 0)
    }

    pub fn stream_in(&self, within: Option<&Partition>, priority: i32) -> Result<Stream> {
        no_cuda::check()?;
        Ok(match self {
            Self::Gpu { context, .. } => {
                // Now and then the driver makes room for more streams, and waits for every kernel
                // to do so.
                let _sync = ImplicitSync::begin();
                Stream::Gpu(
                    driver::Stream::new(context, partition::green(within), priority)?.into(),
                )
            }
            Self::Emulator(emulator) => {
                Stream::Emulator(emulator.stream_on(partition::emulated(within)))
            }
        })
    }

    /// An event that is not yet recorded, for graphs and for streams that have the whole device.
    pub fn event(&self, is_timed: bool) -> Result<Event> {
        no_cuda::check()?;
        Ok(match self {
            Self::Gpu { context, .. } => {
                Event::Gpu(driver::Event::new(context, None, is_timed)?.into())
            }
            Self::Emulator(emulator) => Event::Emulator(emulator.event()),
        })
    }

    /// An event that is not yet recorded, for `stream` and the others of its partition.
    pub fn event_for(&self, stream: &Stream) -> Result<Event> {
        no_cuda::check()?;
        match stream {
            Stream::Gpu(stream) => Ok(Event::Gpu(stream.event(false)?.into())),
            Stream::Emulator(_) => self.event(false),
        }
    }

    pub fn take_profiles(&self) -> Option<Vec<emulator::Profile>> {
        match self {
            Self::Gpu { .. } => None,
            Self::Emulator(emulator) => emulator.take_profiles(),
        }
    }

    pub fn finished_blocks(&self) -> Option<u64> {
        match self {
            Self::Gpu { .. } => None,
            Self::Emulator(emulator) => Some(emulator.finished_blocks()),
        }
    }

    pub fn memory_in_use(&self) -> Result<u64> {
        no_cuda::check()?;
        Ok(match self {
            Self::Gpu { context, .. } => context.memory_in_use()? as u64,
            Self::Emulator(emulator) => emulator.memory_in_use(),
        })
    }

    /// Memory that is usable from this point of `stream` on, or `None` if there is no room.
    pub fn alloc(&self, stream: &Stream, bytes: usize) -> Result<Option<Memory>> {
        no_cuda::check()?;
        match (self, stream) {
            (Self::Gpu { pool, .. }, Stream::Gpu(stream)) => {
                Ok(unless(Code::OUT_OF_MEMORY, pool.alloc(stream, bytes))?.map(Memory::Gpu))
            }
            (Self::Emulator(emulator), _) => Ok(emulator.alloc(bytes).ok().map(Memory::Emulator)),
            _ => Err(mismatch()),
        }
    }

    /// Pinned memory, or `None` if there is no room.
    pub fn alloc_pinned(&self, bytes: usize) -> Result<Option<HostMemory>> {
        no_cuda::check()?;
        match self {
            Self::Gpu { context, .. } => {
                let memory = unless(Code::OUT_OF_MEMORY, driver::HostMemory::new(context, bytes))?;
                Ok(memory.map(|memory| HostMemory::Gpu(SyncOnDrop::new(memory, true))))
            }
            Self::Emulator(emulator) => Ok(emulator.alloc(bytes).ok().map(HostMemory::Emulator)),
        }
    }

    pub fn trim(&self) -> Result<()> {
        match self {
            Self::Gpu { pool, .. } => Ok(pool.trim()?),
            Self::Emulator(_) => Ok(()),
        }
    }

    /// The most shared memory that a block can have.
    pub fn shared_bytes(&self) -> u32 {
        match self {
            Self::Gpu { shared_bytes, .. } => *shared_bytes,
            Self::Emulator(emulator) => emulator.architecture().shared_bytes_per_block(),
        }
    }

    /// Gives each thread this much stack, if it has less.
    pub fn reserve_stack(&self, bytes: usize) -> Result<()> {
        if let Some(context) = self.context() {
            let _sync = ImplicitSync::begin();
            context.reserve_stack(bytes)?;
        }
        Ok(())
    }

    /// `prints` says whether the module calls `vprintf`.
    pub fn load(&self, ptx: &str, prints: bool) -> Result<Module> {
        match self {
            Self::Gpu { context, .. } => {
                // The driver refuses what is not ASCII, even in a comment or a file's name.
                let ptx = CString::new(ptx.replace(|c: char| !c.is_ascii(), "?"))
                    .map_err(Error::invalid_ptx)?;
                let _sync = ImplicitSync::begin();
                if prints {
                    output::expect_printing();
                    context.reserve_printing(output::BUFFER_BYTES)?;
                }
                match driver::Module::load(context, &ptx).map_err(Error::from) {
                    Err(Error::Driver(error)) if error.code() != Some(Code::OUT_OF_MEMORY) => {
                        Err(Error::invalid_ptx(error))
                    }
                    module => Ok(Module::Gpu(SyncOnDrop::new(module?, true))),
                }
            }
            Self::Emulator(emulator) => Ok(Module::Emulator(
                emulator.load(ptx).map_err(Error::invalid_ptx)?,
            )),
        }
    }
}

impl Memory {
    pub fn address(&self) -> u64 {
        match self {
            Self::Gpu(address) => *address,
            Self::Emulator(allocation) => allocation.address(),
        }
    }
}

impl HostMemory {
    pub fn address(&self) -> u64 {
        match self {
            Self::Gpu(memory) => memory.value.as_ptr().addr() as u64,
            Self::Emulator(allocation) => allocation.address(),
        }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        match self {
            Self::Gpu(memory) => memory.value.as_ptr(),
            Self::Emulator(allocation) => allocation.host_ptr().as_ptr(),
        }
    }
}

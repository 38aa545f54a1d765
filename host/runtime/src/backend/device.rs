//! A device and its memory.

use std::ffi::{CString, c_void};
use std::ops::RangeInclusive;
use std::sync::Arc;

use warpsmith_driver::{self as driver, Code, Context, Pool, sys};
use warpsmith_emulator::{self as emulator, Emulator};

use super::{Event, Module, Partition, Stream, mismatch, output, partition};
use crate::stall::{Stall, Stalling};
use crate::{Error, Result, confined};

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
    Gpu(Stalling<driver::HostMemory>),
    Emulator(emulator::Allocation),
}

impl Device {
    pub fn gpu(gpu: driver::Gpu) -> Result<Self> {
        let shared_bytes =
            gpu.attribute(sys::DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let context = Context::retain(gpu)?;
        // Our own pool, so that keeping freed memory does not change other libraries' default one.
        Ok(Self::Gpu {
            pool: Pool::new(&context, u64::MAX)?,
            priorities: context.priorities()?,
            context,
            shared_bytes,
        })
    }

    pub fn raw(&self) -> Option<*mut c_void> {
        match self {
            Self::Gpu { context, .. } => Some(context.raw()),
            Self::Emulator(_) => None,
        }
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
        confined::check()?;
        Ok(match self {
            Self::Gpu { context, .. } => {
                // Now and then the driver makes room for more streams.
                let _stall = Stall::begin();
                Stream::Gpu(
                    driver::Stream::new(context, partition::green(within)?, priority)?.into(),
                )
            }
            Self::Emulator(emulator) => {
                Stream::Emulator(emulator.stream_on(partition::emulated(within)?))
            }
        })
    }

    /// An event that is not yet recorded, for graphs and for streams that have the whole device.
    pub fn event(&self, is_timed: bool) -> Result<Event> {
        confined::check()?;
        Ok(match self {
            Self::Gpu { context, .. } => {
                Event::Gpu(driver::Event::new(context, None, is_timed)?.into())
            }
            Self::Emulator(emulator) => Event::Emulator(emulator.event()),
        })
    }

    /// The same, for `stream` and the others of its partition.
    pub fn event_for(&self, stream: &Stream) -> Result<Event> {
        confined::check()?;
        match stream {
            Stream::Gpu(stream) => Ok(Event::Gpu(stream.event(false)?.into())),
            Stream::Emulator(_) => self.event(false),
        }
    }

    pub fn memory_in_use(&self) -> Result<u64> {
        confined::check()?;
        Ok(match self {
            Self::Gpu { context, .. } => context.memory_in_use()? as u64,
            Self::Emulator(emulator) => emulator.memory_in_use(),
        })
    }

    /// Memory that is usable from this point of `stream` on, or `None` if there is no room.
    pub fn alloc(&self, stream: &Stream, bytes: usize) -> Result<Option<Memory>> {
        confined::check()?;
        match (self, stream) {
            (Self::Gpu { pool, .. }, Stream::Gpu(stream)) => {
                if_room(pool.alloc(stream, bytes).map(Memory::Gpu))
            }
            (Self::Emulator(emulator), _) => Ok(emulator.alloc(bytes).ok().map(Memory::Emulator)),
            _ => Err(mismatch()),
        }
    }

    /// Pinned memory, or `None` if there is no room.
    pub fn alloc_pinned(&self, bytes: usize) -> Result<Option<HostMemory>> {
        confined::check()?;
        match self {
            Self::Gpu { context, .. } => {
                let memory = driver::HostMemory::new(context, bytes);
                if_room(memory.map(|memory| HostMemory::Gpu(Stalling::new(memory, true))))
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
        match self {
            Self::Gpu { context, .. } => {
                let _stall = Stall::begin();
                Ok(context.reserve_stack(bytes)?)
            }
            Self::Emulator(_) => Ok(()),
        }
    }

    pub fn load(&self, ptx: &str) -> Result<Module> {
        let invalid = |cause: &dyn ToString| Error::InvalidPtx {
            cause: cause.to_string(),
        };
        match self {
            Self::Gpu { context, .. } => {
                let prints = output::note_module(ptx);
                // The driver refuses what is not ASCII, even in a comment or a file's name.
                let ptx = CString::new(ptx.replace(|c: char| !c.is_ascii(), "?"))
                    .map_err(|error| invalid(&error))?;
                let _stall = Stall::begin();
                if prints {
                    context.reserve_printing(output::BUFFER_BYTES)?;
                }
                driver::Module::load(context, &ptx)
                    .map(|module| Module::Gpu(Stalling::new(module, true)))
                    .map_err(|error| match error.into() {
                        Error::Driver(error) if error.code() != Some(Code::OUT_OF_MEMORY) => {
                            invalid(&error)
                        }
                        other => other,
                    })
            }
            Self::Emulator(emulator) => emulator
                .load(ptx)
                .map(Module::Emulator)
                .map_err(|error| invalid(&error)),
        }
    }
}

fn if_room<T>(result: driver::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code() == Some(Code::OUT_OF_MEMORY) => Ok(None),
        other => Ok(Some(other?)),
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
            Self::Gpu(memory) => memory.as_ptr().addr() as u64,
            Self::Emulator(allocation) => allocation.address(),
        }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        match self {
            Self::Gpu(memory) => memory.as_ptr(),
            Self::Emulator(allocation) => allocation.host_ptr().as_ptr(),
        }
    }
}

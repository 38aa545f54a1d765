//! The emulated device.

use std::ops::Range;
use std::sync::Arc;
use std::{fmt, io};

use crate::memory::Memory;
use crate::worker::Worker;
use crate::{
    Allocation, Architecture, Config, Event, Fault, Graph, LoadError, MULTIPROCESSORS, Module,
    OutOfMemory, Profile, Stream,
};

/// One emulated GPU. Clones refer to the same one.
///
/// Its worker thread ends with the last emulator, [`Stream`] or [`Event`] that refers
/// to it. Work that is still queued then is dropped, since nothing could wait for it.
#[derive(Clone)]
pub struct Emulator {
    worker: Arc<Worker>,
    architecture: Architecture,
    is_profiling: bool,
}

impl Emulator {
    /// Fails if the architecture is not known, or the worker thread does not start.
    pub fn new(config: Config) -> io::Result<Self> {
        let architecture = Architecture::new(config.architecture).map_err(io::Error::other)?;
        let worker = Worker::start(config, Memory::new(config.memory))
            .map_err(|error| io::Error::other(format!("its thread did not start: {error}")))?;
        Ok(Self {
            worker: Arc::new(worker),
            architecture,
            is_profiling: config.profile,
        })
    }

    /// The limits of the GPU that it stands for.
    pub fn architecture(&self) -> Architecture {
        self.architecture
    }

    /// Allocates exactly `bytes`, filled with the byte `0xcd`.
    pub fn alloc(&self, bytes: usize) -> Result<Allocation, OutOfMemory> {
        self.worker.memory.alloc(bytes)
    }

    /// Bytes held by allocations and by modules' variables.
    pub fn memory_in_use(&self) -> u64 {
        self.worker.memory.in_use()
    }

    /// Decodes `ptx` and allocates its variables. Anything that is not emulated is an error here.
    pub fn load(&self, ptx: &str) -> Result<Module, LoadError> {
        Module::load(ptx, &self.worker.memory, self.architecture)
    }

    /// A new stream, which nothing orders against the others.
    pub fn stream(&self) -> Stream {
        self.stream_on(0..MULTIPROCESSORS)
    }

    /// A new stream whose launches run on these multiprocessors. It panics unless they exist.
    pub fn stream_on(&self, sms: Range<u32>) -> Stream {
        Stream::new(self.worker.clone(), checked(sms))
    }

    /// An event that is not yet recorded.
    pub fn event(&self) -> Event {
        Event::new(self.worker.clone())
    }

    /// A graph with no nodes.
    pub fn graph(&self) -> Graph {
        self.graph_on(0..MULTIPROCESSORS)
    }

    /// A graph whose kernels run on these multiprocessors, in whichever stream it is replayed. It
    /// panics unless they exist.
    pub fn graph_on(&self, sms: Range<u32>) -> Graph {
        Graph::new(self.worker.clone(), checked(sms))
    }

    /// Waits for the work that every stream has been given so far.
    pub fn synchronize(&self) -> Result<(), Fault> {
        self.worker.synchronize()
    }

    /// How many blocks have ended, of all launches so far. It does not wait.
    pub fn finished_blocks(&self) -> u64 {
        self.worker.finished_blocks()
    }

    /// How many blocks or clusters have had their head start side by side with others, and did not have to run again.
    /// Unlike results, it depends on [`Config::threads`](field@Config::threads) and on timing. It does not wait.
    pub fn accepted_trials(&self) -> u64 {
        self.worker.accepted_trials()
    }

    /// The profiles of the launches that have ended since the last call, in the order of their ends.
    /// It is `None` without [`Config::profile`](field@Config::profile).
    pub fn take_profiles(&self) -> Option<Vec<Profile>> {
        self.is_profiling.then(|| self.worker.take_profiles())
    }
}

fn checked(sms: Range<u32>) -> Range<u32> {
    assert!(
        !sms.is_empty() && sms.end <= MULTIPROCESSORS,
        "{sms:?} are not some of the {MULTIPROCESSORS} multiprocessors"
    );
    sms
}

impl fmt::Debug for Emulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emulator")
            .field("memory_in_use", &self.memory_in_use())
            .finish_non_exhaustive()
    }
}

//! Streams and events.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::AccessKind::{Read, Write};
use crate::machine::Grid;
use crate::memory::Port;
use crate::replay::Replay;
use crate::work::{Call, Marker, Work};
use crate::worker::{Worker, lock};
use crate::{Allocation, Fault, Function, Graph, LaunchConfig};

/// A queue of work that runs in order. Dropping it lets that work finish.
///
/// Only [`write`](Self::write), [`read`](Self::read) and [`synchronize`](Self::synchronize) wait.
/// The other methods return a fault only if it has already happened.
pub struct Stream {
    worker: Arc<Worker>,
    id: u64,
    sms: Range<u32>,
}

/// A point in a [`Stream`] or a [`Graph`]. Until it is recorded it stands for no work. Clones refer
/// to the same one.
#[derive(Clone)]
pub struct Event {
    worker: Arc<Worker>,
    marker: Arc<Mutex<Option<Marker>>>,
}

impl Stream {
    pub(crate) fn new(worker: Arc<Worker>, sms: Range<u32>) -> Self {
        Self {
            id: worker.new_stream(),
            sms,
            worker,
        }
    }

    fn submit(&self, work: Work) -> Result<(), Fault> {
        self.worker.submit(self.id, work)
    }

    /// For work whose caller learns of a fault from the next call that can return one.
    fn submit_or_drop(&self, work: Work) {
        let _ = self.submit(work);
    }

    /// Queues a kernel. `params` holds each parameter at its [`Param::offset`](warpsmith_ptx::Param::offset).
    pub fn launch(
        &self,
        function: &Function,
        launch: LaunchConfig,
        params: &[u8],
    ) -> Result<(), Fault> {
        self.worker.healthy()?;
        function.check(launch, params, &self.worker.memory, &self.sms)?;
        let grid = Grid::new(function.clone(), launch, params, self.sms.clone());
        self.submit(Work::Launch(Box::new(grid)))
    }

    /// Queues a copy between device addresses. The ranges may overlap.
    pub fn copy(&self, dst: u64, src: u64, bytes: usize) -> Result<(), Fault> {
        self.submit(Work::copy(dst, src, bytes))
    }

    /// Queues setting `bytes` bytes to `byte`.
    pub fn fill(&self, dst: u64, byte: u8, bytes: usize) -> Result<(), Fault> {
        self.submit(Work::transfer(bytes, move |memory| {
            (Port::new(memory).global(Write, dst, bytes)).map(|span| span.fill(byte))
        }))
    }

    /// Frees `allocation` once the work before it is done.
    pub fn free(&self, allocation: Allocation) {
        self.submit_or_drop(Work::Free(allocation));
    }

    /// Queues a graph of this emulator's.
    pub fn replay(&self, graph: &Graph) -> Result<(), Fault> {
        self.submit(Work::Replay(Box::new(Replay::new(graph))))
    }

    /// Queues a call on a thread of its own, which holds later work back. It is made after a fault
    /// too, and is told of it.
    pub fn call(&self, call: Call) -> Result<(), Fault> {
        self.submit(Work::Call(call))
    }

    /// An event that completes once the work before it is done.
    pub fn record(&self) -> Event {
        let event = Event::new(self.worker.clone());
        self.record_into(&event);
        event
    }

    /// Has an event of this emulator's stand for the work so far. Queued waits keep what it stood for.
    pub fn record_into(&self, event: &Event) {
        self.submit_or_drop(Work::Record(event.renew()));
    }

    /// Makes later work wait for `event`. If it is another emulator's, the host waits here instead.
    pub fn wait(&self, event: &Event) {
        if Arc::ptr_eq(&self.worker, &event.worker) {
            if let Some(marker) = event.marker() {
                self.submit_or_drop(Work::Wait(marker));
            }
        } else {
            // A fault ends that emulator's work too, and is that emulator's to report.
            let _ = event.synchronize();
        }
    }

    /// Copies `data` to the device in stream order, and waits for it.
    pub fn write(&self, dst: u64, data: &[u8]) -> Result<(), Fault> {
        let (bytes, data) = (data.len(), data.to_vec());
        self.submit(Work::transfer(bytes, move |memory| {
            (Port::new(memory).global(Write, dst, bytes)).map(|span| span.write(&data))
        }))?;
        self.synchronize()
    }

    /// Fills `data` from the device in stream order, and waits for it.
    pub fn read(&self, src: u64, data: &mut [u8]) -> Result<(), Fault> {
        let (bytes, into) = (data.len(), Arc::new(Mutex::new(Vec::new())));
        let theirs = Arc::clone(&into);
        self.submit(Work::transfer(bytes, move |memory| {
            *lock(&theirs) = Port::new(memory).global(Read, src, bytes)?.to_vec();
            Ok(())
        }))?;
        self.synchronize()?;
        data.copy_from_slice(&lock(&into));
        Ok(())
    }

    /// Whether no work is queued or running.
    pub fn is_idle(&self) -> Result<bool, Fault> {
        self.worker.is_idle(self.id)
    }

    /// Waits for the work queued so far.
    pub fn synchronize(&self) -> Result<(), Fault> {
        self.record().synchronize()
    }
}

impl Event {
    pub(crate) fn new(worker: Arc<Worker>) -> Self {
        Self {
            worker,
            marker: Arc::default(),
        }
    }

    pub(crate) fn marker(&self) -> Option<Marker> {
        lock(&self.marker).clone()
    }

    /// Has it stand for a point that is yet to be reached.
    pub(crate) fn renew(&self) -> Marker {
        lock(&self.marker).insert(Marker::default()).clone()
    }

    /// Waits until the event completes.
    pub fn synchronize(&self) -> Result<(), Fault> {
        self.marker().map_or(Ok(()), |at| self.worker.wait(&at))
    }

    /// Whether the event has completed.
    pub fn is_done(&self) -> Result<bool, Fault> {
        self.marker().map_or(Ok(true), |at| self.worker.poll(&at))
    }

    /// When the event completed, if it has.
    pub fn time(&self) -> Option<Instant> {
        self.marker()?.get().copied()
    }
}

//! The thread that runs every stream's work, and the queues that feed it.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use crate::memory::Memory;
use crate::random::Random;
use crate::work::{Call, Marker, Work, WorkerContext};
use crate::{Config, Fault, FaultKind, Profile};

/// How long work lies in an idle device while nobody waits for it. Were each item finished before
/// the next is queued, streams would run in the host's order and hide a missing dependency.
const HOLD_BACK: Duration = Duration::from_millis(5);

/// Ignores poisoning: a panic becomes a fault, which waiters and destructors must still reach.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Owns the thread. Queued work never refers to it, so the thread never has to join itself.
pub struct Worker {
    pub memory: Arc<Memory>,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    wake_worker: Condvar,
    wake_host: Condvar,
    /// Those of the launches that have ended, until they are taken.
    profiles: Mutex<Vec<Profile>>,
    finished_blocks: AtomicU64,
    accepted_trials: AtomicU64,
}

#[derive(Default)]
struct State {
    /// The streams that have work queued or running.
    queues: BTreeMap<u64, VecDeque<Work>>,
    streams: u64,
    held_until: Option<Instant>,
    fault: Option<Fault>,
    closing: bool,
}

impl State {
    fn healthy(&self) -> Result<(), Fault> {
        self.fault.clone().map_or(Ok(()), Err)
    }
}

impl Worker {
    pub fn start(config: Config, memory: Arc<Memory>) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let thread = thread::Builder::new()
            .name("warpsmith-emulator".into())
            .spawn({
                let (shared, memory) = (shared.clone(), memory.clone());
                move || shared.run(|| shared.serve(&memory, &config))
            })?;
        Ok(Self {
            memory,
            shared,
            thread: Some(thread),
        })
    }

    pub fn new_stream(&self) -> u64 {
        let mut state = lock(&self.shared.state);
        state.streams += 1;
        state.streams
    }

    pub fn healthy(&self) -> Result<(), Fault> {
        lock(&self.shared.state).healthy()
    }

    pub fn take_profiles(&self) -> Vec<Profile> {
        mem::take(&mut lock(&self.shared.profiles))
    }

    pub fn finished_blocks(&self) -> u64 {
        self.shared.finished_blocks.load(Ordering::Relaxed)
    }

    pub fn accepted_trials(&self) -> u64 {
        self.shared.accepted_trials.load(Ordering::Relaxed)
    }

    pub fn is_idle(&self, stream: u64) -> Result<bool, Fault> {
        let state = lock(&self.shared.state);
        state
            .healthy()
            .map(|()| !state.queues.contains_key(&stream))
    }

    pub fn submit(&self, stream: u64, work: Work) -> Result<(), Fault> {
        let mut state = lock(&self.shared.state);
        state.healthy()?;
        if state.queues.is_empty() {
            state.held_until = Some(Instant::now() + HOLD_BACK);
        }
        // The worker may be asleep even so, if all other streams wait for a call.
        if !state.queues.contains_key(&stream) {
            self.shared.wake_worker.notify_one();
        }
        state.queues.entry(stream).or_default().push_back(work);
        Ok(())
    }

    /// The host has shown that it wants a result, so the worker stops holding back.
    fn hurry(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.shared.state);
        if state.held_until.take().is_some() {
            self.shared.wake_worker.notify_one();
        }
        state
    }

    pub fn poll(&self, marker: &Marker) -> Result<bool, Fault> {
        let is_done = marker.get().is_some();
        if is_done {
            self.healthy()
        } else {
            self.hurry().healthy()
        }
        .map(|()| is_done)
    }

    pub fn wait(&self, marker: &Marker) -> Result<(), Fault> {
        if self.poll(marker)? {
            return Ok(());
        }
        let is_pending = |state: &mut State| state.fault.is_none() && marker.get().is_none();
        self.shared
            .wake_host
            .wait_while(self.hurry(), is_pending)
            .unwrap_or_else(PoisonError::into_inner)
            .healthy()
    }

    pub fn synchronize(&self) -> Result<(), Fault> {
        let mut markers = Vec::new();
        for queue in lock(&self.shared.state).queues.values_mut() {
            let marker = Marker::default();
            queue.push_back(Work::Record(marker.clone()));
            markers.push(marker);
        }
        markers.iter().try_for_each(|marker| self.wait(marker))?;
        self.healthy()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        lock(&self.shared.state).closing = true;
        self.shared.wake_worker.notify_one();
        // The thread looks at `closing` after each slice, and a slice always ends.
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Shared {
    /// Runs `serve`, and makes its failure or its panic the device's fault.
    fn run(&self, serve: impl FnOnce() -> Result<(), Fault>) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(serve))
            .unwrap_or_else(|panic| Err(FaultKind::Internal(panic_message(&*panic)).into()));
        let mut state = lock(&self.state);
        state.fault = outcome.err();
        let (queues, fault) = (mem::take(&mut state.queues), state.fault.clone());
        self.wake_host.notify_all();
        drop(state);

        let mut calls = Vec::new();
        for work in queues.into_values().flatten() {
            if let (Work::Call(call), Some(fault)) = (work, &fault) {
                calls.push((call, fault.clone()));
            }
        }
        if !calls.is_empty() {
            // Not on this thread, which a call that drops the emulator would wait for.
            let tell = || calls.into_iter().for_each(|(call, fault)| call(Err(fault)));
            _ = thread::Builder::new().spawn(tell);
        }
    }

    /// Makes a call on a thread of its own, so that other streams go on meanwhile.
    fn start(self: &Arc<Self>, call: Call) -> Result<Marker, Fault> {
        let (shared, marker) = (Arc::clone(self), Marker::default());
        let end = marker.clone();
        let run = move || {
            _ = panic::catch_unwind(AssertUnwindSafe(|| call(Ok(()))));
            let _state = lock(&shared.state);
            _ = end.set(Instant::now());
            shared.wake_worker.notify_one();
        };
        match thread::Builder::new().spawn(run) {
            Ok(_) => Ok(marker),
            Err(error) => Err(FaultKind::Internal(format!("no thread for a call: {error}")).into()),
        }
    }

    fn serve(self: &Arc<Self>, memory: &Memory, config: &Config) -> Result<(), Fault> {
        let mut worker = WorkerContext {
            memory,
            config,
            random: &mut Random(config.seed),
            profiles: &self.profiles,
            finished_blocks: &self.finished_blocks,
            accepted_trials: &self.accepted_trials,
            start: &|call| self.start(call),
        };
        while let Some((stream, work)) = self.next(worker.random) {
            let is_awaited = matches!(work, Work::Record(_) | Work::Replay(_));
            let rest = work.advance(&mut worker)?;
            let mut state = lock(&self.state);
            let queue = state.queues.entry(stream).or_default();
            match rest {
                Some(rest) => queue.push_front(rest),
                None if queue.is_empty() => _ = state.queues.remove(&stream),
                None => {}
            }
            if is_awaited {
                self.wake_host.notify_all();
            }
        }
        Ok(())
    }

    /// Waits for work, and takes the first item of a stream that the seed picks. `None` on closing.
    fn next(&self, random: &mut Random) -> Option<(u64, Work)> {
        let mut state = lock(&self.state);
        while !state.closing {
            if let Some(left) = state
                .held_until
                .and_then(|end| end.checked_duration_since(Instant::now()))
            {
                state = self
                    .wake_worker
                    .wait_timeout(state, left)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
                continue;
            }
            // An event is recorded before anything waits for it, so only a call can hold all work up.
            let mut runnable: Vec<_> = state
                .queues
                .iter_mut()
                .filter(|(_, queue)| queue.front().is_some_and(Work::is_runnable))
                .collect();
            if !runnable.is_empty() {
                let (&stream, queue) = runnable.swap_remove(random.below(runnable.len()));
                return queue.pop_front().map(|work| (stream, work));
            }
            state = self
                .wake_worker
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic
        .downcast_ref::<&str>()
        .copied()
        .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("its worker thread panicked").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    // No input is known to make the worker panic, so this cannot be a test of the public API.
    #[test]
    fn a_panic_wakes_waiters_with_a_fault() {
        let worker = Worker {
            memory: Memory::new(0),
            shared: Arc::default(),
            thread: None,
        };
        let fault = thread::scope(|scope| {
            scope.spawn(|| worker.shared.run(|| panic!("a bug")));
            worker.wait(&Marker::default()).unwrap_err()
        });
        assert_eq!(fault.kind, FaultKind::Internal("a bug".into()));
    }
}

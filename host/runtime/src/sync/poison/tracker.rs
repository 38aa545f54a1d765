//! The operations that a failure may have reached, until they have finished.
//!
//! Tracking starts with the first operation that can fail, and takes in every operation from then
//! on. It stops once none is unresolved, no memory is poisoned and every failure has been reported.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::{mem, slice};

use smallvec::SmallVec;
use warpsmith_abi::report::Record;

use super::cause::{Cause, Moment, gravest};
use super::failures::{Failure, Failures};
use super::flow::{DataFlow, FailureSource, Step};
use super::map::{IntoTouch, Poison, PoisonMap, Touch};
use super::ring::{Ring, Row};
use super::slots::{Lease, Lot, Run, SMALLEST_LOT, Slots};
use crate::sync::{
    Clock, OrderedGuard, OrderedMutex, StreamProgress, Submission, SubmissionIndex, get_or_make,
    rank,
};
use crate::{Error, Panic, Result, backend, lock};

/// A stream is polled after each so many submissions, so that entries are resolved even if the host
/// never waits.
const POLL_INTERVAL: u64 = 128;

#[derive(Default)]
pub struct PoisonTracker {
    /// Whether tracking is on. Work that depends on a tracked operation claims memory after it, and
    /// so sees this set.
    is_open: AtomicBool,
    /// Never held over a call that waits for the device, so a host callback may take it.
    state: OrderedMutex<State, { rank::POISON }>,
    /// The stream in which every [`Lot`] is made and freed.
    lot_stream: OnceLock<Arc<backend::Stream>>,
}

#[derive(Default)]
struct State {
    /// In the order of submission, which puts each after all that it conflicts with.
    entries: Vec<Entry>,
    spoiled: PoisonMap,
    /// The resolved launches of persistent kernels that read poison, for [`PoisonTracker::check_launch`].
    poisoned_launches: Vec<(Weak<StreamProgress>, SubmissionIndex, Poison)>,
    failures: Failures,
    slots: Slots,
    /// The emptied clocks of resolved entries, so that tracking allocates nothing.
    spare_clocks: Vec<Clock>,
    /// Their touches, which later entries [renew](IntoTouch::renew) or replace.
    spare_touches: Vec<Vec<Touch>>,
}

struct Entry {
    progress: Arc<StreamProgress>,
    submission: SubmissionIndex,
    submitted: Moment,
    follows: Clock,
    work: Work,
    is_finished: bool,
}

/// What an entry does, and where the device reports its failures.
enum Work {
    Single(Step, Option<Lease>),
    Replay(Arc<DataFlow>, Option<Row>),
}

impl Work {
    fn steps(&self) -> &[Step] {
        match self {
            Self::Single(step, _) => slice::from_ref(step),
            Self::Replay(flow, _) => &flow.steps,
        }
    }

    /// Whether any step may have failed, in a time that does not grow with the steps.
    fn may_have_failed(&self) -> bool {
        match self {
            Self::Single(_, Some(lease)) => lease.run.is_written(0).load(Relaxed) != 0,
            Self::Single(step, None) => step.has_callbacks(),
            Self::Replay(flow, row) => {
                flow.has_callbacks() || row.as_ref().is_some_and(Row::has_reports)
            }
        }
    }

    /// The record in the slot with this number, if its launch or loop failed.
    ///
    /// # Safety
    ///
    /// The work must have finished, and the caller must hold the tracker's lock.
    unsafe fn take_record(&self, slot: usize) -> Option<Box<Record>> {
        let (run, index) = match self {
            Self::Single(_, lease) => (&lease.as_ref()?.run, slot),
            Self::Replay(_, row) => row.as_ref()?.record(slot),
        };
        // SAFETY: the record is this work's alone. The rest is the caller's promise.
        unsafe { run.take_record(index) }
    }
}

impl PoisonTracker {
    /// The most unresolved operations of one stream, unless the device falls behind.
    pub const BACKLOG: usize = 2 * POLL_INTERVAL as usize;

    /// Whether operations that cannot fail must be tracked too.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Makes the first slots now, so that a launch need not.
    pub fn prepare(&self, device: &backend::Device) -> Result<()> {
        let (mut state, lease) = self.take_slots(device, Slots::lease)?;
        state.slots.free.push(lease);
        Ok(())
    }

    /// Allocates now what tracking this many more submissions of a stream's replays would.
    pub fn reserve(&self, progress: &StreamProgress, submissions: usize) -> Result<()> {
        // A stream's first poll makes the event that all later ones use.
        progress.poll()?;
        let state = &mut *self.state.lock();
        state.entries.reserve(submissions);
        state
            .spare_clocks
            .reserve(state.entries.len() + submissions);
        state.spare_touches.reserve(state.entries.len());
        Ok(())
    }

    /// A ring for a graph with so many launches that can fail, which has at least so many rows.
    pub fn ring(&self, device: &backend::Device, launches: usize, rows: usize) -> Result<Ring> {
        let len = Ring::len_for(launches, rows);
        let reused = self.state.lock().slots.reuse_ring(len);
        let memory = match reused {
            Some(memory) => memory,
            None if len < SMALLEST_LOT => self.take_slots(device, |slots| slots.small_ring(len))?.1,
            None => {
                let (lot, run) = self.new_lot(device, len)?;
                self.state.lock().slots.add_ring(run, Some(lot))
            }
        };
        Ok(Ring::new(memory, launches))
    }

    /// Frees the large rings that no graph and no unfinished replay has. That waits for every kernel.
    pub fn free_spare_rings(&self) {
        let mut state = self.state.lock();
        state.settle();
        let lots = state.slots.take_spare_lots();
        drop(state);
        drop(lots);
    }

    fn new_lot(&self, device: &backend::Device, len: usize) -> Result<(Lot, Run)> {
        let stream = get_or_make(&self.lot_stream, || device.stream().map(Arc::new))?;
        Lot::new(device, Arc::clone(stream), len)
    }

    /// Locks the state, and has `take` take slots of a shared lot. Whenever it cannot, another is made.
    #[inline]
    fn take_slots<T>(
        &self,
        device: &backend::Device,
        take: impl Fn(&mut Slots) -> Option<T>,
    ) -> Result<(OrderedGuard<'_, State, { rank::POISON }>, T)> {
        let mut state = self.state.lock();
        loop {
            if let Some(taken) = take(&mut state.slots) {
                return Ok((state, taken));
            }
            let len = state.slots.next_lot_len();
            drop(state);
            let lot = self.new_lot(device, len)?;
            state = self.state.lock();
            state.slots.add(lot);
        }
    }

    /// Asks how far a stream has got, and resolves what has finished.
    pub fn poll(&self, progress: &StreamProgress) -> Result<()> {
        if progress.poll()? {
            self.state.lock().settle();
        }
        Ok(())
    }

    fn poll_if_due(&self, at: &Submission<'_>) -> Result<()> {
        match at.index.is_multiple_of(POLL_INTERVAL) {
            true => self.poll(at.progress),
            false => Ok(()),
        }
    }

    /// Tracks one operation that is about to be submitted. A kernel that can panic gets a slot's handle.
    pub fn track(
        &self,
        device: &backend::Device,
        at: Submission<'_>,
        operands: impl IntoIterator<Item = impl IntoTouch>,
        source: Option<FailureSource>,
    ) -> Result<Option<u64>> {
        self.poll_if_due(&at)?;
        let (mut state, lease) = match source {
            Some(FailureSource::Kernel { .. }) => {
                self.take_slots(device, |slots| slots.lease().map(Some))?
            }
            _ => (self.state.lock(), None),
        };
        let handle = lease.as_ref().map(|lease| lease.handle);
        let (mut touches, mut len) = (state.spare_touches.pop().unwrap_or_default(), 0);
        for operand in operands {
            if touches.get_mut(len).is_some_and(|old| operand.renew(old)) {
                len += 1;
            } else if let Some(touch) = operand.into() {
                match touches.get_mut(len) {
                    Some(old) => *old = touch,
                    None => touches.push(touch),
                }
                len += 1;
            }
        }
        touches.truncate(len);
        let sources = source.map_or_else(SmallVec::new, |source| [(source, 0)].into());
        let step = Step { touches, sources };
        self.push(&mut state, at, Work::Single(step, lease));
        Ok(handle)
    }

    /// Tracks one submission of a replay that is about to be submitted.
    pub fn track_replay(
        &self,
        at: Submission<'_>,
        flow: &Arc<DataFlow>,
        row: Option<Row>,
    ) -> Result<()> {
        self.poll_if_due(&at)?;
        self.push(
            &mut self.state.lock(),
            at,
            Work::Replay(Arc::clone(flow), row),
        );
        Ok(())
    }

    #[inline(always)]
    fn push(&self, state: &mut State, at: Submission<'_>, work: Work) {
        let mut follows = state.spare_clocks.pop().unwrap_or_default();
        follows.clone_from(at.clock);
        state.entries.push(Entry {
            progress: Arc::clone(at.progress),
            submission: at.index,
            submitted: Moment::now(),
            follows,
            work,
            is_finished: false,
        });
        self.is_open.store(true, Relaxed);
    }

    /// Records that a stream's work from `first` on never reached the device, and so overwrote
    /// nothing.
    pub fn cancel(&self, progress: &Arc<StreamProgress>, first: SubmissionIndex) {
        for entry in &mut self.state.lock().entries {
            if Arc::ptr_eq(&entry.progress, progress) && entry.submission >= first {
                match &mut entry.work {
                    Work::Single(step, _) => *step = Step::default(),
                    // The row goes to the next replay.
                    replay => *replay = Work::Single(Step::default(), None),
                }
            }
        }
    }

    /// Fails if the host is about to read spoiled memory. Its writers must be known to have finished.
    pub fn check(&self, read: impl Into<Option<Touch>>) -> Result<()> {
        self.check_after(read, &[])
    }

    /// As [`check`](Self::check), for a read that has waited for some streams, each up to a
    /// submission. It also reports those streams' panics of kernels with no output, which no read
    /// would otherwise show.
    pub fn check_after(
        &self,
        read: impl Into<Option<Touch>>,
        waited: &[(Arc<StreamProgress>, SubmissionIndex)],
    ) -> Result<()> {
        self.settled(|state| {
            if let Some(poison) = state.spoiled.find(read.into().as_slice(), Moment::now()) {
                return Err(poison.report());
            }
            state.failures.report(|failure| {
                failure.has_no_output
                    && (waited.iter()).any(|(progress, last)| failure.is_within(progress, *last))
            })
        })
    }

    /// Fails if a launch of a persistent kernel reads poisoned memory. Such a launch gives results
    /// while it still runs, so this does not wait for it to be resolved.
    ///
    /// All that the launch follows must be known to have finished. The stream's earlier launches
    /// are forgotten.
    pub fn check_launch(
        &self,
        progress: &Arc<StreamProgress>,
        submission: SubmissionIndex,
    ) -> Result<()> {
        let state = &mut *self.state.lock();
        state.settle();
        let is_own = |stream: &Weak<_>| stream.as_ptr() == Arc::as_ptr(progress);
        let resolved = &mut state.poisoned_launches;
        resolved.retain(|(stream, launch, _)| !is_own(stream) || *launch >= submission);
        let pending = (state.entries.iter())
            .find(|entry| Arc::ptr_eq(&entry.progress, progress) && entry.submission == submission);
        let poison = match pending {
            // No later work that conflicts with the launch is resolved before it, so the map still
            // says what the launch reads.
            Some(entry) => (entry.work.steps().iter())
                .find_map(|step| state.spoiled.find(&step.touches, entry.submitted)),
            None => (resolved.iter())
                .find(|(stream, launch, _)| is_own(stream) && *launch == submission)
                .map(|(.., poison)| poison.clone()),
        };
        poison.map_or(Ok(()), |poison| Err(poison.report()))
    }

    /// Fails with the first failure of a stream up to a submission, and counts all those as reported.
    pub fn report(&self, own: &Arc<StreamProgress>, last: SubmissionIndex) -> Result<()> {
        self.settled(|state| (state.failures).report(|failure| failure.is_within(own, last)))
    }

    /// The same for all the work of every stream.
    pub fn report_all(&self) -> Result<()> {
        self.settled(|state| state.failures.report(|_| true))
    }

    /// What [`report`](Self::report) would say.
    pub fn peek(&self, own: &Arc<StreamProgress>, last: SubmissionIndex) -> Result<()> {
        self.settled(|state| state.failures.peek(|failure| failure.is_within(own, last)))
    }

    /// Prints the failures that no call has reported, once no call can any more.
    pub fn close(&self) {
        let state = &mut *self.state.lock();
        state.settle();
        state.failures.print();
    }

    fn settled(&self, ask: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        if !self.is_open() {
            return Ok(());
        }
        let state = &mut *self.state.lock();
        state.settle();
        let answer = ask(state);
        state.failures.forget_reported();
        let is_clear =
            state.entries.is_empty() && state.spoiled.is_empty() && state.failures.is_empty();
        self.is_open.store(!is_clear, Relaxed);
        answer
    }
}

impl State {
    /// Resolves the entries that are known to have finished.
    fn settle(&mut self) {
        // Backwards, because all that a finished entry followed has finished too.
        for entry in self.entries.iter_mut().rev() {
            entry.is_finished = entry.progress.has_finished(entry.submission);
            if entry.is_finished {
                entry.follows.mark_finished();
            }
        }
        let mut entries = mem::take(&mut self.entries);
        for mut entry in entries.extract_if(.., |entry| entry.is_finished) {
            let may_have_failed = entry.work.may_have_failed();
            if may_have_failed || !self.spoiled.is_empty() {
                self.resolve(&entry);
            }
            if let Work::Single(Step { touches, .. }, lease) = entry.work {
                self.spare_touches.push(touches);
                if let Some(mut lease) = lease {
                    // A panic leaves the slot's flag raised, so the next launch takes the other value for that.
                    lease.handle ^= u64::from(may_have_failed);
                    self.slots.free.push(lease);
                }
            }
            entry.follows.clear();
            self.spare_clocks.push(entry.follows);
        }
        let oldest = (entries.first()).map_or_else(Moment::now, |entry| entry.submitted);
        let steps = entries.iter().flat_map(|entry| entry.work.steps());
        (self.spoiled).tidy(steps.flat_map(|step| &step.touches), oldest);
        self.entries = entries;
    }

    /// Follows a finished entry's failures, and the poison that it read, to all that it wrote.
    fn resolve(&mut self, entry: &Entry) {
        for step in entry.work.steps() {
            let own = step.sources.iter().filter_map(|(source, slot)| {
                // SAFETY: the entry has finished, and `self` is the locked state.
                let record = || unsafe { entry.work.take_record(*slot) };
                let error = match source {
                    FailureSource::Kernel { name, .. } => {
                        let record = record()?;
                        Error::Panic(Box::new(Panic::new(name, &record, step.outputs())))
                    }
                    &FailureSource::Loop(max_turns) => {
                        record().map(|_| Error::TurnLimit { max_turns })?
                    }
                    FailureSource::Callback(outcomes) => Error::CallbackPanic {
                        message: lock(outcomes).pop_front()??,
                    },
                };
                let has_no_output =
                    matches!(source, FailureSource::Kernel { has_output, .. } if !has_output);
                Some((Cause::new(error), has_no_output))
            });
            // A panic over spoiled input is only a symptom, so the input's cause comes first.
            let input = self.spoiled.find(&step.touches, entry.submitted);
            if let (Some(poison), Some(_)) = (&input, entry.progress.persistent_kernel.get()) {
                let launches = &mut self.poisoned_launches;
                launches.retain(|(stream, ..)| stream.strong_count() > 0);
                launches.push((
                    Arc::downgrade(&entry.progress),
                    entry.submission,
                    poison.clone(),
                ));
            }
            let inherited = input
                .iter()
                .map(|poison| (Arc::clone(&poison.cause), false));
            let causes: Vec<_> = inherited.chain(own).collect();
            self.spoiled.overwrite(&step.touches);
            if let Some(cause) = gravest(causes.iter().map(|(cause, _)| cause)) {
                self.spoiled.spoil(&step.touches, &cause, input.as_ref());
            }
            for (cause, has_no_output) in causes {
                self.failures.push(Failure {
                    progress: Arc::clone(&entry.progress),
                    submission: entry.submission,
                    cause,
                    has_no_output,
                });
            }
        }
    }
}

//! The work whose results are in doubt.
//!
//! A panic is known only when its launch has finished, and by then more work may have used what it
//! wrote. So from a launch that can panic on, every operation is noted, and is judged once it has
//! finished. When no doubt is left and nothing is spoiled, the noting stops.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use super::failures::{Failure, Failures};
use super::notes::{Notes, Source};
use super::panic::{Cause, Moment, Panic, gravest};
use super::slots::{Lease, Lot, Slots};
use super::spoiled::{Spoiled, Touch};
use crate::operand::Operand;
use crate::track::{Clock, Track};
use crate::{Error, Result, backend, lock};

/// After this many operations a stream looks how far it has got, so that the journal stays short
/// even if the host never waits.
const POLL_INTERVAL: u64 = 128;

#[derive(Default)]
pub struct Journal {
    /// Work that depends on a noted operation claims memory after it, and so sees this set.
    is_open: AtomicBool,
    /// Never held over a call of the device, so that a callback may take it.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In the order of submission, which puts each after all that it conflicts with.
    entries: Vec<Entry>,
    spoiled: Spoiled,
    failures: Failures,
    slots: Slots,
    /// The emptied lists of entries that were judged, so that noting a replay allocates nothing.
    spare: Vec<(Clock, Vec<Lease>)>,
}

struct Entry {
    track: Arc<Track>,
    ticket: u64,
    submitted: Moment,
    follows: Clock,
    notes: Arc<Notes>,
    /// In the order of the sources, and then any that its loops watch.
    leases: Vec<Lease>,
    is_finished: bool,
}

impl Journal {
    /// The most operations of one stream that it holds, unless the device falls behind.
    pub const BACKLOG: usize = 2 * POLL_INTERVAL as usize;

    /// Whether operations that cannot panic must be noted too.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Makes the first slots now, so that a launch need not.
    pub fn prepare(&self, device: &backend::Device) -> Result<()> {
        self.with_slots(device, 1).map(drop)
    }

    /// Makes room to note this many more operations of a stream, each with so many slots.
    pub fn reserve(
        &self,
        device: &backend::Device,
        track: &Track,
        (operations, slots): (usize, usize),
    ) -> Result<()> {
        // The first look makes the event for all later ones.
        track.poll()?;
        let state = &mut *self.with_slots(device, operations * slots)?;
        state.entries.reserve(operations);
        let count = state.spare.len().max(operations);
        state.spare.resize_with(count, Default::default);
        state.spare.reserve(state.entries.len());
        // The lists of the present entries will come back on top of the spare ones.
        let spare = state.spare[count - operations..].iter_mut();
        let in_use = state.entries.iter_mut().map(|entry| &mut entry.leases);
        for leases in spare.map(|(_, leases)| leases).chain(in_use) {
            leases.reserve(slots.saturating_sub(leases.len()));
        }
        Ok(())
    }

    /// The state, with at least this many free slots.
    fn with_slots(&self, device: &backend::Device, count: usize) -> Result<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        while let Some(more) = state.slots.shortfall(count) {
            drop(state);
            let lot = Lot::new(device, more)?;
            state = lock(&self.state);
            state.slots.add(lot);
        }
        Ok(state)
    }

    /// Notes the work with this ticket, which is about to be submitted. `handles` gets one for each
    /// kernel and loop among its sources.
    pub fn note(
        &self,
        device: &backend::Device,
        (track, ticket, follows): (&Arc<Track>, u64, &Clock),
        notes: Arc<Notes>,
        handles: &mut impl Extend<u64>,
    ) -> Result<()> {
        // Also before more slots are made: a large graph would take a great many in that interval.
        let is_short = notes.slots > 1 && lock(&self.state).slots.shortfall(notes.slots).is_some();
        if (is_short || ticket.is_multiple_of(POLL_INTERVAL)) && track.poll()? {
            lock(&self.state).settle();
        }
        let mut state = self.with_slots(device, notes.slots)?;
        let (mut clock, mut leases) = state.spare.pop().unwrap_or_default();
        clock.clone_from(follows);
        leases.extend(state.slots.take(notes.slots));
        handles.extend(leases.iter().map(|lease| lease.handle));
        state.entries.push(Entry {
            track: Arc::clone(track),
            ticket,
            submitted: Moment::now(),
            follows: clock,
            notes,
            leases,
            is_finished: false,
        });
        self.is_open.store(true, Relaxed);
        Ok(())
    }

    /// Notes that a stream's work from this ticket on was never submitted, and so overwrote nothing.
    pub fn cancel(&self, track: &Arc<Track>, first: u64) {
        for entry in &mut lock(&self.state).entries {
            if Arc::ptr_eq(&entry.track, track) && entry.ticket >= first {
                entry.notes = Arc::default();
            }
        }
    }

    /// Fails if the host is about to read spoiled memory. Its writers must be known to have finished.
    pub fn check(&self, read: Operand<'_>) -> Result<()> {
        self.check_after(read, &[])
    }

    /// The same for a read that has waited for some streams, each up to a ticket. It also reports
    /// their kernels that panicked and have no output, which no read would otherwise show.
    pub fn check_after(&self, read: Operand<'_>, waited: &[(Arc<Track>, u64)]) -> Result<()> {
        self.settled(|state| {
            if let Some(stain) = state
                .spoiled
                .find(Touch::new(read).as_slice(), Moment::now())
            {
                return Err(stain.report());
            }
            state.failures.report(|failure| {
                failure.has_no_output
                    && (waited.iter()).any(|(track, last)| failure.is_within(track, *last))
            })
        })
    }

    /// Fails if a tenant's launch reads spoiled memory, or did. All that it follows must be known to
    /// have finished, and no earlier launch is asked about afterwards.
    pub fn check_launch(&self, track: &Arc<Track>, ticket: u64) -> Result<()> {
        let state = &mut *lock(&self.state);
        state.settle();
        let mut entries = state.entries.iter();
        let judged = &mut *lock(&track.spoiled);
        judged.retain(|(launch, _)| *launch >= ticket);
        let stain = match entries
            .find(|entry| Arc::ptr_eq(&entry.track, track) && entry.ticket == ticket)
        {
            // Nothing that it conflicts with can have been judged before it.
            Some(entry) => (entry.notes.steps.iter())
                .find_map(|step| state.spoiled.find(&step.touches, entry.submitted)),
            None => judged
                .iter()
                .find(|(launch, _)| *launch == ticket)
                .map(|(_, stain)| stain.clone()),
        };
        stain.map_or(Ok(()), |stain| Err(stain.report()))
    }

    /// Fails with the first failure in the work that a wait covered, and counts all as reported.
    pub fn report(&self, is_covered: impl Fn(&Arc<Track>, u64) -> bool) -> Result<()> {
        let is_covered = |failure: &Failure| is_covered(&failure.track, failure.ticket);
        self.settled(|state| state.failures.report(is_covered))
    }

    /// What [`report`](Self::report) would say of a stream up to a ticket.
    pub fn peek(&self, own: &Arc<Track>, last: u64) -> Result<()> {
        self.settled(|state| state.failures.peek(|failure| failure.is_within(own, last)))
    }

    /// Prints the failures that no call has reported, once no call can any more.
    pub fn close(&self) {
        let state = &mut *lock(&self.state);
        state.settle();
        state.failures.print();
    }

    fn settled(&self, ask: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        if !self.is_open() {
            return Ok(());
        }
        let state = &mut *lock(&self.state);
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
    /// Judges the work that is known to have finished.
    fn settle(&mut self) {
        // Backwards, since whatever finished work followed has finished too.
        for entry in self.entries.iter_mut().rev() {
            entry.is_finished = entry.track.has_finished(entry.ticket);
            if entry.is_finished {
                entry.follows.mark_finished();
            }
        }
        let (mut returned, mut watched) = (0, Vec::new());
        for mut entry in self.entries.extract_if(.., |entry| entry.is_finished) {
            let count = entry.leases.len();
            let records = entry.leases.drain(..);
            // SAFETY: the leases are from these slots, and their work has finished.
            let mut records = records.map(|lease| unsafe { self.slots.give_back(lease) });
            for step in &entry.notes.steps {
                let own = step.sources.iter().filter_map(|source| {
                    let error = match source {
                        Source::Kernel { name, .. } => {
                            let record = records.next()??;
                            Error::Panic(Box::new(Panic::new(name, &record, step.outputs())))
                        }
                        &Source::Loop(max_turns) => {
                            records.next()?.map(|_| Error::TurnLimit { max_turns })?
                        }
                        Source::Callback(outcomes) => Error::CallbackPanic {
                            message: lock(outcomes).pop_front()??,
                        },
                    };
                    let has_no_output =
                        matches!(source, Source::Kernel { has_output, .. } if !has_output);
                    Some((Cause::new(error), has_no_output))
                });
                // A panic over spoiled input is only a symptom, so the input's cause comes first.
                let input = self.spoiled.find(&step.touches, entry.submitted);
                if let (Some(stain), Some(_)) = (&input, entry.track.tenant.get()) {
                    lock(&entry.track.spoiled).push((entry.ticket, stain.clone()));
                }
                let inherited = input.iter().map(|stain| (Arc::clone(&stain.cause), false));
                let causes: Vec<_> = inherited.chain(own).collect();
                self.spoiled.overwrite(&step.touches);
                if let Some(cause) = gravest(causes.iter().map(|(cause, _)| cause)) {
                    self.spoiled.spoil(&step.touches, &cause, input.as_ref());
                }
                for (cause, has_no_output) in causes {
                    self.failures.push(Failure {
                        track: Arc::clone(&entry.track),
                        ticket: entry.ticket,
                        cause,
                        has_no_output,
                    });
                }
            }
            // Work that was cancelled has leases, and no steps.
            records.for_each(drop);
            // A slot that a running loop watches must not go to another launch, whose panic would end it.
            let last = entry.ticket + entry.notes.watched_for;
            if entry.track.has_finished(last) {
                returned += count;
            } else {
                watched.push((entry.track, last, Vec::from_iter(self.slots.take(count))));
            }
            entry.follows.clone_from(&Clock::default());
            self.spare.push((entry.follows, entry.leases));
        }
        self.slots.restack(returned);
        for (track, last, leases) in watched {
            let mut entries = self.entries.iter_mut();
            let entry =
                entries.find(|entry| Arc::ptr_eq(&entry.track, &track) && entry.ticket == last);
            let entry = entry.expect("all of a replay is noted before any of it runs");
            entry.leases.extend(leases);
        }
        let oldest = self
            .entries
            .first()
            .map_or_else(Moment::now, |entry| entry.submitted);
        let steps = self.entries.iter().flat_map(|entry| &entry.notes.steps);
        self.spoiled
            .tidy(steps.flat_map(|step| &step.touches), oldest);
    }
}

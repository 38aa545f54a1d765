//! The failures that no call has reported yet.

use std::io::{self, Write};
use std::sync::Arc;

use super::panic::{Cause, gravest};
use crate::Result;
use crate::track::Track;

/// A stream that fails on and on, and is never waited for, keeps only its first and last failures.
/// Reading what the others spoiled still fails.
const MOST_FAILURES: usize = 64;

/// The same for the panics that spoil nothing. Only this list knows of them, so it has room for one in
/// each frame that a loop can have in flight.
const MOST_WITHOUT_OUTPUT: usize = 4096;

/// How many are printed in full.
const MOST_PRINTED: usize = 8;

/// Work that went wrong or was spoiled.
pub struct Failure {
    pub track: Arc<Track>,
    pub ticket: u64,
    pub cause: Arc<Cause>,
    /// It is the panic of a kernel with no output, so no memory need show it.
    pub has_no_output: bool,
}

impl Failure {
    pub fn is_within(&self, track: &Arc<Track>, last: u64) -> bool {
        Arc::ptr_eq(&self.track, track) && self.ticket <= last
    }
}

/// In the order of submission.
#[derive(Default)]
pub struct Failures(Vec<Failure>);

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, new: Failure) {
        let is_alike = |old: &Failure| {
            Arc::ptr_eq(&old.track, &new.track) && old.has_no_output == new.has_no_output
        };
        let mut alike = (0..self.0.len()).filter(|&index| is_alike(&self.0[index]));
        // Any call that covers the new one covers the last.
        let is_repeat = alike.clone().next_back().is_some_and(|last| {
            let last = &self.0[last];
            Arc::ptr_eq(&last.cause, &new.cause) || (new.has_no_output && last.ticket == new.ticket)
        });
        if is_repeat || new.cause.is_reported() {
            return;
        }
        let most = match new.has_no_output {
            true => MOST_WITHOUT_OUTPUT,
            false => MOST_FAILURES,
        };
        if self.0.len() >= most
            && alike.clone().count() >= most
            && let Some(middle) = alike.nth(most / 2)
        {
            self.0.remove(middle);
        }
        self.0.push(new);
    }

    /// Fails with the first that a call covers, and counts all of those as reported.
    pub fn report(&self, is_covered: impl Fn(&Failure) -> bool) -> Result<()> {
        let outcome = self.peek(&is_covered);
        (self.unreported(&is_covered)).for_each(|cause| cause.mark_reported());
        outcome
    }

    /// What [`report`](Self::report) would say.
    pub fn peek(&self, is_covered: impl Fn(&Failure) -> bool) -> Result<()> {
        gravest(self.unreported(is_covered)).map_or(Ok(()), |cause| Err(cause.error.clone()))
    }

    pub fn forget_reported(&mut self) {
        self.0.retain(|failure| !failure.cause.is_reported());
    }

    /// Reports them all on standard error. Unlike `eprintln!`, it does not panic if that is closed.
    pub fn print(&self) {
        // A cause that spread to several streams is listed for each, and shown once.
        let mut errors = self.unreported(|_| true).map(|cause| cause.report());
        for error in errors.by_ref().take(MOST_PRINTED) {
            _ = writeln!(
                io::stderr(),
                "warpsmith: the device was closed, and no call had reported this: {error}"
            );
        }
        if errors.next().is_some() {
            _ = writeln!(io::stderr(), "warpsmith: further failures are not shown");
        }
    }

    fn unreported(
        &self,
        is_covered: impl Fn(&Failure) -> bool,
    ) -> impl Iterator<Item = &Arc<Cause>> {
        (self.0.iter())
            .filter(move |failure| !failure.cause.is_reported() && is_covered(failure))
            .map(|failure| &failure.cause)
    }
}

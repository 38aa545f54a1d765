//! The failures that no call has reported yet.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

use super::cause::{Cause, gravest};
use crate::error::counts;
use crate::sync::{StreamProgress, SubmissionIndex};
use crate::{Error, Result};

/// The most failures that are kept for a stream that is never waited for: its first and last ones,
/// and one of each kernel. Reading what the others spoiled still fails.
const MOST_FAILURES: usize = 64;

/// The same bound for panics of kernels with no output. No memory is poisoned by those, so only
/// this list knows of them, and the bound is far higher.
const MOST_WITHOUT_OUTPUT: usize = 4096;

/// How many failures are printed in full when a device closes.
const MOST_PRINTED: usize = 8;

/// Work that went wrong or was spoiled.
pub struct Failure {
    pub progress: Arc<StreamProgress>,
    pub submission: SubmissionIndex,
    pub cause: Arc<Cause>,
    /// Whether this is the panic of a kernel with no output, which poisons no memory.
    pub has_no_output: bool,
}

impl Failure {
    pub fn is_within(&self, progress: &Arc<StreamProgress>, last: SubmissionIndex) -> bool {
        Arc::ptr_eq(&self.progress, progress) && self.submission <= last
    }
}

#[derive(Default)]
pub struct Failures {
    /// In the order of submission.
    list: Vec<Failure>,
    /// The first few panics of callbacks that a call covered, but whose error was another's.
    passed_over: Vec<Arc<Cause>>,
}

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn push(&mut self, new: Failure) {
        let alike = self.list.iter().enumerate().filter(|(_, old)| {
            Arc::ptr_eq(&old.progress, &new.progress) && old.has_no_output == new.has_no_output
        });
        // A call that covers the new failure also covers the stream's last one, so the same cause
        // need not be listed twice.
        let last = alike.clone().next_back();
        if last.is_some_and(|(_, last)| Arc::ptr_eq(&last.cause, &new.cause))
            || new.cause.is_reported()
        {
            return;
        }
        let most = match new.has_no_output {
            true => MOST_WITHOUT_OUTPUT,
            false => MOST_FAILURES,
        };
        // A replay's panics with no output count as one against the bound.
        let mut submission = None;
        let counted = (alike.clone()).filter(|(_, old)| {
            submission.replace(old.submission) != Some(old.submission) || !old.has_no_output
        });
        let has_twin = |(index, old): &(usize, &Failure)| {
            (alike.clone())
                .any(|(at, twin)| at != *index && twin.cause.kernel() == old.cause.kernel())
        };
        if self.list.len() >= most
            && counted.count() >= most
            && let Some((middle, _)) = alike.clone().skip(most / 2).find(has_twin)
        {
            self.list.remove(middle);
        }
        self.list.push(new);
    }

    /// Fails with the first failure that a call covers, and marks all that it covers as reported.
    pub fn report(&mut self, is_covered: impl Fn(&Failure) -> bool) -> Result<()> {
        let outcome = self.peek(&is_covered);
        if let Some(first) = gravest(self.unreported(&is_covered)) {
            first.mark_reported();
        }
        for failure in &self.list {
            if !failure.cause.is_reported() && is_covered(failure) {
                failure.cause.mark_reported();
                if matches!(failure.cause.error, Error::CallbackPanic { .. })
                    && self.passed_over.len() <= MOST_PRINTED
                {
                    self.passed_over.push(Arc::clone(&failure.cause));
                }
            }
        }
        outcome
    }

    /// What [`report`](Self::report) would say.
    pub fn peek(&self, is_covered: impl Fn(&Failure) -> bool) -> Result<()> {
        let Some(first) = gravest(self.unreported(&is_covered)) else {
            return Ok(());
        };
        let mut error = first.error.clone();
        if let Error::Panic(panic) = &mut error {
            let others = self.unreported(&is_covered);
            panic.others = by_kernel(others.filter(|cause| !Arc::ptr_eq(cause, &first)));
        }
        Err(error)
    }

    pub fn forget_reported(&mut self) {
        self.list.retain(|failure| !failure.cause.is_reported());
    }

    /// Prints the unreported failures on standard error. Unlike `eprintln!`, this does not panic if
    /// that is closed.
    pub fn print(&self) {
        // A cause that spread to several streams is listed for each, and shown once.
        let mut causes = self
            .unreported(|_| true)
            .chain(&self.passed_over)
            .peekable();
        for error in causes
            .by_ref()
            .take(MOST_PRINTED)
            .map(|cause| cause.report())
        {
            _ = writeln!(
                io::stderr(),
                "warpsmith: the device was closed, and no call had reported this: {error}"
            );
        }
        if causes.peek().is_some() {
            let kernels = by_kernel(causes);
            let kernels = counts(", among them these panics: ", &kernels);
            _ = writeln!(
                io::stderr(),
                "warpsmith: further failures are not shown{kernels}"
            );
        }
    }

    fn unreported(
        &self,
        is_covered: impl Fn(&Failure) -> bool,
    ) -> impl Iterator<Item = &Arc<Cause>> {
        (self.list.iter())
            .filter(move |failure| !failure.cause.is_reported() && is_covered(failure))
            .map(|failure| &failure.cause)
    }
}

/// How many distinct panics each kernel has among these, in the order of each one's first.
fn by_kernel<'a>(causes: impl Iterator<Item = &'a Arc<Cause>>) -> Vec<(&'static str, usize)> {
    let (mut seen, mut kernels) = (HashSet::new(), Vec::new());
    let distinct = causes.filter(|cause| seen.insert(Arc::as_ptr(cause)));
    for kernel in distinct.filter_map(|cause| cause.kernel()) {
        match kernels.iter_mut().find(|(known, _)| *known == kernel) {
            Some((_, count)) => *count += 1,
            None => kernels.push((kernel, 1)),
        }
    }
    kernels
}

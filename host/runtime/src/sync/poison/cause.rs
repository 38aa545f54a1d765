//! What went wrong in some work, and whether a call has reported it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::Error;

/// A logical time: the number of failures that the process had reported by then. A tracker reads
/// and advances it under its own lock, which orders its own moments.
#[derive(Clone, Copy)]
pub struct Moment(u64);

static REPORTS: AtomicU64 = AtomicU64::new(0);
const NEVER: u64 = u64::MAX;

impl Moment {
    pub fn now() -> Self {
        Self(REPORTS.load(Relaxed))
    }
}

/// What went wrong in some work, shared by all that it spoiled.
pub struct Cause {
    pub error: Error,
    /// The last [`Moment`] before it was reported.
    reported: AtomicU64,
}

impl Cause {
    pub fn new(error: Error) -> Arc<Self> {
        Arc::new(Self {
            error,
            reported: AtomicU64::new(NEVER),
        })
    }

    pub fn is_reported(&self) -> bool {
        self.reported.load(Relaxed) != NEVER
    }

    /// Whether poison that ends with the report of this cause applies to work that was submitted at
    /// that moment.
    pub fn bears_on(&self, submitted: Moment) -> bool {
        !self.is_reported() || (self.is_lasting() && submitted.0 <= self.reported.load(Relaxed))
    }

    /// The kernel's name, if it is a kernel's panic.
    pub fn kernel(&self) -> Option<&'static str> {
        match &self.error {
            Error::Panic(panic) => Some(panic.kernel),
            _ => None,
        }
    }

    /// Whether its poison outlasts its report. Only a panic's does: a loop that was stopped at its
    /// bound leaves a result.
    pub fn is_lasting(&self) -> bool {
        matches!(self.error, Error::Panic(_))
    }

    pub fn mark_reported(&self) {
        if !self.is_reported() {
            self.reported.store(REPORTS.fetch_add(1, Relaxed), Relaxed);
        }
    }

    /// The error, which no wait will give again.
    pub fn report(&self) -> Error {
        self.mark_reported();
        self.error.clone()
    }
}

/// The first cause whose poison lasts, or else the first of all.
pub fn gravest<'a>(causes: impl Iterator<Item = &'a Arc<Cause>>) -> Option<Arc<Cause>> {
    causes.min_by_key(|cause| !cause.is_lasting()).cloned()
}

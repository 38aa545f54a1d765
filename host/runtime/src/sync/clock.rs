//! Vector clocks: which work of other streams is sure to finish before a point in one stream.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{StreamProgress, SubmissionIndex};

/// A point in a stream: the last submission before it, and all work that has finished when it is
/// reached.
#[derive(Clone)]
pub struct Point {
    pub progress: Arc<StreamProgress>,
    pub submission: SubmissionIndex,
    pub covered: Clock,
}

impl Point {
    /// `followed` is the stream's clock at that submission.
    pub fn new(
        progress: &Arc<StreamProgress>,
        submission: SubmissionIndex,
        followed: &Clock,
    ) -> Self {
        let mut covered = followed.clone();
        covered.advance(progress, submission);
        Self {
            progress: Arc::clone(progress),
            submission,
            covered,
        }
    }
}

/// For each of some streams, the last submission that is sure to finish before a point.
#[derive(Default)]
pub struct Clock(SmallVec<[(Arc<StreamProgress>, SubmissionIndex); 4]>);

impl Clone for Clock {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }

    /// Reuses the allocation, which a derived `clone_from` would not.
    #[inline]
    fn clone_from(&mut self, other: &Self) {
        self.clear();
        other.0.iter().for_each(|known| self.0.push(known.clone()));
    }
}

impl Clock {
    /// Whether the submission's work is sure to finish before this point.
    pub fn covers(&self, progress: &Arc<StreamProgress>, submission: SubmissionIndex) -> bool {
        progress.has_finished(submission)
            || self
                .0
                .iter()
                .any(|(known, last)| Arc::ptr_eq(known, progress) && *last >= submission)
    }

    pub fn advance(&mut self, progress: &Arc<StreamProgress>, submission: SubmissionIndex) {
        if !self.covers(progress, submission) {
            self.0.retain(|(known, last)| {
                !Arc::ptr_eq(known, progress) && !known.has_finished(*last)
            });
            self.0.push((Arc::clone(progress), submission));
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn merge(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(progress, submission)| self.advance(progress, *submission));
    }

    /// Records that the host has seen the point reached, so that all which the clock covers has
    /// finished.
    pub fn mark_finished(&self) {
        self.0
            .iter()
            .for_each(|(progress, submission)| progress.mark_finished(*submission));
    }
}

/// Work that is about to enter a stream, and its place in the order.
pub struct Submission<'a> {
    pub progress: &'a Arc<StreamProgress>,
    pub index: SubmissionIndex,
    /// What the stream already follows. Each wait that the work needs advances it.
    pub clock: &'a mut Clock,
}

//! Hazards: which work still uses an allocation, and what new work must therefore wait for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{
    Access, ByteSet, OrderedMutex, StreamProgress, Submission, SubmissionIndex, hull, rank,
};
use crate::Result;

/// Stands for all of an allocation.
pub const WHOLE: ByteSet = ByteSet::dense(0..u64::MAX);

/// The most parts of an allocation that are kept for one stream. Past that its two oldest are
/// merged, which can only add waits.
const MOST_PARTS: usize = 64;

/// One stream's last use, and last write, of some bytes.
struct Use {
    progress: Arc<StreamProgress>,
    last: AtomicU64,
    last_write: AtomicU64,
}

impl Use {
    fn new(progress: &Arc<StreamProgress>) -> Self {
        Self {
            progress: Arc::clone(progress),
            last: AtomicU64::new(0),
            last_write: AtomicU64::new(0),
        }
    }

    #[inline]
    fn is_of(&self, progress: &Arc<StreamProgress>) -> bool {
        Arc::ptr_eq(&self.progress, progress)
    }

    #[inline]
    fn record(&self, submission: SubmissionIndex, access: Access) {
        self.last.store(submission, Relaxed);
        if access == Access::Write {
            self.last_write.store(submission, Relaxed);
        }
    }

    /// The submission that an access must come after.
    fn hazard(&self, access: Access) -> SubmissionIndex {
        if access == Access::Write {
            &self.last
        } else {
            &self.last_write
        }
        .load(Relaxed)
    }

    /// Forgets the submissions that are no longer needed, and returns whether any is left.
    fn forget(&self, is_needless: impl Fn(SubmissionIndex) -> bool) -> bool {
        for submission in [&self.last_write, &self.last] {
            _ = submission.fetch_update(Relaxed, Relaxed, |submission| {
                (submission != 0 && is_needless(submission)).then_some(0)
            });
        }
        self.last.load(Relaxed) != 0
    }
}

/// The streams whose work may still use an allocation.
///
/// Two operations that conflict need `&mut` of the same elements, or else hold [submission
/// locks](super::SubmissionLocks). So one is submitted before the other, and the second sees all
/// that the first stored here. Operations that are submitted at the same time do not conflict. That
/// is why relaxed order is enough, and why a lone stream that uses the whole allocation needs no
/// lock.
#[derive(Default)]
#[repr(C)]
pub struct Usage {
    has_others: AtomicBool,
    /// The first stream's use of the whole.
    first: OnceLock<Use>,
    others: OrderedMutex<Vec<(ByteSet, Use)>, { rank::HAZARDS }>,
}

impl Usage {
    /// Makes the work's stream wait for all that conflicts with this access, and records the
    /// access.
    #[inline(always)]
    pub fn claim(&self, work: Submission<'_>, bytes: &ByteSet, access: Access) -> Result<()> {
        let is_alone = |first: &Use| first.is_of(work.progress) && !self.has_others.load(Relaxed);
        match self.first.get() {
            _ if bytes.is_empty() => {}
            Some(first) if bytes.span() == WHOLE.span() && is_alone(first) => {
                first.record(work.index, access)
            }
            _ => self.claim_among_others(work, bytes, access)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn claim_among_others(
        &self,
        work: Submission<'_>,
        bytes: &ByteSet,
        access: Access,
    ) -> Result<()> {
        let (progress, submission, clock) = (work.progress, work.index, work.clock);
        let first = self.first.get_or_init(|| Use::new(progress));
        let mut others = self.others.lock();
        // A lone stream that uses a part again waits for nothing, and the list does not grow.
        if first.is_of(progress)
            && others.iter().all(|(_, entry)| entry.is_of(progress))
            && let Some((_, own)) = others.iter().find(|(theirs, _)| theirs == bytes)
        {
            own.record(submission, access);
            return Ok(());
        }
        for (theirs, entry) in self.uses(&others) {
            // Another thread may still be submitting the hazard. That work cannot conflict with
            // ours, and the event covers all before it.
            if !entry.is_of(progress) && theirs.overlaps(bytes) {
                progress.follow_to(&entry.progress, entry.hazard(access), clock)?;
            }
        }

        // Later work waits for this write, and so for all that the write follows. Older uses of
        // nothing but its bytes can be forgotten.
        let is_this = |theirs: &ByteSet, entry: &Use| entry.is_of(progress) && theirs == bytes;
        let is_needed = |theirs: &ByteSet, entry: &Use| {
            is_this(theirs, entry) || {
                let is_replaced = access == Access::Write && bytes.covers(theirs);
                entry.forget(|submission| match is_replaced {
                    true => entry.is_of(progress) || clock.covers(&entry.progress, submission),
                    false => entry.progress.has_finished(submission),
                })
            }
        };
        is_needed(&WHOLE, first);
        others.retain(|(theirs, entry)| is_needed(theirs, entry));

        let own = (self.uses(&others)).find(|(theirs, entry)| is_this(theirs, entry));
        match own {
            Some((_, own)) => own.record(submission, access),
            None => {
                merge_if_crowded(&mut others, progress);
                let (_, own) = others.push_mut((*bytes, Use::new(progress)));
                own.record(submission, access);
            }
        }
        self.has_others.store(!others.is_empty(), Relaxed);
        Ok(())
    }

    /// Every use, with its bytes. `others` is the field's locked contents.
    fn uses<'a>(
        &'a self,
        others: &'a [(ByteSet, Use)],
    ) -> impl Iterator<Item = (&'a ByteSet, &'a Use)> {
        let first = self.first.get().map(|first| (&WHOLE, first));
        first
            .into_iter()
            .chain(others.iter().map(|(bytes, entry)| (bytes, entry)))
    }

    /// The streams that the host must wait for before it accesses the whole allocation in this way.
    pub fn pending(&self, access: Access) -> Vec<Arc<StreamProgress>> {
        let (others, mut pending) = (self.others.lock(), Vec::new());
        for (_, entry) in self.uses(&others) {
            if !entry.progress.has_finished(entry.hazard(access))
                && !pending.iter().any(|progress| entry.is_of(progress))
            {
                pending.push(Arc::clone(&entry.progress));
            }
        }
        pending
    }

    /// The streams that have used the allocation, each with the index of its last write.
    pub fn writers(&self) -> SmallVec<[(Arc<StreamProgress>, SubmissionIndex); 4]> {
        let others = self.others.lock();
        (self.uses(&others))
            .map(|(_, entry)| (Arc::clone(&entry.progress), entry.hazard(Access::Read)))
            .collect()
    }

    /// Waits for the streams that are [pending](Self::pending).
    pub fn synchronize(&self, access: Access) -> Result<()> {
        (self.pending(access).iter()).try_for_each(|progress| progress.synchronize())
    }
}

fn merge_if_crowded(uses: &mut Vec<(ByteSet, Use)>, progress: &Arc<StreamProgress>) {
    let mut own = (0..uses.len()).filter(|&index| uses[index].1.is_of(progress));
    if let (Some(oldest), Some(next), Some(_)) = (own.next(), own.next(), own.nth(MOST_PARTS - 3)) {
        let ((its_bytes, next), (bytes, oldest)) = (uses.remove(next), &mut uses[oldest]);
        *bytes = hull(&bytes.span(), &its_bytes.span()).into();
        oldest.last.fetch_max(next.last.into_inner(), Relaxed);
        (oldest.last_write).fetch_max(next.last_write.into_inner(), Relaxed);
    }
}

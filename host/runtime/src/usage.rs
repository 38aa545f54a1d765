//! What an allocation remembers of the work that uses it, and the order that follows.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use smallvec::SmallVec;

use crate::operand::{Access, hull, overlap};
use crate::track::{Clock, Track};
use crate::{Result, lock};

/// Stands for all of an allocation.
pub const WHOLE: Range<u64> = 0..u64::MAX;

/// Past this many, a stream's oldest two parts are remembered as one.
const MOST_PARTS: usize = 64;

/// One stream's last tickets for some addresses. Ticket 0 is no work, and counts as finished.
struct Use {
    track: Arc<Track>,
    addresses: Range<u64>,
    last: AtomicU64,
    last_write: AtomicU64,
}

impl Use {
    fn new(track: &Arc<Track>, addresses: Range<u64>) -> Self {
        Self {
            track: Arc::clone(track),
            addresses,
            last: AtomicU64::new(0),
            last_write: AtomicU64::new(0),
        }
    }

    #[inline]
    fn is_of(&self, track: &Arc<Track>) -> bool {
        Arc::ptr_eq(&self.track, track)
    }

    #[inline]
    fn note(&self, ticket: u64, access: Access) {
        self.last.store(ticket, Relaxed);
        if access == Access::Write {
            self.last_write.store(ticket, Relaxed);
        }
    }

    /// The ticket that an access must come after.
    fn hazard(&self, access: Access) -> u64 {
        if access == Access::Write {
            &self.last
        } else {
            &self.last_write
        }
        .load(Relaxed)
    }

    /// Forgets the tickets that are no longer needed, and returns whether any is left.
    fn forget(&self, is_needless: impl Fn(u64) -> bool) -> bool {
        for ticket in [&self.last_write, &self.last] {
            _ = ticket.fetch_update(Relaxed, Relaxed, |ticket| is_needless(ticket).then_some(0));
        }
        self.last.load(Relaxed) != 0
    }
}

/// The streams whose work may still use an allocation.
///
/// Two operations that conflict need `&mut` of the same elements, or else take
/// [turns](crate::turns), so one happens before the other and sees all that it stored here. Any
/// that overlap in time have nothing to learn from each other. That is why relaxed order is enough,
/// and why a lone stream that uses the whole allocation needs no lock.
#[derive(Default)]
#[repr(C)]
pub struct Usage {
    has_others: AtomicBool,
    /// The first stream's use of the whole.
    first: OnceLock<Use>,
    others: Mutex<Vec<Use>>,
}

impl Usage {
    /// Orders the work with this ticket, which is about to be submitted, after all that conflicts
    /// with it, and remembers it.
    #[inline(always)]
    pub fn claim(
        &self,
        (track, ticket, clock): (&Arc<Track>, u64, &mut Clock),
        addresses: Range<u64>,
        access: Access,
    ) -> Result<()> {
        if addresses.is_empty() || (addresses == WHOLE && self.claim_alone(track, ticket, access)) {
            return Ok(());
        }
        self.claim_among_others((track, ticket, clock), addresses, access)
    }

    /// Claims the whole if no other stream or part is in use, and returns whether that is so.
    #[inline(always)]
    pub fn claim_alone(&self, track: &Arc<Track>, ticket: u64, access: Access) -> bool {
        let first = self.first.get();
        let own = first.filter(|first| first.is_of(track) && !self.has_others.load(Relaxed));
        own.inspect(|own| own.note(ticket, access)).is_some()
    }

    #[inline(never)]
    fn claim_among_others(
        &self,
        (track, ticket, clock): (&Arc<Track>, u64, &mut Clock),
        addresses: Range<u64>,
        access: Access,
    ) -> Result<()> {
        let first = self.first.get_or_init(|| Use::new(track, WHOLE));
        let mut others = lock(&self.others);
        for entry in others.iter().chain([first]) {
            // The ticket may be one that another thread is still submitting. That work is clear of
            // ours, and the event covers all before it.
            if !entry.is_of(track) && overlap(&entry.addresses, &addresses) {
                track.follow_to(&entry.track, entry.hazard(access), clock)?;
            }
        }

        // Everything later waits for a write, so in its range it stands in for all that it follows.
        let is_this = |entry: &Use| entry.is_of(track) && entry.addresses == addresses;
        let is_needed = |entry: &Use| {
            let is_replaced =
                access == Access::Write && hull(&entry.addresses, &addresses) == addresses;
            is_this(entry)
                || entry.forget(|ticket| match is_replaced {
                    true => entry.is_of(track) || clock.covers(&entry.track, ticket),
                    false => entry.track.has_finished(ticket),
                })
        };
        is_needed(first);
        others.retain(is_needed);

        let own = others.iter().chain([first]).find(|entry| is_this(entry));
        match own {
            Some(own) => own.note(ticket, access),
            None => {
                merge_if_crowded(&mut others, track);
                (others.push_mut(Use::new(track, addresses))).note(ticket, access);
            }
        }
        self.has_others.store(!others.is_empty(), Relaxed);
        Ok(())
    }

    /// The streams that the host must wait for before such an access to the whole.
    pub fn pending(&self, access: Access) -> Vec<Arc<Track>> {
        let (others, mut pending) = (lock(&self.others), Vec::new());
        for entry in self.first.get().into_iter().chain(others.iter()) {
            if !entry.track.has_finished(entry.hazard(access))
                && !pending.iter().any(|track| entry.is_of(track))
            {
                pending.push(Arc::clone(&entry.track));
            }
        }
        pending
    }

    /// The streams that have written it, each with the ticket of a last write.
    pub fn writers(&self) -> SmallVec<[(Arc<Track>, u64); 4]> {
        let others = lock(&self.others);
        let uses = self.first.get().into_iter().chain(others.iter());
        uses.map(|entry| (Arc::clone(&entry.track), entry.hazard(Access::Read)))
            .collect()
    }

    /// Waits for the streams that are [pending](Self::pending).
    pub fn synchronize(&self, access: Access) -> Result<()> {
        (self.pending(access).iter()).try_for_each(|track| track.synchronize())
    }
}

fn merge_if_crowded(uses: &mut Vec<Use>, track: &Arc<Track>) {
    let mut own = (0..uses.len()).filter(|&index| uses[index].is_of(track));
    if let (Some(oldest), Some(next), Some(_)) = (own.next(), own.next(), own.nth(MOST_PARTS - 3)) {
        let (next, oldest) = (uses.remove(next), &mut uses[oldest]);
        oldest.addresses = hull(&oldest.addresses, &next.addresses);
        oldest.last.fetch_max(next.last.into_inner(), Relaxed);
        (oldest.last_write).fetch_max(next.last_write.into_inner(), Relaxed);
    }
}

//! Elements shared out among a whole grid.

use core::ops::Range;
use core::ptr::NonNull;

use warpsmith_abi::{Form, Plan, Slot, Slots, WARP, WIDE_ACCESS, Work, reflect};

use super::Stripe;
use super::chunks::{Chunks, Cursor};
use super::run::{Batch, Run, Share};
use super::sweep::{Policy, Sweep};
use crate::hint::opaque;
use crate::model::{self, Level};
use crate::owned::chain::Source;
use crate::owned::sink::Sink;
use crate::thread;

/// The elements of [`In`](crate::In), [`Out`](crate::Out) and [`InOut`](crate::InOut) parameters are
/// shared out among all threads of the grid.
#[doc(alias = "grid-stride")]
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    chunks: Chunks,
    pub(crate) form: Form,
    /// What takes the place of the chunks, where strided views move in vectors.
    slots: Option<NonNull<Slots>>,
}

impl Grid {
    /// A share that no buffer has narrowed yet.
    ///
    /// # Safety
    ///
    /// The slots must be the launch's, and outlast the kernel's body.
    #[inline(always)]
    pub(crate) unsafe fn new(plan: Plan, form: Form, slots: Option<&Slots>) -> Self {
        // A kernel that takes many vectors at a time is too long to hold both layouts.
        let has_both = form == Form::General && matches!(plan.work, Work::Elements | Work::Frames);
        let may_be_wide = form.is_aligned() || has_both;
        let is_wide = may_be_wide && !reflect::has_for_loop();
        Self {
            chunks: Chunks {
                len: usize::MAX,
                uncut_len: None,
                plan,
                is_wide,
                group: WARP,
            },
            form,
            slots: slots.filter(|_| is_wide).map(NonNull::from),
        }
    }

    /// Takes in one more buffer. The runtime refuses unequal lengths, but another host may not.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, address: usize, len: usize) {
        if self.form.is_aligned() {
            self.chunks.len = len;
        } else {
            self.chunks.len = self.chunks.len.min(len);
            self.chunks.is_wide &= address.is_multiple_of(WIDE_ACCESS);
        }
    }

    #[inline(always)]
    pub(crate) fn sweep(self) -> Option<Sweep> {
        let Chunks { len, plan, .. } = self.chunks;
        let is_in_order = match plan.work {
            Work::Elements => self.form == Form::Streaming && self.chunks.is_wide,
            work => matches!(work, Work::Scan),
        };
        Sweep::new(
            plan,
            len,
            thread::block_dim_x() as usize * plan.items_per_thread,
        )
        .filter(|_| is_in_order)
    }

    /// Where each thread has just one run of adjacent elements, in the threads' order: its length.
    #[inline(always)]
    #[cfg(target_os = "cuda")]
    pub(crate) fn only_run(self) -> Option<usize> {
        let layout = self.chunks.layout();
        (self.step().is_none() && layout.adjacent == layout.items).then_some(layout.items)
    }

    #[inline(always)]
    pub(crate) fn first_batch(self) -> Batch {
        self.chunks.batch(self.first_chunk())
    }

    #[inline(always)]
    fn first_chunk(self) -> usize {
        if self.form.is_aligned() {
            thread::block_idx_x() as usize * thread::block_dim_x() as usize
                + thread::thread_idx_x() as usize
        } else {
            thread::grid_rank() as usize
        }
    }

    /// The distance between this thread's chunks, if it may have several.
    #[inline(always)]
    fn step(self) -> Option<usize> {
        let is_covered =
            self.form.is_aligned() && !matches!(self.chunks.plan.work, Work::GridStride);
        (!is_covered).then(|| thread::grid_size() as usize)
    }

    /// Processes this thread's chunks that lie wholly in bounds, and returns the number of the next.
    ///
    /// # Safety
    ///
    /// As for [`Share::drive`]. `is_wide` must be the layout's, and `N` must divide its vector width.
    #[inline(always)]
    unsafe fn whole_chunks<C: Source, const N: usize>(
        self,
        is_wide: bool,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) -> Option<usize> {
        let (chunks, mut chunk) = (
            Chunks {
                is_wide,
                ..self.chunks
            },
            self.first_chunk(),
        );
        while chunks.batch(chunk).is_whole() {
            // SAFETY: the chunk is this thread's, and in bounds.
            unsafe { chunks.batch(chunk).whole::<C, Self, N>(chain, sink) };
            chunk += self.step()?;
        }
        Some(chunk)
    }

    /// This thread's slots, where they take the place of its chunks.
    #[inline(always)]
    fn own_slots(self) -> Option<OwnSlots> {
        let slots = self.slots?;
        // SAFETY: as `new` was promised.
        let count = unsafe { slots.as_ref() }.count() as usize;
        Some(OwnSlots {
            slots,
            numbers: Stripe::new(count, self.first_chunk(), self.step()),
            vector_width: self.chunks.plan.vector_width,
            cut: self.is_cut().then_some(self.chunks.len),
        })
    }
}

#[derive(Debug)]
struct OwnSlots {
    slots: NonNull<Slots>,
    numbers: Stripe,
    vector_width: usize,
    /// Where the indices end, if that may be before the slots do.
    cut: Option<usize>,
}

impl OwnSlots {
    /// A slot's indices that are in bounds.
    #[inline(always)]
    fn indices(&self, slot: Slot) -> Range<usize> {
        let end = slot.index + if slot.is_vector { self.vector_width } else { 1 };
        slot.index..self.cut.map_or(end, |cut| end.min(cut))
    }
}

impl Iterator for OwnSlots {
    type Item = Option<Slot>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: as `Grid::new` was promised.
        let slots = unsafe { self.slots.as_ref() };
        Some(slots.get(self.numbers.next()? as u32, self.vector_width))
    }
}

/// A thread's indices in a `for` loop.
#[derive(Debug)]
pub struct GridCursor {
    chunks: Cursor,
    /// Only a loop that is called through a pointer has these: one that its entry point sees turns slots off.
    slots: Option<OwnSlots>,
    rest_of_slot: Range<usize>,
}

impl Iterator for GridCursor {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let Some(slots) = &mut self.slots else {
            return self.chunks.next();
        };
        while self.rest_of_slot.is_empty() {
            if let Some(slot) = slots.next()? {
                self.rest_of_slot = slots.indices(slot);
            }
        }
        self.rest_of_slot.next()
    }
}

// SAFETY: each index is one item of one chunk or slot, and `narrow` has seen every buffer.
unsafe impl Share for Grid {
    const LEVEL: Level = Level::Elements;
    type Cursor = GridCursor;

    #[inline(always)]
    fn len(self) -> usize {
        if model::is_on() && !self.is_cut() {
            return warpsmith_abi::model::length();
        }
        self.chunks.len
    }

    #[inline(always)]
    fn cut(self, len: usize) -> Self {
        let chunks = self.chunks.cut(len);
        Self { chunks, ..self }
    }

    #[inline(always)]
    fn is_cut(self) -> bool {
        self.chunks.uncut_len.is_some()
    }

    #[inline(always)]
    fn policy(self) -> Option<Policy> {
        self.sweep()?.policy()
    }

    #[inline(always)]
    fn cursor(self, chain: &impl Source) -> GridCursor {
        reflect::mark_for_loop();
        // The loop has one load in flight, so the warp first asks for all that it will read.
        let ahead = self.first_chunk() * self.chunks.plan.items_per_thread;
        if !model::is_on() && ahead < self.len() {
            chain.prefetch(ahead);
        }
        GridCursor {
            chunks: self.chunks.cursor(self.first_chunk(), self.step()),
            slots: self.own_slots(),
            rest_of_slot: 0..0,
        }
    }

    #[inline(always)]
    unsafe fn drive<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    ) {
        if let Some(mut slots) = self.own_slots() {
            while let Some(slot) = slots.next() {
                let Some(slot) = slot else { continue };
                if self.is_cut() && slot.index + slots.vector_width > self.chunks.len {
                    for index in slots.indices(slot) {
                        // SAFETY: the slot is this thread's, and the index in bounds.
                        unsafe { Run::single(index).pass(chain, sink) };
                    }
                    continue;
                }
                let batch = Batch {
                    first: slot.index,
                    coordinates: Some(slot.coordinates),
                    ..self.chunks.batch(0)
                };
                // SAFETY: the slot is this thread's, and in bounds. In this form a chunk is one vector.
                unsafe {
                    match slot.is_vector {
                        true => batch.whole::<C, Self, N>(chain, sink),
                        false => batch.first_alone().pass(chain, sink),
                    }
                }
            }
            return;
        }
        let Chunks { plan, is_wide, .. } = self.chunks;
        let has_vectors = N <= plan.vector_width;
        // Each branch has a loop of its own, in which the layout is a constant.
        // SAFETY: passed on from the caller, and both widths are powers of two.
        let rest = unsafe {
            if is_wide && has_vectors {
                self.whole_chunks::<C, N>(true, chain, sink)
            } else {
                self.whole_chunks::<C, 1>(is_wide && !has_vectors, chain, sink)
            }
        };
        // A chunk of one item is never ragged.
        let Some(rest) = rest.filter(|_| plan.items_per_thread > 1) else {
            return;
        };
        for index in self.chunks.cursor(rest, self.step()) {
            // Else each address that follows from the index takes registers, and this rare loop sets the kernel's count.
            let index = opaque(index as u64) as usize;
            // SAFETY: the cursor goes on from the first chunk that was not processed.
            unsafe { Run::single(index).pass(chain, sink) };
        }
    }
}

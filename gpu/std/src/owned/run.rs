//! The loop at the end of a chain, with its wide accesses.

use core::mem::MaybeUninit;

use bytemuck::Pod;
use warpsmith_abi::{WIDE_ACCESS, most};

use super::chain::Source;
use super::sink::Sink;
use super::sweep::Policy;
use crate::hint::opaque;
use crate::model::{self, Level, Walk};
use crate::unroll::{unroll, unrolled};

/// A way to share indices out among threads. Other crates cannot name it.
///
/// # Safety
///
/// All shares of one type in a launch must be alike. They must give a thread an index at most once,
/// only if it is in bounds for every buffer of that share, and to no other leader.
pub unsafe trait Share: Copy {
    /// What it shares out.
    const LEVEL: Level;
    /// This thread's indices.
    type Cursor: Iterator<Item = usize>;

    /// The indices of all threads together.
    fn len(self) -> usize;

    /// Where several threads get the same indices, whether this is the one that may write.
    #[inline(always)]
    fn is_leader() -> bool {
        true
    }

    /// [`is_leader`](Self::is_leader), for a write. In the model the team writes as one.
    #[inline(always)]
    fn may_write() -> bool {
        model::is_on() || Self::is_leader()
    }

    /// What its wide loads tell the cache.
    #[inline(always)]
    fn policy(self) -> Option<Policy> {
        None
    }

    /// Starts a plain loop over the chain.
    fn cursor(self, chain: &impl Source) -> Self::Cursor;

    /// The next element of a plain loop.
    #[inline(always)]
    fn next(cursor: &mut Self::Cursor) -> Option<Run<1>> {
        cursor.next().map(Run::single)
    }

    /// Gives the sink the chain's value at each of this thread's indices.
    ///
    /// # Safety
    ///
    /// This must be the share of both, neither may have been used, and `N` must divide the plan's lanes.
    unsafe fn drive<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    );
}

/// Evaluates `$body` with `$n` a constant, as a generic argument must be.
macro_rules! with_lanes {
    ($lanes:expr, |$n:ident| $body:expr) => {
        with_lanes!(@each $lanes, $n, $body, 16 8 4 2)
    };
    (@each $lanes:expr, $n:ident, $body:expr, $($value:literal)*) => {
        $(if const { $lanes == $value } { const $n: usize = $value; $body } else)* { const $n: usize = 1; $body }
    };
}
pub(super) use with_lanes;

/// Takes one pass over this thread's share.
///
/// # Safety
///
/// No element of the chain or the sink may have been used.
#[inline(always)]
pub(super) unsafe fn drive<C: Source, K: Sink<C::Value, C::Share>>(chain: &C, sink: &mut K) {
    if model::is_on() {
        let walk = Walk::new(C::Share::LEVEL);
        while let Some(index) = walk.step() {
            let run = Run::single(index);
            // SAFETY: a model is never run.
            unsafe { sink.put(run, [chain.value(&chain.load(run), run, 0)]) };
        }
        return;
    }
    // SAFETY: the plan's lanes are the most of any buffer's, and all are powers of two.
    with_lanes!(most(C::LANES, K::LANES), |N| unsafe {
        chain.share().drive::<C, N>(chain, sink)
    });
}

/// Elements that a thread takes together, whose positions are its *slots*. Their indices grow.
#[derive(Clone, Copy)]
pub struct Batch {
    pub first: usize,
    pub slots: usize,
    /// The slots in each run of adjacent elements: a power of two.
    pub adjacent: usize,
    /// The distance between those runs.
    pub stride: usize,
    /// Those runs are aligned packets.
    pub is_wide: bool,
    /// The indices end here.
    pub len: usize,
    /// Its slots are the ones in which a thread holds values.
    pub is_held: bool,
}

impl Batch {
    #[inline(always)]
    pub fn held(self) -> Self {
        Self {
            is_held: true,
            ..self
        }
    }

    /// Some of the slots, which must be whole packets.
    #[inline(always)]
    pub fn part(self, first_slot: usize, slots: usize) -> Self {
        Self {
            first: self.index(first_slot),
            slots,
            ..self
        }
    }

    #[inline(always)]
    fn offset(self, slot: usize) -> usize {
        (slot >> self.adjacent.trailing_zeros()) * self.stride + (slot & (self.adjacent - 1))
    }

    #[inline(always)]
    fn index(self, slot: usize) -> usize {
        self.first + self.offset(slot)
    }

    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.index(self.slots - 1) < self.len
    }

    #[inline(always)]
    fn run<const N: usize>(self, slot: usize) -> Run<N> {
        Run {
            start: self.index(slot),
            step: if self.is_wide { 1 } else { self.stride },
            is_wide: self.is_wide,
            held: self.is_held.then_some(slot),
        }
    }

    /// # Safety
    ///
    /// As for [`Share::drive`]. The batch must be this thread's, and whole.
    #[inline(always)]
    pub unsafe fn whole<C: Source, S, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, S>,
    ) {
        // SAFETY: every run is in bounds.
        unsafe { self.pass::<C, S, N>(chain, sink, |_| true) }
    }

    /// # Safety
    ///
    /// As for [`Share::drive`]. The batch must be this thread's, and no run of `N` slots may
    /// straddle the end.
    #[inline(always)]
    pub unsafe fn ragged<C: Source, S, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, S>,
    ) {
        // So that each test is of 32 bits.
        let room = opaque(self.len.saturating_sub(self.first).min(u32::MAX as usize) as u32);
        // SAFETY: a run that starts in bounds ends there.
        unsafe { self.pass::<C, S, N>(chain, sink, |slot| (self.offset(slot) as u32) < room) }
    }

    /// Several runs' loads are issued before any is used, so that they are in flight together.
    #[inline(always)]
    unsafe fn pass<C: Source, S, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, S>,
        is_in_bounds: impl Fn(usize) -> bool,
    ) {
        const MOST: usize = 16;
        let runs = self.slots / N;
        // Up to sixteen registers' worth, and a power of two.
        let together = runs
            .min(const { MOST / size_of::<C::Loaded<N>>().div_ceil(4).next_power_of_two() }.max(1));
        unroll(runs / together, |group| {
            // Were it undefined, LLVM would fill a skipped load from the last group's, and wait for that.
            let mut loaded = [const { MaybeUninit::<C::Loaded<N>>::zeroed() }; MOST];
            let slot = |run: usize| (group * together + run) * N;
            // SAFETY: the run is in bounds, and `together` is at most `MOST`.
            unroll(together, |run| unsafe {
                if is_in_bounds(slot(run)) {
                    loaded
                        .get_unchecked_mut(run)
                        .write(chain.load(self.run(slot(run))));
                }
            });
            // SAFETY: the same runs were loaded above, and each is finished once.
            unroll(together, |run| unsafe {
                if is_in_bounds(slot(run)) {
                    self.run(slot(run)).finish(
                        chain,
                        loaded.get_unchecked(run).assume_init_ref(),
                        sink,
                    );
                }
            });
        });
    }
}

/// `N` elements of one thread's share, all in bounds.
#[derive(Clone, Copy)]
pub struct Run<const N: usize> {
    start: usize,
    step: usize,
    /// The elements are adjacent, `start` is a multiple of `N`, and every buffer is aligned.
    is_wide: bool,
    /// The first of its slots, if they are among those in which a thread holds values.
    pub(super) held: Option<usize>,
}

/// One wide access. As a vector it stays whole, where LLVM could move a part of a struct away.
#[derive(Clone, Copy)]
#[cfg_attr(target_os = "cuda", repr(simd))]
#[cfg_attr(not(target_os = "cuda"), repr(C, align(16)))]
struct Wide([u32; 4]);

impl Run<1> {
    #[inline(always)]
    pub(super) fn single(index: usize) -> Self {
        Self {
            start: index,
            step: 1,
            is_wide: false,
            held: None,
        }
    }
}

impl<const N: usize> Run<N> {
    #[inline(always)]
    pub(super) fn index(self, lane: usize) -> usize {
        self.start + lane * self.step
    }

    #[inline(always)]
    fn is_wide_for<T>(self) -> bool {
        self.is_wide && size_of::<[T; N]>().is_multiple_of(WIDE_ACCESS)
    }

    /// # Safety
    ///
    /// The run must come from the share of both, and not have been used with either.
    #[inline(always)]
    pub(super) unsafe fn pass<C: Source, S>(self, chain: &C, sink: &mut impl Sink<C::Value, S>) {
        // SAFETY: passed on from the caller.
        unsafe { self.finish(chain, &chain.load(self), sink) }
    }

    #[inline(always)]
    unsafe fn finish<C: Source, S>(
        self,
        chain: &C,
        loaded: &C::Loaded<N>,
        sink: &mut impl Sink<C::Value, S>,
    ) {
        // SAFETY: as for `pass`, and each lane is computed once.
        unsafe { sink.put(self, unrolled(|lane| chain.value(loaded, self, lane))) }
    }

    /// # Safety
    ///
    /// `buffer` must be one of the buffers of the share that this run comes from.
    #[inline(always)]
    pub(super) unsafe fn load<T: Pod>(self, buffer: *const T, policy: Option<Policy>) -> [T; N] {
        // SAFETY: the run is in bounds. A wide one fills whole accesses from an aligned address.
        unsafe {
            if self.is_wide_for::<T>() {
                let mut values = MaybeUninit::<[T; N]>::uninit();
                let (from, to) = (
                    buffer.add(self.start).cast::<Wide>(),
                    values.as_mut_ptr().cast::<Wide>(),
                );
                unroll(size_of::<[T; N]>() / WIDE_ACCESS, |i| {
                    to.add(i).write_unaligned(match policy {
                        Some(policy) => Wide(policy.load(from.add(i).cast())),
                        None => from.add(i).read(),
                    })
                });
                values.assume_init()
            } else {
                unrolled(|lane| buffer.add(self.index(lane)).read())
            }
        }
    }

    /// # Safety
    ///
    /// `buffer` must be one of the outputs of the share that this run comes from, and this thread a leader.
    #[inline(always)]
    pub(super) unsafe fn store<T: Pod>(self, buffer: *mut T, values: [T; N]) {
        // SAFETY: as for `load`, and no other thread owns these elements.
        unsafe {
            if self.is_wide_for::<T>() {
                let (from, to) = (
                    values.as_ptr().cast::<Wide>(),
                    buffer.add(self.start).cast::<Wide>(),
                );
                unroll(size_of::<[T; N]>() / WIDE_ACCESS, |i| {
                    to.add(i).write(from.add(i).read_unaligned())
                });
            } else {
                unroll(N, |lane| buffer.add(self.index(lane)).write(values[lane]));
            }
        }
    }
}

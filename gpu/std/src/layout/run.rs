//! The loop at the end of a chain, which takes a thread's items a vector at a time.

use core::mem::MaybeUninit;

use warpsmith_abi::{Axes, Strides, WIDE_ACCESS, most};

use super::ThreadLayout;
use super::sweep::Policy;
use crate::hint::opaque;
use crate::model::{self, Level, Walk};
use crate::owned::chain::Source;
use crate::owned::sink::Sink;
use crate::unroll::{unroll, unrolled};

/// A way to share indices out among threads. Other crates cannot name it.
///
/// # Safety
///
/// All shares of one type in a launch must give an index to the same thread, at most once, and to no other
/// leader. It must be below [`len`](Self::len), and so in bounds for each buffer with that share. Only one
/// that is [cut](Self::cut) may be shorter than the others, unless the type [is ragged](Self::IS_RAGGED).
pub unsafe trait Share: Copy {
    /// What it shares out.
    const LEVEL: Level;
    /// Whether each has a length of its own.
    const IS_RAGGED: bool = false;
    /// This thread's indices.
    type Cursor: Iterator<Item = usize>;

    /// The indices of all threads together.
    fn len(self) -> usize;

    /// Only the indices below `len`, each with the owner that it had.
    fn cut(self, len: usize) -> Self;

    /// Whether it comes from [`cut`](Self::cut). It is a constant once the kernel is inlined.
    fn is_cut(self) -> bool;

    /// The indices that both have.
    #[inline(always)]
    fn common(self, other: Self) -> Self {
        match other.is_cut() {
            true => self.cut(other.len()),
            false => self,
        }
    }

    /// Whether memory of this length has an element for each index, and no more unless the share is cut.
    #[inline(always)]
    fn fits(self, len: usize) -> bool {
        match self.is_cut() {
            true => len >= self.len(),
            false => len == self.len(),
        }
    }

    /// Begins a walk over it, for the model.
    #[inline(always)]
    fn walk(self) -> Walk {
        Walk::new(Self::LEVEL).cut(self.is_cut().then(|| self.len()))
    }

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

    /// Where the element of this index lies in a strided view, and whether a vector starts there.
    #[inline(always)]
    fn offset(strides: &Strides, index: usize, _is_vector: bool) -> usize {
        strides.element(index)
    }

    /// Whether the elements of a strided view lie at their indices.
    #[inline(always)]
    fn is_dense(strides: &Strides) -> bool {
        strides.is_dense()
    }

    /// What its wide loads tell the cache.
    #[inline(always)]
    fn policy(self) -> Option<Policy> {
        None
    }

    /// Starts a `for` loop over the chain.
    fn cursor(self, chain: &impl Source) -> Self::Cursor;

    /// The next element of a `for` loop.
    #[inline(always)]
    fn next(cursor: &mut Self::Cursor) -> Option<Run<1>> {
        cursor.next().map(Run::single)
    }

    /// Gives the sink the chain's value at each of this thread's indices.
    ///
    /// # Safety
    ///
    /// This must be the share of both, neither may have been used, and `N` must divide the parameters' vector width.
    unsafe fn drive<C: Source, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, Self>,
    );
}

/// Evaluates `$body` with `$n` a constant, as a generic argument must be.
macro_rules! with_vector_width {
    ($vector_width:expr, |$n:ident| $body:expr) => {
        with_vector_width!(@each $vector_width, $n, $body, 16 8 4 2)
    };
    (@each $vector_width:expr, $n:ident, $body:expr, $($value:literal)*) => {
        $(if const { $vector_width == $value } { const $n: usize = $value; $body } else)* { const $n: usize = 1; $body }
    };
}
pub(crate) use with_vector_width;

/// Takes one pass over this thread's share.
///
/// # Safety
///
/// No element of the chain or the sink may have been used.
#[inline(always)]
pub(crate) unsafe fn drive<C: Source, K: Sink<C::Value, C::Share>>(chain: &C, sink: &mut K) {
    if model::is_on() {
        let walk = chain.share().walk();
        while let Some(index) = walk.step() {
            let run = Run::single(index);
            // SAFETY: a model is never run.
            unsafe { sink.put(run, [chain.value(&chain.load(run), run, 0)]) };
        }
        return;
    }
    // SAFETY: the plan's vector width is the most of any buffer's, and all are powers of two.
    with_vector_width!(most(C::VECTOR_WIDTH, K::VECTOR_WIDTH), |N| unsafe {
        chain.share().drive::<C, N>(chain, sink)
    });
}

/// Items that a thread takes together. Their indices grow.
#[derive(Clone, Copy)]
pub struct Batch {
    pub first: usize,
    pub layout: ThreadLayout,
    /// The layout's adjacent items are aligned vectors.
    pub is_wide: bool,
    /// The indices end here.
    pub len: usize,
    /// Its items are the ones in which a thread holds values.
    pub is_held: bool,
    /// The chain is known to [have those](Source::has_aligned_slices).
    pub has_aligned_slices: bool,
    /// Those of the first item, if the batch is a [slot](warpsmith_abi::Slots).
    pub coordinates: Option<Axes>,
}

impl Batch {
    #[inline(always)]
    pub fn held(self) -> Self {
        Self {
            is_held: true,
            ..self
        }
    }

    /// Some of the items, which must be whole vectors.
    #[inline(always)]
    pub fn part(self, first_item: usize, items: usize) -> Self {
        Self {
            first: self.index(first_item),
            layout: ThreadLayout {
                items,
                ..self.layout
            },
            ..self
        }
    }

    #[inline(always)]
    fn index(self, item: usize) -> usize {
        self.first + self.layout.offset(item)
    }

    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.index(self.layout.items - 1) < self.len
    }

    #[inline(always)]
    fn run<const N: usize>(self, item: usize) -> Run<N> {
        Run {
            start: self.index(item),
            step: if self.is_wide { 1 } else { self.layout.group },
            is_wide: self.is_wide,
            item,
            is_held: self.is_held,
            has_aligned_slices: self.has_aligned_slices,
            coordinates: self.coordinates.map(|first| first.along_run(item)),
        }
    }

    /// Its first item, which need not start a vector.
    #[inline(always)]
    pub fn first_alone(self) -> Run<1> {
        Run {
            coordinates: self.coordinates,
            ..Run::single(self.first)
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
    /// As for [`Share::drive`]. The batch must be this thread's, and no run of `N` items may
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
        unsafe {
            self.pass::<C, S, N>(chain, sink, |item| (self.layout.offset(item) as u32) < room)
        }
    }

    /// [`ragged`](Self::ragged), where one vector may straddle the end. Its elements go one at a time.
    ///
    /// # Safety
    ///
    /// As for [`Share::drive`]. The batch must be this thread's, and wide.
    #[inline(always)]
    pub unsafe fn straddling<C: Source, S, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, S>,
    ) {
        let len = self.len & !(N - 1);
        // SAFETY: each run starts at a multiple of `N`.
        unsafe { Self { len, ..self }.ragged::<C, S, N>(chain, sink) };
        unroll(self.layout.items / N, |run| {
            if self.index(run * N) == len {
                unroll(N - 1, |at| {
                    if len + at < self.len {
                        // SAFETY: it is in bounds, and past all the runs above.
                        unsafe { self.run::<1>(run * N + at).pass(chain, sink) };
                    }
                });
            }
        });
    }

    #[inline(always)]
    unsafe fn pass<C: Source, S, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, S>,
        is_in_bounds: impl Fn(usize) -> bool,
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            // This copy loses each load's own test of alignment, whose narrow way would be issued though it is not taken.
            if const { C::HAS_SLICES && N > 1 } && self.is_wide && chain.has_aligned_slices() {
                let aligned = Self {
                    has_aligned_slices: true,
                    ..self
                };
                aligned.pass_in_groups::<C, S, N>(chain, sink, is_in_bounds);
                // Were the ends of both copies alike, LLVM would merge them, loads and all.
                opaque(0_u32);
            } else {
                self.pass_in_groups::<C, S, N>(chain, sink, is_in_bounds);
            }
        }
    }

    /// Several runs' loads are issued before any is used, so that they are in flight together.
    #[inline(always)]
    unsafe fn pass_in_groups<C: Source, S, const N: usize>(
        self,
        chain: &C,
        sink: &mut impl Sink<C::Value, S>,
        is_in_bounds: impl Fn(usize) -> bool,
    ) {
        const MOST: usize = 16;
        let runs = self.layout.items / N;
        // Up to sixteen registers' worth, and a power of two.
        let together = runs
            .min(const { MOST / size_of::<C::Loaded<N>>().div_ceil(4).next_power_of_two() }.max(1));
        // A run that alone has more needs one test of its bounds, and no zeros for when that fails.
        if const { size_of::<C::Loaded<N>>() > 4 * MOST } {
            return unroll(runs, |run| {
                if is_in_bounds(run * N) {
                    // SAFETY: the run is in bounds.
                    unsafe { self.run::<N>(run * N).pass(chain, sink) };
                }
            });
        }
        unroll(runs / together, |group| {
            // Were it undefined, LLVM would fill a skipped load from the last group's, and wait for that.
            let mut loaded = [const { MaybeUninit::<C::Loaded<N>>::zeroed() }; MOST];
            let item = |run: usize| (group * together + run) * N;
            // SAFETY: the run is in bounds, and `together` is at most `MOST`.
            unroll(together, |run| unsafe {
                if is_in_bounds(item(run)) {
                    loaded
                        .get_unchecked_mut(run)
                        .write(chain.load(self.run(item(run))));
                }
            });
            // SAFETY: the same runs were loaded above, and each is finished once.
            unroll(together, |run| unsafe {
                if is_in_bounds(item(run)) {
                    self.run(item(run)).finish(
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
    /// The indices are adjacent, and start a wide access in every buffer but an input that is gathered.
    is_wide: bool,
    /// Which of its batch's items is its first.
    pub(crate) item: usize,
    /// Whether its items are among those in which a thread holds values.
    pub(crate) is_held: bool,
    pub(crate) has_aligned_slices: bool,
    /// Those of the first element, if the run is part of a [slot](warpsmith_abi::Slots).
    pub(crate) coordinates: Option<Axes>,
}

impl Run<1> {
    #[inline(always)]
    pub(crate) fn single(index: usize) -> Self {
        Self {
            start: index,
            step: 1,
            is_wide: false,
            item: 0,
            is_held: false,
            has_aligned_slices: false,
            coordinates: None,
        }
    }
}

impl<const N: usize> Run<N> {
    #[inline(always)]
    pub(crate) fn index(self, at: usize) -> usize {
        self.start + at * self.step
    }

    /// Its first item, if the thread holds a value there.
    #[inline(always)]
    pub(crate) fn held(self) -> Option<usize> {
        self.is_held.then_some(self.item)
    }

    /// Whether its elements of type `T` are whole, aligned wide accesses.
    #[inline(always)]
    pub(crate) fn is_wide_for<T>(self) -> bool {
        self.is_wide && size_of::<[T; N]>().is_multiple_of(WIDE_ACCESS)
    }

    /// # Safety
    ///
    /// The run must come from the share of both, and not have been used with either.
    #[inline(always)]
    pub(crate) unsafe fn pass<C: Source, S>(self, chain: &C, sink: &mut impl Sink<C::Value, S>) {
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
        // SAFETY: as for `pass`, and each item is computed once.
        unsafe { sink.put(self, unrolled(|at| chain.value(loaded, self, at))) }
    }
}

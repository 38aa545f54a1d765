//! A row's values, kept between passes.
//!
//! A thread holds its first batch in registers. The rest of a longer row is computed again in each pass
//! where the builder can prove that this gives the same values, and otherwise spills to a workspace.

use core::mem::MaybeUninit;

use warpsmith_abi::MAX_HELD;

use super::chain::Source;
use super::sink::Sink;
use super::spill::Spill;
use crate::Row;
use crate::layout::run::{Run, drive, with_vector_width};
use crate::layout::teams::OfTeam;
use crate::{model, unroll};

/// A value for each item of a thread's first batch. Once loops are unrolled, these are registers.
#[derive(Clone, Copy)]
pub(crate) struct Held<T: Copy>(pub [MaybeUninit<T>; MAX_HELD]);

impl<T: Copy> Held<T> {
    /// It indexes a copy. Until the loops are unrolled, the index would keep all that lies beside the values
    /// in memory, and that includes the loops' own counts.
    ///
    /// # Safety
    ///
    /// The item must have a value.
    #[inline(always)]
    unsafe fn get(&self, item: usize) -> T {
        let mut copy = MaybeUninit::<Self>::uninit();
        // SAFETY: as the caller promises.
        unsafe { copy.write(*self).0[item % MAX_HELD].assume_init() }
    }
}

impl<T: Copy, S> Sink<T, S> for Held<T> {
    #[inline(always)]
    unsafe fn put<const N: usize>(&mut self, run: Run<N>, values: [T; N]) {
        if let Some(item) = run.held() {
            unroll(N, |at| _ = self.0[(item + at) % MAX_HELD].write(values[at]));
        }
    }
}

/// A row's values, as they were when it was kept. [`RowChain::keep`](crate::RowChain::keep) makes it.
#[derive(Clone, Copy)]
#[must_use = "keeping values is of use only if they are used"]
pub struct Kept<C: Source<Value: Copy>> {
    chain: C,
    held: Held<C::Value>,
    spill: Option<Spill<C::Value>>,
}

/// The share of a row that can be kept.
#[diagnostic::on_unimplemented(
    message = "a ragged row may be of any length, so it cannot be kept",
    label = "leave this call out",
    note = "a chain that is `Copy` can be used for several passes as it is, and is computed again in each"
)]
pub trait CanKeep {}

impl CanKeep for Row {}

impl<C: Source<Share: OfTeam, Value: Copy> + Copy> Kept<C> {
    #[inline(always)]
    pub(crate) fn new(chain: C) -> Self
    where
        C::Share: CanKeep,
    {
        // An undefined item would take up its register from the kernel's start.
        let mut held = Held([MaybeUninit::zeroed(); MAX_HELD]);
        let (row, mut spill) = (chain.share().row(), Spill::new(chain));
        // SAFETY: a chain that is `Copy` has no output in it, so its values can be asked for again.
        unsafe {
            match &mut spill {
                Some(spill) if model::is_on() => drive(&chain, spill),
                spill => with_vector_width!(C::VECTOR_WIDTH, |N| {
                    row.drive_held::<C, N>(&chain, &mut held);
                    if let Some(spill) = spill {
                        row.drive_rest::<C, N>(&chain, spill);
                    }
                }),
            }
        }
        Self { chain, held, spill }
    }
}

impl<C: Source<Share: OfTeam, Value: Copy> + Copy> Source for Kept<C> {
    type Share = C::Share;
    type Value = C::Value;
    type Loaded<const N: usize> = MaybeUninit<C::Loaded<N>>;
    const VECTOR_WIDTH: usize = C::VECTOR_WIDTH;
    const HAS_SLICES: bool = C::HAS_SLICES;

    #[inline(always)]
    fn has_aligned_slices(&self) -> bool {
        self.chain.has_aligned_slices()
    }

    #[inline(always)]
    fn share(&self) -> C::Share {
        self.chain.share()
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, run: Run<N>) -> Self::Loaded<N> {
        match (run.held(), self.spill) {
            // SAFETY: passed on from the caller.
            (None, None) => MaybeUninit::new(unsafe { self.chain.load(run) }),
            _ => MaybeUninit::uninit(),
        }
    }

    #[inline(always)]
    unsafe fn value<const N: usize>(
        &self,
        loaded: &Self::Loaded<N>,
        run: Run<N>,
        at: usize,
    ) -> C::Value {
        // SAFETY: all rows are alike, so `new` filled every held item that is in bounds, and spilled
        // the rest if it spilled any. For any other run, `load` did.
        unsafe {
            match (run.held(), self.spill) {
                (Some(item), _) => self.held.get(item + at),
                (None, Some(spill)) => spill.read(run.index(at)),
                (None, None) => self.chain.value(loaded.assume_init_ref(), run, at),
            }
        }
    }
}

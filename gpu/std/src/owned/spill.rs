//! Room in a workspace for the values of a kept row that its team's registers do not hold.
//!
//! Each `keep` in the kernel has room of its own for each team, and a thread reads only what it wrote.
//! A `keep` that runs again overwrites its room, so each thread counts its keeps there. Values whose
//! count has passed are then a panic, and never another row's.

use core::ptr::{null_mut, with_exposed_provenance_mut};

use warpsmith_abi::facts::MAX_KEPT_ALIGN;
use warpsmith_abi::{most, reflect};

use super::chain::Source;
use super::sink::Sink;
use crate::layout::run::Run;
use crate::layout::teams::OfTeam;
use crate::{model, thread, unroll};

#[derive(Clone, Copy)]
pub struct Spill<T> {
    /// Where the row's first value would be. Only those after the held ones lie in the room.
    values: *mut T,
    count: *mut u32,
    own_count: u32,
}

impl<T: Copy> Spill<T> {
    /// None if the team holds the row, or can compute the rest again.
    #[inline(always)]
    pub fn new(chain: impl Source<Share: OfTeam, Value = T>) -> Option<Self> {
        const {
            assert!(
                align_of::<T>() <= MAX_KEPT_ALIGN,
                "a kept value cannot be aligned to more than 256 bytes"
            )
        };
        if model::is_on() {
            let room = warpsmith_abi::model::keep();
            warpsmith_abi::model::captures(room, (&raw const chain).cast());
            return Some(Self {
                values: room.cast(),
                count: null_mut(),
                own_count: 0,
            });
        }
        let row = chain.share().row();
        let (workspace, len) = row.spill()?;
        assert!(
            workspace != 0,
            "to keep a row this long, the kernel needs a workspace that only warpsmith's runtime gives"
        );
        let (size, in_block) = (most(size_of::<T>(), 1), thread::block_dim_y() as usize);
        let teams = thread::block_count() as usize * in_block;
        let team = thread::block_number() as usize * in_block + thread::thread_idx_y() as usize;
        let room = workspace + (reflect::spill_offset(size) * teams + size * team) * len;
        let room = with_exposed_provenance_mut::<T>(room);
        // SAFETY: the runtime gives each `keep` this room for each team, and the counts come first.
        unsafe {
            let count = room.cast::<u32>().add(thread::thread_idx_x() as usize);
            *count = (*count).wrapping_add(1);
            let first = room.add(4 * thread::block_dim_x() as usize);
            Some(Self {
                values: first.wrapping_sub(row.held()),
                count,
                own_count: *count,
            })
        }
    }

    /// # Safety
    ///
    /// This thread must have put a value at that index.
    #[inline(always)]
    pub unsafe fn read(self, index: usize) -> T {
        // SAFETY: the count is this thread's. Only this `keep` writes the room, and only values of `T`.
        unsafe {
            assert!(
                model::is_on() || *self.count == self.own_count,
                "a row that is longer than its team holds was used after the same `keep()` had run again"
            );
            self.values.wrapping_add(index).read()
        }
    }
}

impl<T: Copy, S> Sink<T, S> for Spill<T> {
    #[inline(always)]
    unsafe fn put<const N: usize>(&mut self, run: Run<N>, values: [T; N]) {
        // SAFETY: it is given only this thread's elements after the held ones, which the room is for.
        unroll(N, |at| unsafe {
            (self.values.wrapping_add(run.index(at))).write(values[at])
        });
    }
}

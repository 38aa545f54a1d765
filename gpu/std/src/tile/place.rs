//! Where a pipeline's tile lies.

use bytemuck::Pod;
use warpsmith_abi::reflect::uniform;

use super::ROWS;
use super::arch::{lane, shared, shuffle_xor};
use super::roles::Role;
use super::schedule::Unit;
use crate::op::Op;
use crate::{thread, unroll, words};

/// The tile of its output that a [`pipeline`](super::pipeline) is working on.
#[derive(Clone, Copy)]
pub struct Place {
    /// The matrix. An axis that the batch lacks has only the index 0, and comes first.
    pub batch: [usize; 2],
    /// The tile's first row.
    pub row: usize,
    /// The tile's first column.
    pub col: usize,
    /// How many of its rows are inside the output.
    pub rows: usize,
    role: Role,
}

impl Place {
    /// # Safety
    ///
    /// It must stay in this role. It may move within a thread, since no role has a way to another's values.
    #[inline(always)]
    pub(super) unsafe fn new(unit: Unit, output_rows: u32, role: Role) -> Self {
        Self {
            batch: [unit.batch[0] as usize, unit.batch[1] as usize],
            row: unit.row as usize,
            col: unit.col as usize,
            rows: (output_rows - unit.row).min(ROWS as u32) as usize,
            role,
        }
    }

    /// Combines `f(row)` for each of the output's rows in the tile. Unlike a [`PerRow`](super::PerRow), the result may steer a
    /// loop, so both roles can work out what the tile needs. `T` has at most 16 bytes.
    #[inline(always)]
    pub fn reduce_rows<T: Pod>(&self, op: impl Op<T>, f: impl Fn(usize) -> T + Sync) -> T {
        const {
            assert!(
                size_of::<T>() <= 16,
                "`Place::reduce_rows` combines values of at most 16 bytes"
            )
        };
        let mut part = op.identity();
        unroll(ROWS / 32, |step| {
            let row = 32 * step + lane() as usize;
            if row < self.rows {
                part = op.combine(part, f(self.row + row));
            }
        });
        unroll(5, |bit| {
            part = op.combine(part, shuffle_xor(part, 1 << bit))
        });
        let Role { barrier, note } = self.role;
        // SAFETY: the builder checks that all the role's threads get here. All take one thread's result, so they agree
        // whatever `f` does.
        let all: [u32; 4] = unsafe {
            barrier.sync();
            if thread::thread_idx_x().is_multiple_of(128) {
                shared::store(note, [0, 1, 2, 3].map(|word| words::get(&part, word)));
            }
            barrier.sync();
            shared::load(note)
        };
        // The shuffle shows `ptxas` that a warp does not part on it.
        // SAFETY: all the role's threads have read one note.
        words::join(|word| unsafe { uniform(super::arch::shuffle(all[word], 0)) })
    }
}

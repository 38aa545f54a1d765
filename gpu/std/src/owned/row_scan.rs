//! A scan of one row, by its team.
//!
//! The team takes as much of the row as its registers hold, scans that and writes it, and carries the
//! total on to the next part.

use bytemuck::Pod;
use warpsmith_abi::{WARP, most};

use super::chain::Source;
use super::running::Running;
use super::sink::Sink;
use crate::layout::run::{Batch, Share, drive, with_vector_width};
use crate::layout::teams::OfTeam;
use crate::model::{self, Group};
use crate::op::Op;
use crate::{block, thread, warp};

#[inline(always)]
#[track_caller]
pub fn scan<C: Source<Share: OfTeam, Value = T>, T: Pod, const IS_INCLUSIVE: bool>(
    chain: C,
    op: impl Op<T>,
    mut out: impl Sink<T, C::Share>,
) {
    let share = chain.share();
    out.check(&share);
    if model::is_on() {
        // It shows the builder that the whole team must get here, and with one length.
        if share.len() != 0 {
            model::combine(Group::Team, op, op.identity());
        }
        // SAFETY: both are consumed.
        unsafe { drive(&chain, &mut out) };
        return out.finish();
    }
    let row = share.row();
    let mut batch = row.chunks.batch(thread::thread_idx_x() as usize);
    let (mut start, mut before) = (0, op.identity());
    // Only a row that can be kept tells its first part from the others.
    if const { !C::Share::IS_RAGGED } {
        // SAFETY: the batch is this thread's, and both are consumed.
        before = unsafe {
            part::<_, _, _, IS_INCLUSIVE>(share, &chain, op, &mut out, batch.held(), (0, before))
        };
        start = row.held();
        batch.first += row.held();
    }
    while !row.is_aligned && start < batch.len {
        // SAFETY: as above.
        before = unsafe {
            part::<_, _, _, IS_INCLUSIVE>(share, &chain, op, &mut out, batch, (start, before))
        };
        start += row.held();
        batch.first += row.held();
    }
    out.finish();
}

/// Scans the part of the row that begins at `start`, after elements whose total is `before`. If another part
/// follows, it gives the total before that.
///
/// # Safety
///
/// The batch must be this thread's, and not have been used with the chain or the output.
#[inline(always)]
unsafe fn part<C, T, K, const IS_INCLUSIVE: bool>(
    share: C::Share,
    chain: &C,
    op: impl Op<T>,
    out: &mut K,
    batch: Batch,
    (start, before): (usize, T),
) -> T
where
    C: Source<Share: OfTeam, Value = T>,
    T: Pod,
    K: Sink<T, C::Share>,
{
    let (row, layout) = (share.row(), batch.layout);
    let mut values = Running::new(share, op);
    // SAFETY: passed on from the caller. The plan's vector width is the most of any buffer's.
    with_vector_width!(most(C::VECTOR_WIDTH, K::VECTOR_WIDTH), |N| unsafe {
        row.pass::<C, C::Share, N>(batch, chain, &mut values)
    });

    let (rank, lanes) = (thread::thread_idx_x() as usize, row.lanes());
    let first_of_warp = start + layout.first(rank & !(lanes - 1));
    let in_group = values.scan_group::<IS_INCLUSIVE>(
        op,
        layout,
        #[inline(always)]
        |item| first_of_warp + layout.offset(item) < batch.len,
        #[inline(always)]
        |value| warp::scan_groups(op, value, lanes, layout.group),
    );
    let (mut earlier, mut total) = (op.identity(), in_group);
    if layout.group < lanes {
        // Each group's last lane speaks for it.
        let is_last = (rank + 1) & (layout.group - 1) == 0;
        let value = if is_last { in_group } else { op.identity() };
        (earlier, total) = warp::scan_groups(op, value, lanes, lanes);
    }
    if thread::block_dim_x() as usize > WARP {
        // SAFETY: a team of several warps is whole warps, and the whole block.
        unsafe { core::hint::assert_unchecked(thread::block_size().is_multiple_of(WARP as u32)) };
        let in_warp = total;
        let earlier_warps = block::among_warps(op, in_warp, |value| warp::scan(op, value).0);
        earlier = op.combine(earlier_warps, earlier);
        if !row.is_aligned && start + row.held() < batch.len {
            total = block::among_warps(op, in_warp, |value| warp::scan(op, value).1);
        }
    }
    values.put_after(op, layout, op.combine(before, earlier));

    // SAFETY: as above.
    with_vector_width!(most(C::VECTOR_WIDTH, K::VECTOR_WIDTH), |N| unsafe {
        row.pass::<_, C::Share, N>(batch, &values, out)
    });
    op.combine(before, total)
}

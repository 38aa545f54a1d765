//! Short ways to record a warp's weak accesses, where it is plain that they are in no race. Each leaves
//! what [`Shadow::visit`] would, or what becomes that as soon as anything looks.

use super::{Class, PAGE, Page, Shadow, Visit};
use crate::alu::WARP;
use crate::machine::batch::Batch;
use crate::machine::check::order::Order;
use crate::machine::check::stamp::Stamp;

/// A page with more is given its planes.
const MOST_RUNS: usize = 32;

/// Accesses of consecutive lanes to consecutive cells that nothing else has touched. A page that has only
/// these needs no planes, which are larger than the memory that they stand for.
#[derive(Clone, Copy)]
pub struct Run {
    /// The first lane's.
    stamp: Stamp,
    class: Class,
    first: u16,
    len: u16,
}

impl Shadow {
    /// Records the lanes' accesses to global memory as runs, up to the first that cannot be. Returns the rest.
    pub fn visit_runs(&mut self, batch: &Batch, visit: Visit) -> u32 {
        let (mut left, shift) = (batch.lanes, batch.width.ilog2());
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            let address = batch.address(lane);
            let room = ((PAGE - address % PAGE) >> shift) as usize;
            let end = WARP.min(lane + room.min((left >> lane).trailing_ones() as usize));
            let pairs = batch.offsets[lane..end].windows(2);
            let len = 1 + pairs.take_while(|it| it[1] == it[0] + batch.width).count();
            let run = Run {
                stamp: visit.stamp.of_lane(lane),
                class: visit.class,
                first: ((address % PAGE) >> shift) as u16,
                len: len as u16,
            };
            let page = self.page_with_runs(address / PAGE, shift);
            if page.used != 0 || page.shift != shift || !page.add_run(run) {
                break;
            }
            left &= u32::MAX.unbounded_shl((lane + len) as u32);
        }
        left
    }

    /// Records the accesses of the lanes that are `left`, up to the first that needs more thought. Returns the rest.
    pub fn visit_simply(
        &mut self,
        batch: &Batch,
        mut left: u32,
        visit: Visit,
        order: &Order,
    ) -> u32 {
        let shift = batch.width.ilog2();
        while left != 0 && self.budget.entries <= visit.most_entries {
            let number = batch.address(left.trailing_zeros() as usize) / PAGE;
            let (page, _) = self.page(number, shift);
            let is_simple = page.shift == shift
                && page.used & visit.class.planes() != 0
                && page.used & !(Class::Write.planes() | Class::Read.planes()) == 0
                && page.crowds.is_none()
                && page.gaps.is_empty();
            if !is_simple {
                break;
            }
            // A plane that is not there is empty, and so has no cell.
            let [writes, firsts, seconds, ..] = &mut page.planes;
            let (writes, firsts, seconds) = (&mut writes[..], &mut firsts[..], &mut seconds[..]);
            let of = |plane: &[Stamp], cell: usize| plane.get(cell).copied().unwrap_or_default();
            let horizon = Stamp::horizon(order);
            while left != 0 {
                let lane = left.trailing_zeros() as usize % WARP;
                let (address, stamp) = (batch.address(lane), visit.stamp.of_lane(lane));
                if address / PAGE != number {
                    break;
                }
                let cell = ((address % PAGE) >> shift) as usize;
                let is_before = |it: Stamp| it.is_behind(horizon) || it.is_before(stamp, order);
                let (write, first) = (of(writes, cell), of(firsts, cell));
                if !is_before(write) {
                    return left;
                }
                if visit.class == Class::Write {
                    let second = of(seconds, cell);
                    if !is_before(first) || !is_before(second) {
                        return left;
                    }
                    let is_old = |it: Stamp| {
                        it.is_behind(horizon) || it.is_none() || it.is_before_all(order)
                    };
                    // What may be another warp's store again is judged with its value.
                    if visit.may_repeat
                        && write.is_fresh()
                        && write.trace == stamp.trace
                        && !is_old(write)
                    {
                        return left;
                    }
                    let is_fresh =
                        visit.may_repeat && is_old(write) && is_old(first) && is_old(second);
                    writes[cell] = stamp.fresh_if(is_fresh);
                    for read in [firsts.get_mut(cell), seconds.get_mut(cell)]
                        .into_iter()
                        .flatten()
                    {
                        *read = Stamp::default();
                    }
                } else if is_before(first) {
                    firsts[cell] = stamp;
                } else {
                    let Some(second) = seconds.get_mut(cell) else {
                        return left;
                    };
                    let keeps_two = visit.survey.is_nested;
                    if keeps_two && first.distance(stamp) >= first.distance(*second)
                        || is_before(*second)
                    {
                        *second = stamp;
                    } else if !keeps_two {
                        return left;
                    }
                }
                left &= left - 1;
            }
        }
        left
    }
}

impl Page {
    /// Fails if the run needs a closer look at one that is there.
    fn add_run(&mut self, run: Run) -> bool {
        let overlaps =
            |it: &&mut Run| it.first < run.first + run.len && run.first < it.first + it.len;
        let has_room = self.runs.len() < MOST_RUNS;
        match self.runs.iter_mut().find(overlaps) {
            // The same threads come back, as in an update in place.
            Some(old)
                if (old.first, old.len, old.stamp.id()) == (run.first, run.len, run.stamp.id())
                    && (run.class == Class::Write || old.class == Class::Read) =>
            {
                *old = run
            }
            None if has_room => self.runs.push(run),
            _ => return false,
        }
        true
    }

    /// Writes its runs out, a stamp for each cell.
    #[cold]
    pub(super) fn spread_runs(&mut self) {
        for run in std::mem::take(&mut self.runs) {
            let plane = run.class as usize;
            if self.used >> plane & 1 == 0 {
                self.add_plane(plane);
            }
            let cells = &mut self.planes[plane][run.first.into()..][..run.len.into()];
            (cells.iter_mut().enumerate()).for_each(|(lane, cell)| *cell = run.stamp.of_lane(lane));
        }
    }
}

//! The accesses that a later one may race with, for each cell of memory.
//!
//! A page's cells are as wide as the narrowest access to it, and it has room only for the kinds of
//! access that it has seen. So memory that is only read, or only written, 16 bytes at a time has a
//! shadow of its own size.
//!
//! Crowds are bounded. A cell whose crowd has been forgotten has a *gap*, which matters only to a later
//! access that could have raced with what was there. So a table that is only read may be of any size.

mod warps;

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use self::warps::Run;
use super::crowd::{Budget, Crowd};
use super::order::Order;
use super::stamp::Stamp;
use super::survey::Survey;
use crate::alu::lanes;
use crate::memory::is_same_allocation;
use crate::{Access, AccessKind, Extent};

const PAGE: u64 = 1024;

/// A kind of access, and the first of its planes. Weak reads have two, which are all that most
/// kernels need. What the planes cannot hold goes to a [`Crowd`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Write = 0,
    Read = 1,
    AtomicRead = 3,
    AtomicWrite = 4,
}

const PLANES: [Class; 5] = {
    use Class::*;
    [Write, Read, Read, AtomicRead, AtomicWrite]
};

/// Beside the planes in a gap: a forgotten atomic had only its block's scope.
const NARROW_GAP: u8 = 1 << PLANES.len();

impl Class {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    fn planes(self) -> u32 {
        (if self == Self::Read { 3 } else { 1 }) << self as u32
    }
}

#[derive(Default)]
pub struct Shadow {
    pages: Vec<Page>,
    /// Where each is among `pages`, by its number.
    index: FxHashMap<u64, usize>,
    recent: usize,
    budget: Budget,
}

struct Page {
    number: u64,
    /// The logarithm of a cell's bytes.
    shift: u32,
    /// The planes that are not empty, as a mask.
    used: u32,
    planes: [Box<[Stamp]>; PLANES.len()],
    /// By each class's first plane.
    crowds: Option<Box<[Crowds; PLANES.len()]>>,
    /// Empty, or for each cell the planes whose crowds are forgotten, as a mask.
    gaps: Box<[u8]>,
    /// It has none of these once it has a plane.
    runs: Vec<Run>,
}

/// Empty, or one for each cell.
type Crowds = Box<[Option<Box<Crowd>>]>;

/// An access to record.
#[derive(Clone, Copy)]
pub struct Visit {
    pub stamp: Stamp,
    pub class: Class,
    /// Whether it is atomic and returns what it reads, and so comes after the writes that made that.
    pub observes: bool,
    /// Whether it is a store, which hides those writes from later reads.
    pub replaces: bool,
    /// A power of two, of which the address is a multiple.
    pub width: u64,
    /// Whether it is a store of what was there already.
    pub is_silent: bool,
    /// Whether it is a weak store to shared memory, which other warps may repeat.
    pub may_repeat: bool,
    /// Whether it conflicts even with atomics.
    pub is_exclusive: bool,
    pub survey: Survey,
    /// The entries that the shadow's crowds may hold between them.
    pub most_entries: usize,
}

/// What came before an access that is in no known race.
#[derive(Clone, Copy, Default)]
pub struct Past {
    /// An atomic has written there since the last weak write.
    pub was_atomic: bool,
    /// Accesses that it could race with are forgotten.
    pub has_gap: bool,
}

/// That, or else an earlier access that it races with.
pub type Outcome = Result<Past, (Class, Stamp)>;

impl Shadow {
    #[inline]
    fn page(&mut self, number: u64, shift: u32) -> (&mut Page, &mut Budget) {
        self.page_with_runs(number, shift);
        self.recent_page()
    }

    #[inline]
    fn recent_page(&mut self) -> (&mut Page, &mut Budget) {
        let page = &mut self.pages[self.recent];
        if !page.runs.is_empty() {
            page.spread_runs();
        }
        (page, &mut self.budget)
    }

    #[inline]
    fn page_with_runs(&mut self, number: u64, shift: u32) -> &mut Page {
        if self
            .pages
            .get(self.recent)
            .is_none_or(|page| page.number != number)
        {
            self.recent = *self.index.entry(number).or_insert_with(|| {
                self.pages.push(Page::new(number, shift));
                self.pages.len() - 1
            });
        }
        &mut self.pages[self.recent]
    }

    pub fn crowd_bytes(&self) -> usize {
        self.budget.bytes()
    }

    /// Lets the whole warp read the write of this class that was just recorded here.
    pub fn make_joint(&mut self, class: Class, address: u64, width: u64) {
        let (page, _) = self.page(address / PAGE, width.ilog2());
        let cells = page.cells(address, width);
        let stamps = page.planes[class as usize].get_mut(cells);
        for stamp in stamps.into_iter().flatten().filter(|it| !it.is_none()) {
            stamp.make_joint();
        }
    }

    /// Records an access, or returns an earlier one that it races with.
    #[inline]
    pub fn visit(&mut self, address: u64, visit: Visit, order: &Order) -> Outcome {
        let (stamp, class, width) = (visit.stamp, visit.class, visit.width);
        if self.budget.entries > visit.most_entries {
            self.forget_down_to(visit.most_entries / 2);
        }
        let (page, budget) = self.page(address / PAGE, width.ilog2());
        if width.ilog2() < page.shift {
            page.refine(width.ilog2(), budget, visit.most_entries);
        }
        if page.used & class.planes() == 0 {
            page.add_plane(class as usize);
        }
        let mut past = Past::default();
        for cell in page.cells(address, width) {
            let is_repeat =
                visit.may_repeat && visit.is_silent && page.is_repeat(cell, stamp, order);
            let rivals = match class.writes() {
                true if is_repeat => !Class::Write.planes(),
                true => u32::MAX,
                false => Class::Write.planes() | Class::AtomicWrite.planes(),
            };
            let mut is_fresh = visit.may_repeat;
            for plane in lanes(page.used & rivals) {
                let (other, earlier) = (PLANES[plane], page.planes[plane][cell]);
                let is_atomic = class.is_atomic() && other.is_atomic() && !visit.is_exclusive;
                if let gap @ 1.. = page.gap(cell)
                    && gap >> plane & 1 == 1
                {
                    past.was_atomic |= other == Class::AtomicWrite;
                    past.has_gap |= !is_atomic || stamp.is_narrow() || gap & NARROW_GAP != 0;
                }
                if let Some(crowd) = page.crowd(plane, cell) {
                    past.was_atomic |= other == Class::AtomicWrite;
                    if let Some(rival) = crowd.rival(stamp, is_atomic, order, budget) {
                        return Err((other, rival));
                    }
                    is_fresh &= crowd.is_settled();
                    let was_searched = !is_atomic || stamp.is_narrow() || crowd.has_narrow();
                    if was_searched && crowd.is_too_slow(budget, visit.most_entries) {
                        page.forget(plane, cell, budget);
                    }
                }
                if earlier.is_none() {
                    continue;
                }
                past.was_atomic |= other == Class::AtomicWrite;
                let is_safe = is_atomic && stamp.shares_scope(earlier)
                    || earlier.is_before(stamp, order)
                    || !class.writes() && earlier.is_joint_with(stamp);
                if !is_safe {
                    return Err((other, earlier));
                }
                is_fresh = is_fresh && earlier.is_before_all(order);
            }
            match class {
                Class::Write if is_repeat => page.repeat(cell, visit, order, budget),
                Class::Write => page.write(cell, stamp.fresh_if(is_fresh), budget),
                Class::Read => page.read(cell, visit, order, budget),
                _ => page.atomic(cell, visit, order, budget),
            }
        }
        Ok(past)
    }

    /// The page of an access that lies within one, if it has any history.
    fn existing_page(&mut self, access: Access) -> Option<(&mut Page, &mut Budget)> {
        let number = access.address / PAGE;
        if self.pages.get(self.recent)?.number != number {
            self.recent = *self.index.get(&number)?;
        }
        Some(self.recent_page())
    }

    /// Looks for an access that this one conflicts with, and that fails the test. It records nothing.
    pub fn search(&mut self, access: Access, is_safe: impl Fn(Stamp) -> bool) -> Outcome {
        let mut past = Past::default();
        let Some((page, _)) = self.existing_page(access) else {
            return Ok(past);
        };
        let is_rival = |&plane: &usize| access.kind != AccessKind::Read || PLANES[plane].writes();
        for cell in page.cells(access.address, access.width.max(1 << page.shift)) {
            for plane in lanes(page.used).filter(is_rival) {
                past.has_gap |= page.gap(cell) >> plane & 1 == 1;
                let earlier = Some(page.planes[plane][cell]).filter(|&it| !is_safe(it));
                if let Some(rival) =
                    earlier.or_else(|| page.crowd(plane, cell)?.find_unknown(&is_safe))
                {
                    return Err((PLANES[plane], rival));
                }
            }
        }
        Ok(past)
    }

    /// Forgets these bytes' accesses, which a write that is kept elsewhere comes after.
    pub fn clear(&mut self, access: Access, most_entries: usize) {
        let Some((page, budget)) = self.existing_page(access) else {
            return;
        };
        if access.width.ilog2() < page.shift {
            page.refine(access.width.ilog2(), budget, most_entries);
        }
        if page.used & Class::Write.planes() == 0 {
            page.add_plane(Class::Write as usize);
        }
        (page.cells(access.address, access.width))
            .for_each(|cell| page.write(cell, Stamp::default(), budget));
    }

    /// Checks a write to all of an allocation, and lets go of its cells.
    pub fn retire(&mut self, extent: Extent, write: Visit, order: &Order) -> Outcome {
        let (mut past, end) = (Past::default(), extent.address + extent.bytes);
        for number in extent.address / PAGE..end.div_ceil(PAGE) {
            let Some(&index) = self.index.get(&number) else {
                continue;
            };
            let shift = self.pages[index].shift;
            let visit = Visit {
                width: 1 << shift,
                ..write
            };
            let start = extent.address.max(number * PAGE) >> shift << shift;
            for address in (start..end.min((number + 1) * PAGE)).step_by(1 << shift) {
                past.has_gap |= self.visit(address, visit, order)?.has_gap;
            }
            self.pages[index] = Page::new(number, shift);
        }
        Ok(past)
    }

    /// Forgets the crowds of whole allocations, and first of those that have most. That spares a
    /// counter or a result that lies beside a large table.
    #[cold]
    fn forget_down_to(&mut self, entries: usize) {
        let mut pages = Vec::from_iter(self.pages.iter_mut().filter(|page| page.crowds.is_some()));
        pages.sort_by_key(|page| page.number);
        let mut allocations = Vec::from_iter(
            pages.chunk_by_mut(|a, b| is_same_allocation(a.number * PAGE, b.number * PAGE)),
        );
        allocations
            .sort_by_cached_key(|pages| Reverse(pages.iter().map(|it| it.room()).sum::<usize>()));
        for pages in allocations {
            if self.budget.entries <= entries {
                break;
            }
            (pages.iter_mut()).for_each(|page| page.forget_all(&mut self.budget));
        }
    }
}

impl Page {
    fn new(number: u64, shift: u32) -> Self {
        Self {
            number,
            shift,
            used: 0,
            planes: Default::default(),
            crowds: None,
            gaps: Box::default(),
            runs: Vec::new(),
        }
    }

    #[inline]
    fn cells(&self, address: u64, width: u64) -> Range<usize> {
        let first = ((address % PAGE) >> self.shift) as usize;
        first..first + (width >> self.shift) as usize
    }

    #[cold]
    fn refine(&mut self, shift: u32, budget: &mut Budget, most_entries: usize) {
        fn repeat<T: Clone>(cells: &mut Box<[T]>, parts: usize) {
            let split = |cell| std::iter::repeat_n(cell, parts);
            *cells = std::mem::take(cells).into_iter().flat_map(split).collect();
        }
        let parts = 1 << (self.shift - shift);
        if self.room() * parts > most_entries {
            self.forget_all(budget);
        }
        budget.entries += self.room() * (parts - 1);
        repeat(&mut self.gaps, parts);
        self.planes
            .iter_mut()
            .for_each(|plane| repeat(plane, parts));
        for crowds in self.crowds.iter_mut().flat_map(|all| all.iter_mut()) {
            repeat(crowds, parts);
        }
        self.shift = shift;
    }

    fn add_plane(&mut self, plane: usize) {
        self.planes[plane] = vec![Stamp::default(); (PAGE >> self.shift) as usize].into();
        self.used |= 1 << plane;
    }

    #[inline]
    fn slot(&mut self, plane: usize, cell: usize) -> Option<&mut Option<Box<Crowd>>> {
        self.crowds.as_mut()?[plane].get_mut(cell)
    }

    #[inline]
    fn crowd(&mut self, plane: usize, cell: usize) -> Option<&mut Crowd> {
        self.slot(plane, cell)?.as_deref_mut()
    }

    /// The entries that its crowds take of the budget.
    fn room(&self) -> usize {
        let planes = self.crowds.iter().flat_map(|all| all.iter());
        planes.flatten().flatten().map(|crowd| crowd.room()).sum()
    }

    #[inline]
    fn gap(&self, cell: usize) -> u8 {
        self.gaps.get(cell).copied().unwrap_or(0)
    }

    /// Leaves a gap in place of the cell's crowd, if it has one.
    fn forget(&mut self, plane: usize, cell: usize, budget: &mut Budget) {
        let Some(crowd) = self.slot(plane, cell).and_then(Option::take) else {
            return;
        };
        if self.gaps.is_empty() {
            self.gaps = vec![0; self.planes[plane].len()].into();
        }
        self.gaps[cell] |= 1 << plane | if crowd.has_narrow() { NARROW_GAP } else { 0 };
        crowd.disband(budget);
    }

    fn forget_all(&mut self, budget: &mut Budget) {
        for plane in lanes(self.used) {
            (0..self.planes[plane].len()).for_each(|cell| self.forget(plane, cell, budget));
        }
        self.crowds = None;
    }

    /// The cell's crowd. A new one takes over the access in the plane.
    fn gather(&mut self, plane: usize, cell: usize, budget: &mut Budget) -> &mut Crowd {
        let (stamps, crowds) = (
            &mut self.planes[plane],
            &mut self.crowds.get_or_insert_default()[plane],
        );
        if crowds.is_empty() {
            *crowds = vec![None; stamps.len()].into();
        }
        crowds[cell]
            .get_or_insert_with(|| Box::new(Crowd::new(std::mem::take(&mut stamps[cell]), budget)))
    }

    /// What races with an earlier access now races with this write too, so the cell forgets them.
    #[inline]
    fn write(&mut self, cell: usize, stamp: Stamp, budget: &mut Budget) {
        for plane in lanes(self.used) {
            self.planes[plane][cell] = Stamp::default();
            if let Some(crowd) = self.slot(plane, cell).and_then(Option::take) {
                crowd.disband(budget);
            }
        }
        self.planes[Class::Write as usize][cell] = stamp;
        if let Some(gap) = self.gaps.get_mut(cell) {
            *gap = 0;
        }
    }

    /// Whether a store of the cell's value is another warp's run of the instruction that wrote it, since
    /// the same barrier. Triton has every warp that holds a copy of an element store it.
    fn is_repeat(&mut self, cell: usize, stamp: Stamp, order: &Order) -> bool {
        let (plane, first) = (
            Class::Write as usize,
            self.planes[Class::Write as usize][cell],
        );
        first.is_fresh()
            && first.trace == stamp.trace
            && !first.is_before_all(order)
            && (first.distance(stamp) > 0 || self.crowd(plane, cell).is_some())
    }

    /// Whatever comes later must come after this store as well as the first.
    fn repeat(&mut self, cell: usize, visit: Visit, order: &Order, budget: &mut Budget) {
        let (plane, first) = (
            Class::Write as usize,
            self.planes[Class::Write as usize][cell],
        );
        self.gather(plane, cell, budget).add(visit, order, budget);
        self.planes[plane][cell] = first;
    }

    /// Where order [nests](Survey::is_nested), the two readers that are furthest apart stand for all:
    /// nothing can put a thread after both, and not after the rest. Two are also all that is
    /// kept once there is a gap.
    #[inline]
    fn read(&mut self, cell: usize, visit: Visit, order: &Order, budget: &mut Budget) {
        let (plane, stamp) = (Class::Read as usize, visit.stamp);
        let first = &mut self.planes[plane][cell];
        if first.is_before(stamp, order) {
            *first = stamp;
            return;
        }
        let first = *first;
        if self.used & 2 << plane == 0 {
            self.add_plane(plane + 1);
        }
        let keeps_two = visit.survey.is_nested || self.gap(cell) >> plane & 1 == 1;
        let second = &mut self.planes[plane + 1][cell];
        if keeps_two && first.distance(stamp) >= first.distance(*second)
            || second.is_before(stamp, order)
        {
            *second = stamp;
        } else if !keeps_two {
            self.gather(plane, cell, budget).add(visit, order, budget);
        }
    }

    fn atomic(&mut self, cell: usize, visit: Visit, order: &Order, budget: &mut Budget) {
        let stamp = visit.stamp;
        let (own, writes) = (visit.class as usize, Class::AtomicWrite as usize);
        let is_alone = self.crowd(own, cell).is_none();
        let earlier = &mut self.planes[own][cell];
        let is_after = || visit.observes && own == writes || earlier.is_before(stamp, order);
        let stands_in = is_alone
            && (earlier.is_none() || stamp.can_stand_for(*earlier, visit.survey) && is_after());
        if stands_in {
            *earlier = stamp;
        }
        let is_news = |write: &Stamp| !write.is_before(stamp, order);
        if visit.observes
            && (self.planes[writes].get(cell).is_some_and(is_news)
                || self.crowd(writes, cell).is_some())
        {
            self.gather(writes, cell, budget).observe(stamp, budget);
        }
        if !stands_in {
            self.gather(own, cell, budget).add(visit, order, budget);
        }
    }
}

//! The accesses that a later one may race with, for each cell of memory.
//!
//! A page's cells are as wide as the narrowest access to it, and it has room only for the kinds of
//! access that it has seen. So memory that is only read, or only written, 16 bytes at a time has a
//! shadow of its own size.

use std::collections::HashMap;
use std::ops::Range;

use super::crowd::{Budget, Crowd};
use super::order::Order;
use super::stamp::Stamp;
use super::survey::Survey;
use crate::alu::lanes;

const PAGE: u64 = 1024;

/// A kind of access, and the first of its planes. Plain reads have two, which are all that most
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
    index: HashMap<u64, usize>,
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
}

/// Empty, or one for each cell.
type Crowds = Box<[Option<Box<Crowd>>]>;

/// An access to record.
#[derive(Clone, Copy)]
pub struct Visit {
    pub class: Class,
    /// Whether it is atomic and returns what it reads, and so comes after the writes that made that.
    pub observes: bool,
    /// Whether it is a store, which hides those writes from later reads.
    pub replaces: bool,
    /// A power of two, of which the address is a multiple.
    pub width: u64,
    pub survey: Survey,
}

impl Shadow {
    #[inline]
    fn page(&mut self, number: u64, shift: u32) -> (&mut Page, &mut Budget) {
        if self
            .pages
            .get(self.recent)
            .is_none_or(|page| page.number != number)
        {
            self.recent = *self.index.entry(number).or_insert_with(|| {
                self.pages.push(Page {
                    number,
                    shift,
                    used: 0,
                    planes: Default::default(),
                    crowds: None,
                });
                self.pages.len() - 1
            });
        }
        let page = &mut self.pages[self.recent];
        if shift < page.shift {
            page.refine(shift, &mut self.budget);
        }
        (page, &mut self.budget)
    }

    /// Lets the whole warp read the write that was just recorded here.
    pub fn make_joint(&mut self, address: u64, width: u64) {
        let (page, _) = self.page(address / PAGE, width.ilog2());
        let cells = page.cells(address, width);
        for stamp in &mut page.planes[Class::Write as usize][cells] {
            stamp.make_joint();
        }
    }

    /// Records an access, and returns whether an atomic had written there since the last plain
    /// write. Or returns an earlier access that it races with.
    #[inline]
    pub fn visit(
        &mut self,
        address: u64,
        visit: Visit,
        stamp: Stamp,
        order: &Order,
    ) -> Result<bool, (Class, Stamp)> {
        let Visit { class, width, .. } = visit;
        let (page, budget) = self.page(address / PAGE, width.ilog2());
        if page.used & class.planes() == 0 {
            page.add_plane(class as usize);
        }
        let rivals = match class.writes() {
            true => u32::MAX,
            false => Class::Write.planes() | Class::AtomicWrite.planes(),
        };
        let mut was_atomic = false;
        for cell in page.cells(address, width) {
            for plane in lanes(page.used & rivals) {
                let (other, earlier) = (PLANES[plane], page.planes[plane][cell]);
                let is_atomic = class.is_atomic() && other.is_atomic();
                if let Some(crowd) = page.crowd(plane, cell) {
                    was_atomic |= other.writes();
                    if let Some(rival) = crowd.rival(stamp, is_atomic, order, budget) {
                        return Err((other, rival));
                    }
                }
                if earlier.is_none() {
                    continue;
                }
                was_atomic |= other == Class::AtomicWrite;
                let is_safe = is_atomic && stamp.shares_scope(earlier)
                    || earlier.is_before(stamp, order)
                    || !class.writes() && earlier.is_joint_with(stamp);
                if !is_safe {
                    return Err((other, earlier));
                }
            }
            match class {
                Class::Write => page.write(cell, stamp, budget),
                Class::Read => page.read(cell, visit, stamp, order, budget),
                _ => page.atomic(cell, visit, stamp, order, budget),
            }
        }
        Ok(was_atomic)
    }
}

impl Page {
    #[inline]
    fn cells(&self, address: u64, width: u64) -> Range<usize> {
        let first = ((address % PAGE) >> self.shift) as usize;
        first..first + (width >> self.shift) as usize
    }

    #[cold]
    fn refine(&mut self, shift: u32, budget: &mut Budget) {
        fn repeat<T: Clone>(cells: &mut Box<[T]>, parts: usize) {
            let split = |cell| std::iter::repeat_n(cell, parts);
            *cells = std::mem::take(cells).into_iter().flat_map(split).collect();
        }
        let parts = 1 << (self.shift - shift);
        self.planes
            .iter_mut()
            .for_each(|plane| repeat(plane, parts));
        for crowds in self.crowds.iter_mut().flat_map(|all| all.iter_mut()) {
            (crowds.iter_mut().flatten()).for_each(|crowd| crowd.pay_for_copies(parts - 1, budget));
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
        self.planes[Class::Write as usize][cell] = stamp;
        for plane in lanes(self.used & !Class::Write.planes()) {
            self.planes[plane][cell] = Stamp::default();
            if let Some(crowd) = self.slot(plane, cell).and_then(Option::take) {
                crowd.disband(budget);
            }
        }
    }

    /// Where order [nests](Survey::is_nested), the two readers that are furthest apart stand for all:
    /// nothing can put a thread after both, and not after the rest.
    #[inline]
    fn read(
        &mut self,
        cell: usize,
        visit: Visit,
        stamp: Stamp,
        order: &Order,
        budget: &mut Budget,
    ) {
        let plane = Class::Read as usize;
        let first = &mut self.planes[plane][cell];
        if first.is_before(stamp, order) {
            *first = stamp;
            return;
        }
        let first = *first;
        if self.used & 2 << plane == 0 {
            self.add_plane(plane + 1);
        }
        let second = &mut self.planes[plane + 1][cell];
        if visit.survey.is_nested && first.distance(stamp) >= first.distance(*second)
            || second.is_before(stamp, order)
        {
            *second = stamp;
        } else if !visit.survey.is_nested {
            self.gather(plane, cell, budget)
                .add(stamp, visit, order, budget);
        }
    }

    fn atomic(
        &mut self,
        cell: usize,
        visit: Visit,
        stamp: Stamp,
        order: &Order,
        budget: &mut Budget,
    ) {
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
            self.gather(own, cell, budget)
                .add(stamp, visit, order, budget);
        }
    }
}

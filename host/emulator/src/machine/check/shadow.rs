//! The accesses that a later one may race with, for each cell of memory.
//!
//! A page's cells are as wide as the narrowest access to it, and it has room only for the kinds of
//! access that it has seen. So memory that is only read, or only written, 16 bytes at a time has a
//! shadow of its own size.

use std::collections::HashMap;
use std::ops::Range;

use super::clock::{ThreadId, Time};
use super::order::Order;
use super::trace::TraceId;
use crate::alu::{WARP, lanes};
use crate::program::Scope;

const PAGE: u64 = 1024;

/// One thread's access.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    /// The time, two marks, and the thread. Zero for no access.
    bits: u64,
    block: u32,
    pub trace: TraceId,
}

impl Stamp {
    const THREADS: u64 = crate::limits::BLOCK_THREADS as u64;
    /// Marks an access that is atomic only within its block.
    const NARROW: u64 = Self::THREADS;
    /// Marks a write that other lanes of the warp made too.
    const JOINT: u64 = 2 * Self::THREADS;
    const TICK: u64 = 4 * Self::THREADS;

    pub fn new(id: ThreadId, time: Time, scope: Option<Scope>, trace: TraceId) -> Self {
        let is_narrow = u64::from(scope == Some(Scope::Block));
        Self {
            bits: time * Self::TICK + is_narrow * Self::NARROW + u64::from(id.thread),
            block: id.block,
            trace,
        }
    }

    pub fn id(self) -> ThreadId {
        ThreadId {
            block: self.block,
            thread: (self.bits % Self::THREADS) as u32,
        }
    }

    /// Whether two atomic accesses each have the other's thread in their scope.
    fn shares_scope(self, other: Self) -> bool {
        self.block == other.block || (self.bits | other.bits) & Self::NARROW == 0
    }

    #[inline]
    fn is_before(self, later: Self, order: &Order) -> bool {
        let time = self.bits / Self::TICK;
        time == 0 || order.is_before(self.id(), time, later.id().thread)
    }

    /// 0 within a warp, 1 within a block, and otherwise 2.
    fn distance(self, other: Self) -> u8 {
        match self.block == other.block {
            true => u8::from(self.id().thread ^ other.id().thread >= WARP as u32),
            false => 2,
        }
    }
}

/// A kind of access, and the first of its planes. All but a plain write have two, since several
/// threads may make them with no order between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Write = 0,
    Read = 1,
    AtomicRead = 3,
    AtomicWrite = 5,
}

const PLANES: [Class; 7] = {
    use Class::*;
    [
        Write,
        Read,
        Read,
        AtomicRead,
        AtomicRead,
        AtomicWrite,
        AtomicWrite,
    ]
};

impl Class {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    fn planes(self) -> u32 {
        (if self == Self::Write { 1 } else { 3 }) << self as u32
    }
}

#[derive(Default)]
pub struct Shadow {
    pages: Vec<Page>,
    /// Where each is among `pages`, by its number.
    index: HashMap<u64, usize>,
    recent: usize,
}

struct Page {
    number: u64,
    /// The logarithm of a cell's bytes.
    shift: u32,
    /// The planes that are not empty, as a mask.
    used: u32,
    planes: [Box<[Stamp]>; PLANES.len()],
}

/// An access to record.
#[derive(Clone, Copy)]
pub struct Visit {
    pub class: Class,
    /// Whether it is atomic and returns what it reads, and so comes after the writes before it.
    pub observes: bool,
    /// A power of two, of which the address is a multiple.
    pub width: u64,
}

impl Shadow {
    #[inline]
    fn page(&mut self, number: u64, shift: u32) -> &mut Page {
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
                });
                self.pages.len() - 1
            });
        }
        let page = &mut self.pages[self.recent];
        if shift < page.shift {
            page.refine(shift);
        }
        page
    }

    /// Lets the whole warp read the write that was just recorded here.
    pub fn make_joint(&mut self, address: u64, width: u64) {
        let page = self.page(address / PAGE, width.ilog2());
        let cells = page.cells(address, width);
        for stamp in &mut page.planes[Class::Write as usize][cells] {
            stamp.bits |= Stamp::JOINT;
        }
    }

    /// Records an access, or returns an earlier one that it races with.
    #[inline]
    pub fn visit(
        &mut self,
        address: u64,
        visit: Visit,
        stamp: Stamp,
        order: &Order,
    ) -> Result<(), (Class, Stamp)> {
        let Visit {
            class,
            observes,
            width,
        } = visit;
        let page = self.page(address / PAGE, width.ilog2());
        if page.used & class.planes() == 0 {
            page.add_plane(class as usize);
        }
        let rivals = match class.writes() {
            true => u32::MAX,
            false => Class::Write.planes() | Class::AtomicWrite.planes(),
        };
        for cell in page.cells(address, width) {
            for plane in lanes(page.used & rivals) {
                let (other, earlier) = (PLANES[plane], &mut page.planes[plane][cell]);
                let is_atomic =
                    class.is_atomic() && other.is_atomic() && stamp.shares_scope(*earlier);
                let is_own = || {
                    earlier.bits & Stamp::JOINT != 0
                        && earlier.distance(stamp) == 0
                        && !class.writes()
                };
                if !is_atomic && !earlier.is_before(stamp, order) && !is_own() {
                    return Err((other, *earlier));
                }
                if observes && other == Class::AtomicWrite {
                    *earlier = Stamp::default();
                }
            }
            page.record(cell, class, stamp, order);
        }
        Ok(())
    }
}

impl Page {
    #[inline]
    fn cells(&self, address: u64, width: u64) -> Range<usize> {
        let first = ((address % PAGE) >> self.shift) as usize;
        first..first + (width >> self.shift) as usize
    }

    #[cold]
    fn refine(&mut self, shift: u32) {
        let parts = 1 << (self.shift - shift);
        for plane in &mut self.planes {
            *plane = (plane
                .iter()
                .flat_map(|&stamp| std::iter::repeat_n(stamp, parts)))
            .collect();
        }
        self.shift = shift;
    }

    fn add_plane(&mut self, plane: usize) {
        self.planes[plane] = vec![Stamp::default(); (PAGE >> self.shift) as usize].into();
        self.used |= 1 << plane;
    }

    /// Of accesses with no order between them, it keeps the two whose threads are furthest apart.
    /// No barrier or warp sync can put a thread after both, and not after the rest.
    #[inline]
    fn record(&mut self, cell: usize, class: Class, stamp: Stamp, order: &Order) {
        let plane = class as usize;
        let first = &mut self.planes[plane][cell];
        if class == Class::Write || first.is_before(stamp, order) {
            *first = stamp;
            return;
        }
        let first = *first;
        if self.used & 2 << plane == 0 {
            self.add_plane(plane + 1);
        }
        let second = &mut self.planes[plane + 1][cell];
        if first.distance(stamp) >= first.distance(*second) || second.is_before(stamp, order) {
            *second = stamp;
        }
    }
}

//! One thread's access, as a cell remembers it.

use super::clock::{Proxy, ThreadId, Time};
use super::order::Order;
use super::survey::Survey;
use super::trace::TraceId;
use crate::alu::WARP;
use crate::program::Scope;

#[derive(Clone, Copy, Default)]
pub struct Stamp {
    /// The time, four marks, and the thread. Zero for no access.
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
    /// Marks a write that all of its block could have made, since a barrier lies between it and every
    /// earlier access.
    const FRESH: u64 = 4 * Self::THREADS;
    /// Marks an access of a bulk copy.
    const ASYNC: u64 = 8 * Self::THREADS;
    const TICK: u64 = 16 * Self::THREADS;

    pub fn new(id: ThreadId, time: Time, scope: Option<Scope>, trace: TraceId) -> Self {
        let is_narrow = u64::from(scope == Some(Scope::Block));
        Self {
            bits: time * Self::TICK + is_narrow * Self::NARROW + u64::from(id.thread),
            block: id.block,
            trace,
        }
    }

    /// The same access by the thread that is so many lanes on.
    #[inline]
    pub fn of_lane(self, lane: usize) -> Self {
        Self {
            bits: self.bits + lane as u64,
            ..self
        }
    }

    /// The earliest stamp that the block can have made since its last barrier.
    #[inline]
    pub fn horizon(order: &Order) -> Self {
        Self::new(order.id(0), order.barrier(), None, TraceId::default())
    }

    /// Whether the block of `horizon` made it before that.
    #[inline]
    pub fn is_behind(self, horizon: Self) -> bool {
        self.block == horizon.block && self.bits < horizon.bits
    }

    pub fn is_none(self) -> bool {
        self.bits == 0
    }

    pub fn id(self) -> ThreadId {
        ThreadId {
            block: self.block,
            thread: (self.bits % Self::THREADS) as u32,
        }
    }

    pub fn is_narrow(self) -> bool {
        self.bits & Self::NARROW != 0
    }

    pub fn make_joint(&mut self) {
        self.bits |= Self::JOINT;
    }

    pub fn fresh_if(self, is_fresh: bool) -> Self {
        Self {
            bits: self.bits | (u64::from(is_fresh) * Self::FRESH),
            ..self
        }
    }

    pub fn async_if(self, is_async: bool) -> Self {
        Self {
            bits: self.bits | (u64::from(is_async) * Self::ASYNC),
            ..self
        }
    }

    /// Whether it needs no proxy fence ahead of a later access that is asynchronous, or has one.
    pub fn is_fenced(self, proxy: Proxy, later: Self, order: &Order) -> bool {
        self.is_none()
            || self.bits & Self::ASYNC != 0
            || order.is_fenced(proxy, self.id(), self.bits / Self::TICK, later.id().thread)
    }

    pub fn is_fresh(self) -> bool {
        self.bits & Self::FRESH != 0
    }

    /// Whether the warp of `other` made this write together.
    pub fn is_joint_with(self, other: Self) -> bool {
        self.bits & Self::JOINT != 0 && self.distance(other) == 0
    }

    /// Whether two atomic accesses each have the other's thread in their scope.
    pub fn shares_scope(self, other: Self) -> bool {
        self.block == other.block || !self.is_narrow() && !other.is_narrow()
    }

    /// Whether every atomic that shares a scope with this access shares one with `earlier` too.
    pub fn can_stand_for(self, earlier: Self, survey: Survey) -> bool {
        match self.block == earlier.block {
            true => self.is_narrow() || !earlier.is_narrow(),
            false => !survey.has_narrow_atomics,
        }
    }

    #[inline]
    pub fn is_before(self, later: Self, order: &Order) -> bool {
        self.is_none() || order.is_before(self.id(), self.bits / Self::TICK, later.id().thread)
    }

    pub fn is_before_all(self, order: &Order) -> bool {
        order.is_before_all(self.id(), self.bits / Self::TICK)
    }

    /// 0 within a warp, 1 within a block, and otherwise 2.
    pub fn distance(self, other: Self) -> u8 {
        match self.block == other.block {
            true => u8::from(self.id().thread ^ other.id().thread >= WARP as u32),
            false => 2,
        }
    }
}

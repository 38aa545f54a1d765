//! What an operation does to a range of memory.

use std::ops::Range;
use std::ptr;

use warpsmith_abi::{self as abi, Kernel};

/// What an operation does to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// What the operation leaves in the bytes may depend on what was there.
    Updates,
    /// The operation reads none of the bytes, and may leave any as they were.
    Writes,
    /// The operation reads none of the bytes, and is known to write all.
    Overwrites,
}

/// As much of an [`Effect`] as decides the order of work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    pub fn conflicts_with(self, other: Self) -> bool {
        self.max(other) == Self::Write
    }
}

impl Effect {
    #[inline]
    pub fn access(self) -> Access {
        match self {
            Self::Reads => Access::Read,
            Self::Updates | Self::Writes | Self::Overwrites => Access::Write,
        }
    }

    pub fn reads(self) -> bool {
        matches!(self, Self::Reads | Self::Updates)
    }

    /// What any kernel is known to do through a parameter with this access.
    #[inline]
    pub fn of(access: abi::Access) -> Self {
        match access {
            abi::Access::Read => Self::Reads,
            abi::Access::Write => Self::Writes,
            abi::Access::ReadWrite | abi::Access::Atomic => Self::Updates,
            // The launch zeroes it before its kernel starts.
            abi::Access::Accumulate => Self::Overwrites,
        }
    }
}

/// A kernel's parameter, by its position.
#[derive(Clone, Copy, Debug)]
pub struct Parameter(pub &'static Kernel, pub u32);

impl Parameter {
    /// The kernel's name and the parameter's.
    pub fn names(self) -> (&'static str, &'static str) {
        (self.0.name(), self.0.params()[self.1 as usize].name)
    }
}

impl PartialEq for Parameter {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0) && self.1 == other.1
    }
}

/// Whether two ranges have an address in common.
pub fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The smallest range that holds both.
pub fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}

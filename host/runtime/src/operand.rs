//! The memory that an operation uses, and what it does there.

use std::any::Any;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use warpsmith_abi::{BufferArg, ParamKind, Region};

use crate::allocation::Allocation;
use crate::{Device, Error, Kernel, Result};

/// What an operation does to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// What it leaves there may depend on what was there.
    Updates,
    /// It reads none of them, and may leave any as they were.
    Writes,
    /// It reads none of them, and is known to write all.
    Overwrites,
}

/// As much of an [`Effect`] as decides the order of work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    #[inline]
    pub fn of(buffer: &BufferArg<'_>) -> Self {
        match buffer.kind.writes() {
            true => Self::Write,
            false => Self::Read,
        }
    }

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

    /// What any kernel is known to do through a parameter of this kind.
    #[inline]
    pub fn of(kind: ParamKind) -> Self {
        use ParamKind::{Out, OutPerRow, OutRows, OutTiles, Scan, Tally, Total};
        match kind {
            // The launch zeroes it.
            Tally => Self::Overwrites,
            Out | OutRows | OutPerRow | OutTiles | Total | Scan => Self::Writes,
            kind if kind.writes() => Self::Updates,
            _ => Self::Reads,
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

/// An operation's use of part of an allocation.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    pub owner: &'a (dyn Any + Send + Sync),
    pub address: u64,
    pub bytes: usize,
    pub effect: Effect,
    /// What it is passed for, which names it if it is spoiled.
    pub argument: Option<Parameter>,
}

impl<'a> Operand<'a> {
    pub fn of<T>(region: Region<'a>, effect: Effect) -> Self {
        Self {
            owner: region.owner,
            address: region.address,
            bytes: region.len * size_of::<T>(),
            effect,
            argument: None,
        }
    }

    #[inline]
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes as u64
    }

    /// Fails unless the memory is this device's. `what` names it.
    #[inline]
    pub fn allocation(
        &self,
        device: &Device,
        what: impl FnOnce() -> String,
    ) -> Result<&'a Arc<Allocation>> {
        match self.owner.downcast_ref::<Arc<Allocation>>() {
            Some(allocation) if allocation.device == *device => Ok(allocation),
            _ => Err(wrong_device(what)),
        }
    }
}

impl<'a> From<&BufferArg<'a>> for Operand<'a> {
    #[inline]
    fn from(buffer: &BufferArg<'a>) -> Self {
        Self {
            owner: buffer.owner,
            address: buffer.address,
            bytes: buffer.bytes,
            effect: Effect::of(buffer.kind),
            argument: None,
        }
    }
}

/// A call's buffers, each of which is known to be in an [`Allocation`].
#[derive(Clone, Copy)]
pub struct Ours<'a>(&'a [BufferArg<'a>]);

impl<'a> Ours<'a> {
    #[inline(always)]
    pub fn new(buffers: &'a [BufferArg<'a>]) -> Option<Self> {
        for buffer in buffers {
            buffer.owner.downcast_ref::<Arc<Allocation>>()?;
        }
        Some(Self(buffers))
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn iter(self) -> impl Iterator<Item = (&'a BufferArg<'a>, &'a Arc<Allocation>)> {
        // SAFETY: `new` has checked the type.
        (self.0.iter()).map(|buffer| (buffer, unsafe { &*ptr::from_ref(buffer.owner).cast() }))
    }
}

#[cold]
fn wrong_device(what: impl FnOnce() -> String) -> Error {
    Error::WrongDevice { what: what() }
}

/// Whether two ranges have an address in common.
pub fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The smallest range that holds both.
pub fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}

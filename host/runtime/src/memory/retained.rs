//! Memory that a graph or a tensor keeps, and uses with no borrow.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use warpsmith_abi::Layout;

use crate::memory::{Allocation, Operand};
use crate::sync::{ByteSet, Effect, Parameter, hull, overlap};
use crate::{Device, Result};

/// An [`Operand`] that keeps its memory.
#[derive(Clone)]
pub struct RetainedOperand {
    pub allocation: Arc<Allocation>,
    pub addresses: Range<u64>,
    /// It is shared, so that nodes stay small and a clone allocates nothing.
    pub layout: Option<Arc<Layout>>,
    pub effect: Effect,
    argument: Option<Parameter>,
}

impl RetainedOperand {
    /// Fails unless the memory is this device's. `what` names it.
    #[inline(always)]
    pub fn new(
        device: &Device,
        operand: Operand<'_>,
        what: impl FnOnce() -> String,
    ) -> Result<Self> {
        let allocation = operand.allocation(device, what)?;
        // Relaxed order is enough: the caller's borrow ends before any that conflicts with it
        // begins.
        allocation.is_recorded.store(true, Relaxed);
        Ok(Self {
            allocation: Arc::clone(allocation),
            addresses: operand.addresses(),
            layout: operand.layout.copied().map(Arc::new),
            effect: operand.effect,
            argument: operand.argument,
        })
    }

    /// All of an allocation that the user has no handle of.
    pub fn whole(allocation: Arc<Allocation>, effect: Effect) -> Self {
        Self {
            addresses: allocation.address()..allocation.address() + allocation.bytes as u64,
            layout: None,
            allocation,
            effect,
            argument: None,
        }
    }

    #[inline]
    pub fn operand(&self) -> Operand<'_> {
        Operand {
            owner: &self.allocation,
            address: self.addresses.start,
            bytes: (self.addresses.end - self.addresses.start) as usize,
            layout: self.layout.as_deref(),
            effect: self.effect,
            argument: self.argument,
        }
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.effect.access().conflicts_with(other.effect.access())
            && overlap(&self.addresses, &other.addresses)
            && self.byte_set().overlaps(&other.byte_set())
    }

    #[inline]
    pub fn byte_set(&self) -> ByteSet {
        self.operand().byte_set()
    }

    /// Becomes one range, which also holds another operand of the same allocation.
    pub fn widen(&mut self, other: &Self) {
        (self.addresses, self.layout) = (hull(&self.addresses, &other.addresses), None);
    }
}

impl PartialEq<Operand<'_>> for &RetainedOperand {
    #[inline(always)]
    fn eq(&self, other: &Operand<'_>) -> bool {
        let allocation = other.owner.downcast_ref::<Arc<Allocation>>();
        allocation.is_some_and(|allocation| Arc::ptr_eq(&self.allocation, allocation))
            && (&self.addresses, self.effect) == (&other.addresses(), other.effect)
            && self.layout.as_deref() == other.layout
            && self.argument == other.argument
    }
}

impl PartialEq for RetainedOperand {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && (&self.addresses, self.effect) == (&other.addresses, other.effect)
            && (&self.layout, self.argument) == (&other.layout, other.argument)
    }
}

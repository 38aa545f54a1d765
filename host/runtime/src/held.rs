//! Memory that a graph or a tensor keeps, and uses with no borrow.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::allocation::Allocation;
use crate::operand::{Effect, Operand, Ours, Parameter, overlap};
use crate::{Device, Result};

/// An [`Operand`] that keeps its memory.
#[derive(Clone)]
pub struct Held {
    pub allocation: Arc<Allocation>,
    pub addresses: Range<u64>,
    pub effect: Effect,
    argument: Option<Parameter>,
}

impl Held {
    /// Fails unless the memory is this device's. `what` names it.
    pub fn new(
        device: &Device,
        operand: Operand<'_>,
        what: impl FnOnce() -> String,
    ) -> Result<Self> {
        let allocation = operand.allocation(device, what)?;
        // The caller's borrow ends before any that conflicts with it begins, so those see this.
        allocation.is_recorded.store(true, Relaxed);
        Ok(Self {
            allocation: Arc::clone(allocation),
            addresses: operand.addresses(),
            effect: operand.effect,
            argument: operand.argument,
        })
    }

    /// New memory for a node alone.
    pub fn workspace(device: &Device, bytes: usize) -> Result<Self> {
        Allocation::for_graph(device, bytes).map(|new| Self::whole(new, Effect::Overwrites))
    }

    /// All of an allocation that the user has no handle of.
    pub fn whole(allocation: Arc<Allocation>, effect: Effect) -> Self {
        Self {
            addresses: allocation.address()..allocation.address() + allocation.bytes as u64,
            allocation,
            effect,
            argument: None,
        }
    }

    pub fn operand(&self) -> Operand<'_> {
        Operand {
            owner: &self.allocation,
            address: self.addresses.start,
            bytes: (self.addresses.end - self.addresses.start) as usize,
            effect: self.effect,
            argument: self.argument,
        }
    }

    /// Whether a launch of the kernel that `memory` was held for is given these very bytes.
    #[inline(always)]
    pub fn are(memory: &[Self], buffers: Ours<'_>) -> bool {
        (memory.iter().zip(buffers.iter())).all(|(held, (buffer, allocation))| {
            held.addresses == Operand::from(buffer).addresses()
                && Arc::ptr_eq(&held.allocation, allocation)
        })
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.effect.access().conflicts_with(other.effect.access())
            && overlap(&self.addresses, &other.addresses)
    }
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && (&self.addresses, self.effect) == (&other.addresses, other.effect)
            && self.argument == other.argument
    }
}

//! The memory that an operation uses, and what it does there.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use warpsmith_abi::{BufferArg, Launch, Layout, Region, Strided};

use crate::memory::Allocation;
use crate::sync::{ByteSet, Effect, IntoTouch, Parameter, Touch};
use crate::{Device, Error, InteropError, Result, SpoiledMemory};

/// An operation's use of part of an allocation.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    pub owner: &'a (dyn Any + Send + Sync),
    pub address: u64,
    /// From the first byte to the last, gaps included.
    pub bytes: usize,
    /// Where the elements lie among the bytes, unless they are dense.
    pub layout: Option<&'a Layout>,
    pub effect: Effect,
    /// The kernel parameter that the memory is passed for, which names it if a panic spoils it.
    pub argument: Option<Parameter>,
}

impl<'a> Operand<'a> {
    pub fn of<T>(region: Region<'a>, effect: Effect) -> Self {
        Self {
            owner: region.owner,
            address: region.address,
            bytes: region.len * size_of::<T>(),
            layout: None,
            effect,
            argument: None,
        }
    }

    pub fn of_tensor<T>(tensor: &'a Strided<'a>, effect: Effect) -> Self {
        Self {
            layout: Some(&tensor.layout).filter(|layout| !layout.is_dense()),
            ..Self::of::<T>(tensor.region, effect)
        }
    }

    /// One of a call's buffers.
    #[inline(always)]
    pub fn of_argument(call: &'a Launch<'_>, buffer: &BufferArg<'a>, effect: Effect) -> Self {
        Self {
            owner: buffer.owner,
            address: buffer.address,
            bytes: buffer.bytes,
            layout: call.layout(buffer),
            effect,
            argument: Some(Parameter(call.kernel(), buffer.param)),
        }
    }

    /// Just the bytes that are used.
    #[inline]
    pub fn byte_set(&self) -> ByteSet {
        ByteSet::new(self.addresses(), self.layout)
    }

    #[inline]
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes as u64
    }

    /// Fails unless the memory is this device's, and tracked. `what` names it.
    #[inline]
    pub fn allocation(
        &self,
        device: &Device,
        what: impl FnOnce() -> String,
    ) -> Result<&'a Arc<Allocation>> {
        match self.owner.downcast_ref::<Arc<Allocation>>() {
            Some(allocation) if allocation.device == *device && !allocation.is_untracked => {
                Ok(allocation)
            }
            other => Err(refusal(other, what)),
        }
    }
}

/// An operand as the poison tracker keeps it, unless it has no bytes.
impl From<Operand<'_>> for Option<Touch> {
    fn from(operand: Operand<'_>) -> Self {
        let allocation = operand.owner.downcast_ref::<Arc<Allocation>>()?;
        (operand.bytes > 0).then(|| Touch {
            allocation: Arc::<Allocation>::downgrade(allocation),
            memory: SpoiledMemory {
                addresses: operand.addresses(),
                layout: operand.layout.copied(),
                argument: operand.argument.map(Parameter::names),
            },
            effect: operand.effect,
            is_static: allocation.is_static(),
        })
    }
}

impl IntoTouch for Operand<'_> {
    #[inline(always)]
    fn renew(&self, old: &mut Touch) -> bool {
        let allocation = self.owner.downcast_ref::<Arc<Allocation>>();
        let is_same = self.bytes > 0 && allocation.is_some_and(|ours| ours.key() == old.key());
        if is_same {
            let memory = &mut old.memory;
            memory.addresses = self.addresses();
            memory.argument = self.argument.map(Parameter::names);
            // A layout is large, and there is seldom one.
            if self.layout.is_some() || memory.layout.is_some() {
                memory.layout = self.layout.copied();
            }
            old.effect = self.effect;
        }
        is_same
    }
}

#[cold]
fn refusal(allocation: Option<&Arc<Allocation>>, what: impl FnOnce() -> String) -> Error {
    match allocation.is_none_or(|allocation| allocation.is_untracked) {
        true => InteropError::Untracked { what: what() }.into(),
        false => Error::WrongDevice { what: what() },
    }
}

//! The nodes that launch kernels.

use std::sync::Arc;

use bytemuck::Pod;
use smallvec::{Array, SmallVec, smallvec};

use super::recorded::{Kind, Recorded};
use crate::launch::builtin::Pattern;
use crate::launch::kernel::{Kernel, Params};
use crate::launch::{Operands, Parts, Prepared, name_of};
use crate::memory::{Allocation, Operand, RetainedOperand};
use crate::stream::transfer;
use crate::sync::Effect;
use crate::{Device, Result, WritableTensor};

/// Device memory that only one node uses, and that holds no result.
#[derive(Clone)]
pub struct Workspace {
    pub allocation: Arc<Allocation>,
    /// How much of the allocation the node uses, from its start.
    bytes: Parts<usize>,
}

impl Workspace {
    /// It takes the memory of `spare`, the workspace of a node that is being replaced, if that is enough.
    pub fn new(device: &Device, bytes: Parts<usize>, spare: Option<&Self>) -> Result<Self> {
        let all = bytes.zeroed.saturating_add(bytes.scratch);
        let allocation = match spare {
            Some(spare) if spare.allocation.bytes >= all => Arc::clone(&spare.allocation),
            _ => Allocation::for_graph::<u8>(device, all)?,
        };
        Ok(Self { allocation, bytes })
    }

    pub fn addresses(&self) -> Parts<u64> {
        let zeroed = self.allocation.address();
        let scratch = zeroed + self.bytes.zeroed as u64;
        Parts { zeroed, scratch }
    }
}

impl PartialEq for Workspace {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation) && self.bytes == other.bytes
    }
}

impl Recorded {
    /// The node for a launch that was prepared with this workspace.
    #[inline(never)]
    pub fn launch<'a>(
        device: &Device,
        launch: Prepared<'a, impl Operands<'a>>,
        workspace: Option<Workspace>,
    ) -> Result<Self> {
        let mut node = Self::new(Kind::Launch);
        node.take_launch(device, launch, workspace)?;
        Ok(node)
    }

    /// Gives a launch to a node that has none yet. Nodes are large, so this moves none.
    #[inline(always)]
    pub fn take_launch<'a>(
        &mut self,
        device: &Device,
        launch: Prepared<'a, impl Operands<'a>>,
        workspace: Option<Workspace>,
    ) -> Result<()> {
        retain(device, launch.operands, &mut self.memory)?;
        let used = (workspace.iter().map(Workspace::addresses))
            .map(|own| own.zeroed..own.scratch)
            .filter(|zeroed| !zeroed.is_empty());
        for zeroed in launch.tallies.iter().cloned().chain(used) {
            (self.kernels).push(device.fills()?.of(zeroed, Pattern::ZERO));
        }
        self.kernels.extend(launch.copies.iter().cloned());
        self.kernels.push(Kernel {
            origin: launch.origin,
            entry: Arc::clone(launch.entry),
            config: *launch.config,
            params: Params::from_slice(launch.params.get()),
        });
        self.workspace = workspace;
        Ok(())
    }

    pub fn fill<T: Pod>(
        device: &Device,
        to: &mut (impl WritableTensor<T> + ?Sized),
        value: T,
    ) -> Result<Self> {
        let to = &(*to).strided();
        let to = Operand::of_tensor::<T>(to, Effect::Overwrites);
        Ok(Self {
            memory: smallvec![RetainedOperand::new(device, to, || transfer::side(&to))?],
            kernels: smallvec![device.fill(&to, Pattern::of(&value))?],
            ..Self::new(Kind::Fill)
        })
    }
}

/// Adds a launch's operands to `memory`.
#[inline(always)]
pub fn retain<'a>(
    device: &Device,
    operands: impl Operands<'a>,
    memory: &mut SmallVec<impl Array<Item = RetainedOperand>>,
) -> Result<()> {
    for operand in operands {
        memory.push(RetainedOperand::new(device, operand, move || {
            name_of(operand.argument)
        })?);
    }
    Ok(())
}

//! What a node does, with everything that it keeps alive.

use std::sync::Arc;

use smallvec::SmallVec;

use super::kernel::Workspace;
use crate::backend::{self, Captured, Conditional, HostFn};
use crate::launch::Origin;
use crate::launch::builtin::Decision;
use crate::launch::kernel::Kernel;
use crate::memory::RetainedOperand;
use crate::stream::transfer;
use crate::sync::{Access, FailureSource, Outcomes};
use crate::{Device, ReadableTensor, Result, Signal, WritableTensor};

// Inline for usual nodes, so that recording one allocates little.
pub type Memory = SmallVec<[RetainedOperand; 3]>;
pub type After = SmallVec<[usize; 2]>;

/// A node. Nodes lie in an order that they could run in, each followed by those inside it.
#[derive(Clone)]
pub struct Recorded {
    pub kind: Kind,
    /// These run one after another, before whatever else its kind does.
    pub kernels: SmallVec<[Kernel; 1]>,
    pub memory: Memory,
    pub workspace: Option<Workspace>,
    /// Earlier nodes of the same body.
    pub after: After,
    /// The node that it is directly inside, and in which of its bodies.
    pub parent: Option<(usize, u32)>,
    /// How many nodes are inside it, at any depth.
    pub nested: usize,
    pub is_enabled: bool,
    /// Its device has no dependent launch, or its recording has turned that off.
    pub has_default_edges: bool,
    pub label: Option<String>,
}

#[derive(Clone)]
pub enum Kind {
    /// Its last kernel is the user's, and the others zero or copy memory for that.
    Launch,
    Fill,
    /// Its memory is the destination and the source. A strided one is a kernel.
    Copy,
    Join,
    Call(Arc<HostFn>, Outcomes),
    Signal(Signal),
    Wait(Signal),
    Captured(Arc<Captured>),
    Child,
    /// With its number of bodies. Its kernel decides it.
    Conditional(Conditional, u32),
    /// The end of a loop's body. Its kernel decides the loop again.
    LoopEnd,
}

impl Recorded {
    #[inline]
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            kernels: SmallVec::new(),
            memory: Memory::new(),
            workspace: None,
            after: After::new(),
            parent: None,
            nested: 0,
            is_enabled: true,
            has_default_edges: false,
            label: None,
        }
    }

    /// A strided copy is a kernel. So is any copy that `replaces` one, since a node's kind is fixed.
    pub fn copy<T>(
        device: &Device,
        to: &mut (impl WritableTensor<T> + ?Sized),
        from: &(impl ReadableTensor<T> + ?Sized),
        replaces: Option<&Self>,
    ) -> Result<Self> {
        let copy = transfer::Copying::new((*to).strided(), from.strided())?;
        let mut node = Self::new(Kind::Copy);
        for side in copy.operands::<T>() {
            let name = || transfer::side(&side);
            node.memory.push(RetainedOperand::new(device, side, name)?);
        }
        if copy.needs_kernel::<T>() || replaces.is_some_and(Self::is_strided_copy) {
            node.kernels.push(copy.kernel::<T>(device)?);
        }
        Ok(node)
    }

    fn is_strided_copy(&self) -> bool {
        matches!(self.kind, Kind::Copy) && !self.kernels.is_empty()
    }

    /// Whether it is a copy of nothing, which the driver would refuse.
    pub fn is_empty_copy(&self) -> bool {
        matches!(self.kind, Kind::Copy)
            && self.kernels.is_empty()
            && self.memory[0].addresses.is_empty()
    }

    /// What it does after its kernels, if that is a node with no body.
    #[inline]
    pub fn work(&self) -> Option<backend::Work<'_>> {
        use backend::Work;
        Some(match &self.kind {
            Kind::Join => Work::Empty,
            Kind::Copy if self.is_strided_copy() => return None,
            Kind::Copy if self.is_empty_copy() => Work::Empty,
            Kind::Copy => Work::Copy {
                to: self.memory[0].addresses.start,
                from: self.memory[1].addresses.start,
                bytes: self.memory[0].operand().bytes,
            },
            Kind::Call(call, _) => Work::Host(call),
            Kind::Signal(signal) => Work::Record(signal.raw()),
            Kind::Wait(signal) => Work::Wait(signal.raw()),
            Kind::Captured(captured) => Work::Captured(captured),
            Kind::Launch | Kind::Fill | Kind::Child | Kind::Conditional(..) | Kind::LoopEnd => {
                return None;
            }
        })
    }

    #[inline]
    pub fn has_same_memory(&self, other: &Self) -> bool {
        self.memory == other.memory && self.workspace == other.workspace
    }

    /// How the node can fail without a fault.
    #[inline]
    pub fn source(&self) -> Option<FailureSource> {
        match &self.kind {
            Kind::Call(_, outcomes) => Some(FailureSource::Callback(Arc::clone(outcomes))),
            Kind::LoopEnd => Some(FailureSource::Loop(
                Decision::of(&self.kernels[0].params).max_turns,
            )),
            _ => {
                let (last, memory) = (self.kernels.last()?, self.memory.iter());
                (last.origin).failure_source(&last.entry, memory.map(RetainedOperand::operand))
            }
        }
    }

    /// The name of the kernel that it launches, if that can panic.
    pub fn panicking_kernel(&self) -> Option<&'static str> {
        let last = self.kernels.last()?;
        match last.origin {
            Origin::Embedded(kernel) => last.entry.handle_at.map(|_| kernel.name()),
            _ => None,
        }
    }

    /// Whether it launches a kernel that can panic.
    pub fn can_panic(&self) -> bool {
        self.panicking_kernel().is_some()
    }

    /// Whether the device reports its failure in a slot, whose handle its last kernel takes.
    pub fn has_slot(&self) -> bool {
        matches!(self.kind, Kind::LoopEnd) || self.can_panic()
    }

    /// Its memory, but for any that has no bytes.
    #[inline]
    pub fn used(&self) -> impl Iterator<Item = &RetainedOperand> {
        (self.memory.iter()).filter(|retained| !retained.addresses.is_empty())
    }

    /// The signal that it gives, which counts as a write, or that it waits for, which is a read.
    pub fn signal(&self) -> Option<(&Signal, Access)> {
        match &self.kind {
            Kind::Signal(signal) => Some((signal, Access::Write)),
            Kind::Wait(signal) => Some((signal, Access::Read)),
            _ => None,
        }
    }

    /// The user's label, or what it does.
    pub fn title(&self) -> String {
        match &self.kind {
            _ if let Some(label) = &self.label => label,
            Kind::Launch if let Some(last) = self.kernels.last() => return last.entry.name(),
            Kind::Signal(signal) => return format!("signal {}", signal.name()),
            Kind::Wait(signal) => return format!("wait for {}", signal.name()),
            Kind::Launch => "launch",
            Kind::Fill => "fill",
            Kind::Copy if self.is_strided_copy() => "strided copy",
            Kind::Copy => "copy",
            Kind::Join => "join",
            Kind::Call(..) => "host callback",
            Kind::Captured(_) => "captured calls",
            Kind::Child => "child graph",
            Kind::Conditional(Conditional::If, _) => "if",
            Kind::Conditional(Conditional::While, _) => "while",
            Kind::Conditional(Conditional::Switch, _) => "switch",
            Kind::LoopEnd => "next turn",
        }
        .to_owned()
    }

    /// What errors call it, given its place.
    pub fn name(&self, index: usize) -> String {
        format!("node {index} ({})", self.title())
    }
}

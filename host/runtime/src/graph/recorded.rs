//! What a node does, with everything that it keeps alive.

use std::sync::Arc;

use smallvec::SmallVec;

use super::kernel::Kernel;
use crate::backend::{self, Captured, Conditional, HostFn};
use crate::callback::Outcomes;
use crate::held::Held;
use crate::report::Source;
use crate::{Device, Readable, Result, Signal, Writable, transfer};

// Inline for usual nodes, so that recording one allocates little.
pub type Memory = SmallVec<[Held; 3]>;
pub type After = SmallVec<[usize; 2]>;

/// A node. Nodes lie in an order that they could run in, each followed by those inside it.
#[derive(Clone)]
pub struct Recorded {
    pub kind: Kind,
    /// These run one after another, before whatever else its kind does.
    pub kernels: SmallVec<[Kernel; 1]>,
    pub memory: Memory,
    /// Its own memory, which holds no result.
    pub workspace: Option<Held>,
    /// Earlier nodes of the same body.
    pub after: After,
    /// The node that it is directly inside, and in which of its bodies.
    pub parent: Option<(usize, u32)>,
    /// How many nodes are inside it, at any depth.
    pub nested: usize,
    pub is_enabled: bool,
    /// Its device has no dependent launch, or its recording has turned that off.
    pub has_plain_edges: bool,
    pub label: Option<String>,
}

#[derive(Clone)]
pub enum Kind {
    /// Its last kernel is the user's, and the others zero memory for that.
    Launch,
    Fill,
    /// Its memory is the destination and the source.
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
    Turn,
}

impl Recorded {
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
            has_plain_edges: false,
            label: None,
        }
    }

    pub fn copy<T>(
        device: &Device,
        to: &mut (impl Writable<T> + ?Sized),
        from: &(impl Readable<T> + ?Sized),
    ) -> Result<Self> {
        let sides = transfer::copied(to, from)?.into_iter();
        let memory = sides.map(|side| Held::new(device, side, || transfer::side(&side)));
        Ok(Self {
            memory: memory.collect::<Result<_>>()?,
            ..Self::new(Kind::Copy)
        })
    }

    pub fn workspace_address(&self) -> u64 {
        (self.workspace.as_ref()).map_or(0, |held| held.addresses.start)
    }

    /// Whether it is a copy of nothing, which the driver would refuse.
    pub fn is_empty_copy(&self) -> bool {
        matches!(self.kind, Kind::Copy) && self.memory[0].addresses.is_empty()
    }

    /// What it does after its kernels, if that is a plain node.
    pub fn work(&self) -> Option<backend::Work<'_>> {
        use backend::Work;
        Some(match &self.kind {
            Kind::Join => Work::Empty,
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
            Kind::Launch | Kind::Fill | Kind::Child | Kind::Conditional(..) | Kind::Turn => {
                return None;
            }
        })
    }

    pub fn has_same_memory(&self, other: &Self) -> bool {
        self.memory == other.memory && self.workspace == other.workspace
    }

    /// What can go wrong in it. If that needs a handle, its last kernel takes it.
    pub fn source(&self) -> Option<Source> {
        match &self.kind {
            Kind::Call(_, outcomes) => Some(Source::Callback(Arc::clone(outcomes))),
            _ => self.kernels.last()?.source.clone(),
        }
    }

    /// Whether it launches a kernel that can panic.
    pub fn can_panic(&self) -> bool {
        (self.kernels.last()).is_some_and(|last| matches!(last.source, Some(Source::Kernel { .. })))
    }

    pub fn signal(&self) -> Option<&Signal> {
        match &self.kind {
            Kind::Signal(signal) | Kind::Wait(signal) => Some(signal),
            _ => None,
        }
    }

    /// The user's label, or what it does.
    pub fn title(&self) -> String {
        match &self.kind {
            _ if let Some(label) = &self.label => label,
            Kind::Launch if let Some(last) = self.kernels.last() => return last.entry().name(),
            Kind::Signal(signal) => return format!("signal {}", signal.name()),
            Kind::Wait(signal) => return format!("wait for {}", signal.name()),
            Kind::Launch => "launch",
            Kind::Fill => "fill",
            Kind::Copy => "copy",
            Kind::Join => "join",
            Kind::Call(..) => "host callback",
            Kind::Captured(_) => "captured calls",
            Kind::Child => "child graph",
            Kind::Conditional(Conditional::If, _) => "if",
            Kind::Conditional(Conditional::While, _) => "while",
            Kind::Conditional(Conditional::Switch, _) => "switch",
            Kind::Turn => "next turn",
        }
        .to_owned()
    }

    /// What errors call it, given its place.
    pub fn name(&self, index: usize) -> String {
        format!("node {index} ({})", self.title())
    }
}

/// A node and those inside it.
pub fn family(nodes: &[Recorded], index: usize) -> &[Recorded] {
    &nodes[index..=index + nodes[index].nested]
}

//! A decoded module: what the machine runs. Names are left only for reports.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use warpsmith_ptx::{Signature, Type, unescape};

use crate::alu::{Aligned, Mode, Operation, Scalar};
use crate::memory::CODE;
use crate::unit::{Team, Unit};
use crate::{Allocation, Extent, SourceLine, Space};

#[derive(Default)]
pub struct Program {
    /// The instructions of all functions.
    pub code: Vec<Instruction>,
    /// Where each instruction came from.
    pub origins: Vec<Origin>,
    /// The order in which a profile runs diverged lanes, once it has needed that.
    pub ranks: OnceLock<Vec<u32>>,
    pub locations: Vec<Location>,
    pub files: HashMap<u32, String>,
    /// Immediate values, spread across a row so that they read like registers. The first is zero.
    pub constants: Vec<Aligned>,
    pub routines: Vec<Routine>,
    pub kernels: Vec<Kernel>,
    /// Keeps `.global` and `.const` variables alive.
    pub variables: Vec<Allocation>,
    pub variable_names: Vec<(String, Extent)>,
}

/// The instruction of PTX that one of ours is a step of.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub ptx_line: u32,
    pub location: Option<u32>,
    /// Whether this is its first step.
    pub is_first: bool,
    /// Whether a label stands just before this step.
    pub is_labelled: bool,
    /// Its operations on floats, in each lane.
    pub flops: u8,
    /// It names `.param`. A call's parameters are in local memory here, and in registers on a GPU.
    pub is_parameter: bool,
    pub proof: Proof,
}

/// What `ptxas` can tell of a shared access or an atomic.
#[derive(Clone, Copy, Default)]
pub struct Proof {
    /// How many low bits of its address are known.
    pub known_bits: u8,
    /// It is an atomic with one address, for which a warp combines its operands and one lane acts.
    pub is_once_a_warp: bool,
    /// It is an atomic that only adds 1. Shared memory does that once for all lanes with one address.
    pub is_count: bool,
}

/// One `.loc`.
pub struct Location {
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// Always an earlier location.
    pub inlined_at: Option<u32>,
}

impl Program {
    /// The value of `source`, if it is an immediate one.
    pub fn constant(&self, source: Source) -> Option<u64> {
        match source {
            Source::Constant(index) => Some(self.constants[index as usize].0[0]),
            Source::Register(_) => None,
        }
    }

    /// Where a routine's instructions lie. Routines are decoded in order.
    pub fn code_of(&self, routine: usize) -> Range<u32> {
        let next = self.routines.get(routine + 1);
        self.routines[routine].entry..next.map_or(self.code.len() as u32, |next| next.entry)
    }

    /// The instructions of its routine that may run right after the one at `pc`.
    pub fn successors(&self, pc: u32) -> impl Iterator<Item = u32> + use<'_> {
        let instruction = &self.code[pc as usize];
        let (targets, goes_on) = match &instruction.op {
            Op::Branch { target } => (std::slice::from_ref(target), false),
            Op::BranchTable { targets, .. } => (&targets[..], false),
            Op::Return | Op::Exit | Op::Trap => (&[][..], false),
            _ => (&[][..], true),
        };
        let next = (goes_on || instruction.guard.is_some()).then_some(pc + 1);
        targets.iter().copied().chain(next)
    }

    /// The device function at `address`, if it takes what `call` passes.
    pub fn callee(&self, address: u64, call: &Call) -> Option<usize> {
        let index = usize::try_from(address.wrapping_sub(CODE)).ok()?;
        let routine = self.routines.get(index)?;
        let agree = |ours: &[Slot], theirs: &[Slot]| {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.accepts(*b))
        };
        (!routine.is_kernel
            && agree(&routine.params, &call.arguments)
            && agree(&routine.returns, &call.results))
        .then_some(index)
    }

    /// The routine and all that it may call, without going through a callee that fails `is_followed`.
    pub fn reachable(&self, routine: usize, is_followed: impl Fn(usize) -> bool) -> Vec<usize> {
        let (mut pending, mut is_seen) = (vec![routine], vec![false; self.routines.len()]);
        let mut found = Vec::new();
        while let Some(next) = pending.pop() {
            if std::mem::replace(&mut is_seen[next], true) || next != routine && !is_followed(next)
            {
                continue;
            }
            found.push(next);
            for pc in self.code_of(next) {
                let Op::Call(call) = &self.code[pc as usize].op else {
                    continue;
                };
                match self.constant(call.address) {
                    Some(address) => pending.extend(self.callee(address, call)),
                    None => pending
                        .extend((0..self.routines.len()).filter(|&i| !self.routines[i].is_kernel)),
                }
            }
        }
        found
    }

    /// The source line of the instruction at `pc`, then those that it was inlined into.
    pub fn source_lines(&self, pc: u32) -> impl Iterator<Item = SourceLine> {
        let location = |index: Option<u32>| index.map(|index| &self.locations[index as usize]);
        std::iter::successors(location(self.origins[pc as usize].location), move |inner| {
            location(inner.inlined_at)
        })
        .filter(|location| location.line != 0)
        .filter_map(|at| {
            Some(SourceLine {
                file: unescape(self.files.get(&at.file)?),
                line: at.line,
                column: at.column,
            })
        })
    }
}

/// The code and frame of a kernel or device function.
#[derive(Default)]
pub struct Routine {
    pub is_kernel: bool,
    /// It is one of those with which `warpsmith_std` reports a panic or prints.
    pub is_reporter: bool,
    pub entry: u32,
    pub registers: usize,
    /// Local variables, and the `.param` variables that calls pass.
    pub frame_bytes: usize,
    pub frame_align: usize,
    pub params: Vec<Slot>,
    pub returns: Vec<Slot>,
    /// For the addresses that it writes to, where those may be global: what each is made from.
    pub targets: Vec<Vec<Root>>,
}

/// Something that an address is made from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// A tensor map or a block of the heap, which may be in any allocation.
    Any,
    /// A value from memory, or from another function.
    Unknown,
    /// The eight bytes at this offset in the kernel's parameters, or a part of them.
    Parameter { offset: usize, is_whole: bool },
    /// The address of a `.global` or `.const` variable.
    Variable(u64),
    /// Any other constant that is large enough to be an address.
    Literal(u64),
    /// An address in local or shared memory.
    Private,
}

pub struct Kernel {
    pub signature: Signature,
    pub routine: usize,
    pub max_threads: u32,
    pub required_block: Option<[u32; 3]>,
    pub required_cluster: Option<[u32; 3]>,
    /// Either it or its launch must give the size of a cluster.
    pub needs_cluster: bool,
    pub max_cluster_blocks: u32,
    /// Where this kernel keeps each `.shared` variable that it can reach.
    pub shared_offsets: FxHashMap<u32, u32>,
    /// The same by name. Dynamic shared memory has no bytes here.
    pub shared_names: Vec<(String, Extent)>,
    pub static_shared_bytes: u32,
    pub dynamic_shared_offset: u32,
    /// The targets of its routine and of those that it may call, once a launch has needed them.
    pub targets: OnceLock<Vec<Vec<Root>>>,
}

/// A register of the current frame.
pub type Register = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Register(Register),
    Constant(u32),
}

impl Source {
    pub const ZERO: Self = Self::Constant(0);

    pub fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            Self::Constant(_) => None,
        }
    }
}

/// Where an argument or a result is kept.
#[derive(Clone, Copy)]
pub enum Slot {
    Frame { offset: usize, bytes: usize },
    Value(Source),
}

impl Slot {
    pub fn value(&self) -> Option<Source> {
        match *self {
            Self::Value(source) => Some(source),
            Self::Frame { .. } => None,
        }
    }

    fn accepts(self, other: Self) -> bool {
        match (self, other) {
            (Self::Frame { bytes: ours, .. }, Self::Frame { bytes, .. }) => ours == bytes,
            (Self::Frame { bytes, .. }, _) | (_, Self::Frame { bytes, .. }) => bytes <= 8,
            _ => true,
        }
    }
}

pub struct Instruction {
    /// The predicate, and the value that it must have.
    pub guard: Option<(Source, bool)>,
    pub op: Op,
}

pub enum Op {
    Compute {
        operation: Operation,
        mode: Mode,
        to: Register,
        from: [Source; 4],
    },
    Special {
        value: Special,
        to: Register,
    },
    Load {
        address: Address,
        ty: Type,
        to: Box<[Register]>,
        ordering: Option<Ordering>,
        /// A bit for each byte that is not padding.
        used_bytes: u32,
    },
    Store {
        address: Address,
        ty: Type,
        from: Box<[Source]>,
        ordering: Option<Ordering>,
    },
    Atomic(Box<Atomic>),
    /// Memory is sequentially consistent here, so a fence matters only to the search for races.
    Fence(Ordering),
    Sleep,
    /// `griddepcontrol.wait`.
    AwaitPrerequisites,
    /// `griddepcontrol.launch_dependents`.
    AllowDependents,
    /// Grows the frame, and gives the local address of the new bytes.
    Alloca {
        bytes: Source,
        align: usize,
        to: Register,
    },
    /// Makes the frame end where [`Special::Stack`] once said.
    StackRestore(Source),
    Branch {
        target: u32,
    },
    BranchTable {
        index: Source,
        targets: Box<[u32]>,
    },
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
    /// Waits until all of the team are here, ahead of an `.aligned` instruction. It orders no access.
    Converge(Team),
    Unit(Box<Unit>),
}

impl Op {
    /// The values that it reads.
    pub fn sources(&self) -> Vec<Source> {
        match self {
            Self::Compute { from, .. } => from.into(),
            Self::Load { address, .. } => vec![address.base],
            Self::Store { address, from, .. } => [&[address.base], &from[..]].concat(),
            Self::Atomic(atomic) => [&[atomic.address.base], &atomic.operands[..]].concat(),
            Self::Alloca { bytes: one, .. }
            | Self::StackRestore(one)
            | Self::BranchTable { index: one, .. } => vec![*one],
            Self::Call(call) => (call.arguments.iter().filter_map(Slot::value))
                .chain([call.address])
                .collect(),
            Self::Barrier(barrier) => [barrier.id].into_iter().chain(barrier.threads).collect(),
            Self::Collective(collective) => [&[collective.members], &collective.from[..]].concat(),
            Self::Unit(unit) => (unit.addresses.iter().map(|it| it.base))
                .chain(unit.from.iter().copied())
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The registers that it writes.
    pub fn results(&self) -> Vec<Register> {
        match self {
            Self::Compute { to, .. } | Self::Special { to, .. } | Self::Alloca { to, .. } => {
                vec![*to]
            }
            Self::Load { to, .. } => to.to_vec(),
            Self::Atomic(atomic) => Vec::from_iter(atomic.to),
            Self::Call(call) => (call.results.iter())
                .filter_map(|slot| slot.value()?.register())
                .collect(),
            Self::Barrier(barrier) if let BarrierAction::Reduce { to, .. } = barrier.action => {
                vec![to]
            }
            Self::Collective(collective) => {
                collective.to.into_iter().chain(collective.flag).collect()
            }
            Self::Unit(unit) => unit.to.clone(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub base: Source,
    /// Whether the base is a 32-bit register, in which case the sum wraps at 32 bits.
    pub narrow: bool,
    /// Whether it may be in the shared memory of another block.
    pub reaches_cluster: bool,
    pub offset: u64,
}

impl Address {
    /// A generic address that no register adds to.
    pub fn generic(offset: u64) -> Self {
        Self {
            space: None,
            base: Source::ZERO,
            narrow: false,
            reaches_cluster: true,
            offset,
        }
    }
}

/// What a fence, or an atomic or volatile access, promises. A weak access, as PTX calls an ordinary one, has none.
#[derive(Clone, Copy)]
pub struct Ordering {
    pub scope: Scope,
    pub acquires: bool,
    pub releases: bool,
    /// It is spelt as before PTX had a memory model: `membar`, `.volatile`, or a bare `atom`.
    pub is_legacy: bool,
    pub is_volatile: bool,
}

/// A launch cannot tell the system from the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Block,
    /// The checks take it for the device where a cluster has several blocks, and else for the block.
    Cluster,
    Device,
}

pub struct Atomic {
    pub address: Address,
    pub ordering: Ordering,
    pub mode: Mode,
    /// The new value, from the old one and the operands.
    pub update: Scalar,
    pub is_exchange: bool,
    pub operands: [Source; 2],
    /// `None` for `red`.
    pub to: Option<Register>,
}

pub struct Call {
    pub address: Source,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// A value that depends on who is running.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Cluster(usize),
    Clusters(usize),
    BlockInCluster(usize),
    ClusterSize(usize),
    RankInCluster,
    ClusterBlocks,
    HasClusters,
    Lane,
    Warp,
    Multiprocessor,
    /// The lanes below, at and above this one, as bits 0, 1 and 2 select.
    LaneMask(u8),
    ActiveMask,
    Clock,
    Timer {
        shift: u8,
    },
    DynamicSharedBytes,
    TotalSharedBytes,
    /// The local address of this offset in the current frame.
    Frame(u32),
    /// The local address at which the current frame ends.
    Stack,
    /// The address of a `.shared` variable.
    Shared {
        variable: u32,
    },
}

pub struct Barrier {
    pub id: Source,
    /// `None` for the whole block.
    pub threads: Option<Source>,
    pub action: BarrierAction,
    /// All threads must use this very instruction.
    pub is_aligned: bool,
}

#[derive(Clone, Copy)]
pub enum BarrierAction {
    Sync,
    Arrive,
    Reduce {
        tally: Tally,
        predicate: Source,
        to: Register,
    },
}

#[derive(Clone, Copy)]
pub enum Tally {
    Count,
    All,
    Any,
}

/// An instruction that the lanes in `members` carry out together.
pub struct Collective {
    pub kind: CollectiveKind,
    pub ty: Type,
    pub members: Source,
    pub from: [Source; 3],
    pub to: Option<Register>,
    pub flag: Option<Register>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CollectiveKind {
    Sync,
    ShuffleUp,
    ShuffleDown,
    ShuffleButterfly,
    ShuffleIndex,
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl CollectiveKind {
    pub fn is_shuffle(self) -> bool {
        matches!(
            self,
            Self::ShuffleUp | Self::ShuffleDown | Self::ShuffleButterfly | Self::ShuffleIndex
        )
    }
}

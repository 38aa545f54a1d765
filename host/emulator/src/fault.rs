//! What went wrong in queued work, and where.

use std::fmt;

use warpsmith_ptx::Space;

/// A mistake in a kernel, a copy or a launch.
///
/// All but [`FaultKind::InvalidLaunch`] are sticky, as on a GPU: queued work is dropped, and every
/// later call on that emulator returns the same fault.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What happened.
    pub kind: FaultKind,
    /// The thread and instruction at fault, if a running kernel was.
    pub site: Option<Box<Site>>,
    /// The other party: the earlier access of a race, the use of an undefined value, or a thread
    /// that is not where the first one waits for it.
    pub other: Option<Box<Site>>,
    /// What the access touches, if it is in or near an argument or a variable.
    pub element: Option<Box<Element>>,
}

/// A place in one of a kernel's arguments or variables.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Element {
    /// The argument's name, or else that of the PTX parameter or variable.
    pub name: String,
    /// Bytes from its start.
    pub offset: i64,
    /// The element's index, if the size of one is known.
    pub index: Option<i64>,
    /// The number of elements, if that is known too.
    pub len: Option<u64>,
}

/// Two accesses to the same bytes, of which at least one writes, with nothing to order them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Race {
    /// The one that ran later, at [`Fault::site`].
    pub access: Access,
    /// Whether it is atomic or volatile.
    pub is_atomic: bool,
    /// Whether the one at [`Fault::other`] writes.
    pub other_writes: bool,
    /// Whether that one is atomic or volatile.
    pub other_is_atomic: bool,
    /// Whether both are volatile, and no thread waits on that memory as on a flag.
    pub is_volatile_data: bool,
}

/// One thread at one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The kernel's name.
    pub kernel: String,
    /// The block's index in the grid.
    pub block: [u32; 3],
    /// The thread's index in the block.
    pub thread: [u32; 3],
    /// The instruction's line in the PTX, from 1.
    pub ptx_line: u32,
    /// The line that `.loc` gives, then each place where it was inlined or called, outwards.
    /// Empty for PTX without line information.
    pub source: Vec<SourceLine>,
    /// The [`Config::seed`](field@crate::Config::seed) under which the thread got there.
    pub seed: u64,
}

/// A place in the source that the PTX was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The path that `.file` gives.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column from 1, or 0 if it is not known.
    pub column: u32,
}

/// The cause of a [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access that is not wholly inside one allocation, its argument, or its state space.
    #[error("{access} is out of bounds{}", Miss(.access, .nearest))]
    OutOfBounds {
        /// The access.
        access: Access,
        /// The closest valid memory, if any is close.
        nearest: Option<Extent>,
    },
    /// An address that is not a multiple of the access's width.
    #[error("{0} is misaligned")]
    Misaligned(Access),
    /// An access to an allocation that has been freed.
    #[error("{access} uses {allocation} after they were freed")]
    UseAfterFree {
        /// The access.
        access: Access,
        /// Where the allocation was.
        allocation: Extent,
    },
    /// A kernel's `free` of something other than a live block of the heap.
    #[error("`free` of {address:#x}, which {}", if *.was_freed { "is freed already" } else { "`malloc` did not give" })]
    InvalidFree {
        /// The address.
        address: u64,
        /// Whether a block or an allocation once began there.
        was_freed: bool,
    },
    /// A write to constant memory or to a kernel's parameters.
    #[error("{0} changes memory that is read-only")]
    ReadOnly(Access),
    /// An atomic operation on local memory.
    #[error("{0} is not allowed: atomics need global or shared memory")]
    LocalAtomic(Access),
    /// A data race within one launch.
    #[error("data race: nothing orders {} and another thread's {}", .0.access, if .0.other_writes { "write" } else { "read" })]
    DataRace(Race),
    /// No race was found, but this access may be in one. What came before it did not fit in
    /// [`Config::race_history`](field@crate::Config::race_history).
    #[error(
        "the launch was not fully checked: {0} may race with earlier accesses that were too many to remember"
    )]
    NotFullyChecked(Access),
    /// A read of shared memory that nothing wrote, whose value is then used.
    #[error("{0} finds memory that nothing wrote")]
    Uninitialized(Access),
    /// A thread went round a barrier, and on with the work after it.
    #[error("part of a block misses a barrier")]
    MissedBarrier,
    /// Threads of a block wait at different barrier instructions.
    #[error("threads of a block wait at different barriers")]
    DivergentBarrier,
    /// A lane runs a warp-wide instruction whose mask leaves it out.
    #[error("lane {lane} is missing from its own mask {mask:#010x}")]
    WrongMask {
        /// The lane.
        lane: u32,
        /// The mask.
        mask: u32,
    },
    /// A lane in the mask of a warp-wide instruction went round it, and on with the work after it.
    #[error("a lane in the mask {mask:#010x} misses a warp-wide instruction")]
    MissedCollective {
        /// The mask.
        mask: u32,
    },
    /// A shuffle from a lane that is outside the mask or has exited, whose value is then used.
    #[error("a shuffle with the mask {mask:#010x} reads lane {lane}, which takes no part in it")]
    AbsentLane {
        /// The lane that is read.
        lane: u32,
        /// The mask.
        mask: u32,
    },
    /// Threads of a warp or a warpgroup do not all run an `.aligned` instruction, such as `mma`.
    #[error("not all of the threads that must run an aligned instruction together do")]
    DivergentInstruction,
    /// An access to what an asynchronous copy writes, which no wait for that copy comes before.
    #[error("missing wait: {0} may come before the end of a copy to those bytes")]
    MissingWait(Access),
    /// The same, where the thread did wait at the copy's mbarrier, but for a phase that was long over.
    #[error(
        "wrong phase: {0} may come before the end of a copy, as its wait was for an earlier phase"
    )]
    WrongPhase(Access),
    /// A write to what a product or an asynchronous copy reads, which no wait for that comes before.
    #[error(
        "still being read: {0} may come before the end of a product or a copy that reads those bytes"
    )]
    StillRead(Access),
    /// An access by `wgmma` or a bulk copy that follows an ordinary one, with no `fence.proxy.async` between.
    #[error(
        "missing proxy fence: {0} is asynchronous, and follows an ordinary access to those bytes"
    )]
    MissingProxyFence(Access),
    /// A thread or a copy uses an mbarrier, and nothing orders its initialisation before that.
    #[error("missing fence or barrier: a use of an mbarrier may come before its initialisation")]
    UnfencedMbarrier,
    /// The copies of one phase of an mbarrier do not have the bytes that it expects.
    #[error(
        "wrong byte count: a phase of an mbarrier expects {expected} bytes, and its copies have {copied}"
    )]
    WrongByteCount {
        /// The sum of the phase's `expect_tx`.
        expected: u64,
        /// The bytes of the copies that were started in it.
        copied: u64,
    },
    /// A thread waits for a phase of an mbarrier, and no thread that could end it can go on.
    #[error(
        "deadlock: phase {phase} of an mbarrier never ends, as {missing} of its {expected} arrivals are missing"
    )]
    EndlessPhase {
        /// How many phases have ended.
        phase: u64,
        /// The arrivals that it still needs.
        missing: u32,
        /// Those that each phase needs.
        expected: u32,
    },
    /// A thread waits at the cluster's barrier, and another that has not arrived cannot go on.
    #[error("deadlock: not all threads of the cluster reach its barrier")]
    ClusterDeadlock,
    /// A use of an mbarrier, of the cluster's barrier or of a bulk copy that PTX does not allow.
    #[error("invalid {what}: {reason}")]
    InvalidUse {
        /// What is used.
        what: &'static str,
        /// The rule that the use breaks.
        reason: &'static str,
    },
    /// A use of an accumulator of `wgmma`, or a write to a register of its A, ahead of the wait for it.
    #[error("a register is touched while a product that has it is in flight")]
    RegisterInFlight,
    /// A block exits, and nothing has waited for a copy or a product that uses its shared memory.
    #[error("a block exits while a copy or a product may still be using its shared memory")]
    PendingAtExit,
    /// An access to the shared memory of another block, which nothing keeps from exiting first.
    #[error("exited block: {0} may come after the end of the block that has that memory")]
    ExitedBlock(Access),
    /// A `trap` or `brkpt` instruction.
    #[error("the kernel trapped")]
    Trap,
    /// A C++ `assert` that failed, with its condition and place.
    #[error("assertion failed: {0}")]
    Assertion(String),
    /// Calls nested too deeply, or frames too large.
    #[error("stack overflow at {depth} nested calls, with {bytes} bytes of local memory")]
    StackOverflow {
        /// Calls in progress.
        depth: usize,
        /// Local memory that their frames need.
        bytes: usize,
    },
    /// An indirect call of something other than a device function with those parameters.
    #[error("{address:#x} is not the address of a device function that takes these arguments")]
    InvalidCall {
        /// The address called.
        address: u64,
    },
    /// A branch index, barrier number, thread count or stack pointer that PTX does not allow.
    #[error("{value:#x} is not a valid {what}")]
    InvalidOperand {
        /// The operand's role.
        what: &'static str,
        /// Its value.
        value: u64,
    },
    /// A format for `vprintf` that CUDA does not document, or that takes more than 32 arguments.
    #[error("a GPU's `printf` does not support the format {0:?}")]
    InvalidFormat(String),
    /// Every remaining thread of a block waits for another.
    #[error("deadlock: all {waiting} remaining threads of the block wait, this one at {}",
        .barrier.map_or("a warp-wide instruction".into(), |id| format!("barrier {id}")))]
    Deadlock {
        /// The barrier that the reported thread waits at, or `None` if it waits for its warp.
        barrier: Option<u32>,
        /// Threads of the block that have not exited.
        waiting: u32,
    },
    /// A warp ran more than [`Config::step_limit`](field@crate::Config::step_limit) instructions.
    #[error("a warp passed the step limit of {limit} instructions")]
    StepLimit {
        /// The limit.
        limit: u64,
    },
    /// A launch that was refused. Nothing was queued, and the emulator stays usable.
    #[error("cannot launch `{kernel}`: {reason}")]
    InvalidLaunch {
        /// The kernel's name.
        kernel: String,
        /// The rule that the launch breaks, with its numbers.
        reason: String,
    },
    /// A bug in the emulator itself.
    #[error("the emulator failed: {0}")]
    Internal(String),
}

/// One access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// What it does.
    pub kind: AccessKind,
    /// The state space. For a generic address, the one that it points into.
    pub space: Space,
    /// The address within that space.
    pub address: u64,
    /// The number of bytes.
    pub width: u64,
}

/// What an [`Access`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AccessKind {
    /// A load, or the source of a copy.
    Read,
    /// A store, a fill, or the destination of a copy.
    Write,
    /// `atom` or `red`.
    Atomic,
}

/// A range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extent {
    /// The first address.
    pub address: u64,
    /// The length in bytes.
    pub bytes: u64,
}

impl Extent {
    /// How many bytes `access` starts before this range (negative) or ends after it (positive).
    fn distance(&self, access: &Access) -> i128 {
        let start = i128::from(access.address) - i128::from(self.address);
        if start < 0 {
            start
        } else {
            (start + i128::from(access.width) - i128::from(self.bytes)).max(0)
        }
    }
}

impl FaultKind {
    /// The access at fault, if one is.
    pub(crate) fn access(&self) -> Option<Access> {
        match *self {
            Self::OutOfBounds { access, .. }
            | Self::UseAfterFree { access, .. }
            | Self::DataRace(Race { access, .. })
            | Self::NotFullyChecked(access)
            | Self::Misaligned(access)
            | Self::ReadOnly(access)
            | Self::LocalAtomic(access)
            | Self::MissingWait(access)
            | Self::WrongPhase(access)
            | Self::StillRead(access)
            | Self::MissingProxyFence(access)
            | Self::ExitedBlock(access)
            | Self::Uninitialized(access) => Some(access),
            _ => None,
        }
    }
}

impl From<FaultKind> for Fault {
    fn from(kind: FaultKind) -> Self {
        Self {
            kind,
            site: None,
            other: None,
            element: None,
        }
    }
}

impl std::error::Error for Fault {}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = format!("{:?} {:?}", self.space, self.kind).to_lowercase();
        write!(f, "a {}-byte {what} at {:#x}", self.width, self.address)
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} bytes at {:#x}", self.bytes, self.address)
    }
}

struct Miss<'a>(&'a Access, &'a Option<Extent>);

impl fmt::Display for Miss<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(nearest) = self.1 else {
            return write!(f, ", far from any allocation");
        };
        match nearest.distance(self.0) {
            before @ ..0 => write!(f, ": it starts {} bytes before {nearest}", -before),
            after => write!(f, ": it ends {after} bytes after {nearest}"),
        }
    }
}

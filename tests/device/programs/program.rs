//! The steps of a program. One that names something which does not exist is passed over, so a
//! program is still one after any of its steps is deleted.

use std::fmt;
use std::ops::Range;

/// Names memory, a stream, an event or a graph. None is used twice.
pub type Id = usize;

pub const SIGNALS: usize = 3;

#[derive(Clone, PartialEq)]
pub struct Part {
    pub memory: Id,
    /// From its first element to its last.
    pub range: Range<usize>,
    /// For a block of a matrix: its rows, its columns, and the matrix's pitch.
    pub block: Option<[usize; 3]>,
}

impl Part {
    pub fn new(memory: Id, range: Range<usize>) -> Self {
        Self {
            memory,
            range,
            block: None,
        }
    }

    pub fn len(&self) -> usize {
        self.places().count()
    }

    /// Whether it has the element at this place in its memory.
    pub fn has(&self, place: usize) -> bool {
        let is_in_a_row = |[_, cols, pitch]: [usize; 3]| (place - self.range.start) % pitch < cols;
        self.range.contains(&place) && self.block.is_none_or(is_in_a_row)
    }

    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.range.clone().filter(|&place| self.has(place))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.memory == other.memory && self.places().any(|place| other.has(place))
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "m{}[{:?}]", self.memory, self.range)?;
        (self.block).map_or(Ok(()), |block| write!(f, " as {block:?}"))
    }
}

/// A kernel of [`warpsmith_fixtures::mixing`], with its mask if it takes one, or a transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Stir,
    Mix,
    Risk(u32),
    Spread(u32),
    Total,
    Tally,
    Copy,
    Fill,
}

impl Kind {
    pub fn is_kernel(self) -> bool {
        !matches!(self, Self::Copy | Self::Fill)
    }

    /// Whether its destination may be a block with gaps.
    pub fn writes_blocks(self) -> bool {
        !matches!(self, Self::Total | Self::Tally)
    }

    pub fn updates(self) -> bool {
        matches!(self, Self::Stir | Self::Mix | Self::Risk(_))
    }

    /// Whether one type of handle names both.
    pub fn is_like(self, other: Self) -> bool {
        self == other || (self.is_kernel() && other.is_kernel())
    }
}

#[derive(Clone, Debug)]
pub struct Op {
    pub kind: Kind,
    pub to: Part,
    pub from: Option<Part>,
    pub salt: u32,
    pub is_slow: bool,
    /// The grid and the block.
    pub shape: Option<(u32, u32)>,
}

impl Op {
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.from.iter().chain([&self.to])
    }

    pub fn has_memory_of(&self, other: &Self) -> bool {
        (&self.to, &self.from) == (&other.to, &other.from)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    If,
    IfElse,
    Switch,
    /// With its bound.
    While(u64),
}

#[derive(Clone, Debug)]
pub enum Node {
    Op(Op),
    /// See [`Step::Relay`].
    Relay(Op),
    /// A callback that logs this number.
    Call(u32),
    Join,
    /// An edge between two nodes of this body, by their places.
    Order(usize, usize),
    Signal(usize),
    Wait(usize),
    Child(Vec<Node>),
    Conditional(Form, Part, Vec<Vec<Node>>),
}

impl Node {
    pub fn bodies(&self) -> &[Vec<Self>] {
        match self {
            Self::Child(body) => std::slice::from_ref(body),
            Self::Conditional(.., bodies) => bodies,
            _ => &[],
        }
    }

    pub fn bodies_mut(&mut self) -> &mut [Vec<Self>] {
        match self {
            Self::Child(body) => std::slice::from_mut(body),
            Self::Conditional(.., bodies) => bodies,
            _ => &mut [],
        }
    }

    /// Its own memory, each part with whether it is written.
    pub fn uses(&self) -> Vec<(&Part, bool)> {
        match self {
            Self::Op(op) | Self::Relay(op) => {
                let reads = op.from.iter().map(|from| (from, false));
                reads.chain([(&op.to, true)]).collect()
            }
            Self::Conditional(_, condition, _) => vec![(condition, false)],
            _ => Vec::new(),
        }
    }
}

/// The nodes at every depth, each before those inside it.
pub fn flatten(nodes: &[Node]) -> Vec<&Node> {
    let mut all = Vec::new();
    for node in nodes {
        all.push(node);
        all.extend(node.bodies().iter().flat_map(|body| flatten(body)));
    }
    all
}

/// The launches, copies and fills at every depth. Steps name one by its place here.
pub fn ops(nodes: &mut [Node]) -> Vec<&mut Op> {
    let mut all = Vec::new();
    for node in nodes {
        match node {
            Node::Op(op) => all.push(op),
            _ => all.extend(node.bodies_mut().iter_mut().flat_map(|body| ops(body))),
        }
    }
    all
}

/// What the host waits for.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Stream(Id),
    Event(Id),
    Device,
}

/// Where a step takes a stream, that comes first.
#[derive(Clone, Debug)]
pub enum Step {
    NewStream(Id),
    /// Zeroed memory of this length.
    NewBuffer(Id, Id, usize),
    NewPinned(Id, usize),
    /// Drops whatever has this name.
    Drop(Id),
    Run(Id, Op),
    /// A copy through pinned memory, which a callback changes behind the runtime's back. So the
    /// result shows whether the callback ran in its place.
    Relay(Id, Op),
    /// A callback that logs a number, and then may panic.
    Call(Id, u32, bool),
    Write(Id, Part, u32),
    Read(Id, Part),
    /// Reads pinned memory through a guard, and with a salt changes it too.
    Guard(Id, Option<u32>),
    RecordEvent(Id, Id),
    WaitEvent(Id, Id),
    Synchronize(Target),
    Signal(Id, usize),
    /// A signal's event, and the name that it gets.
    SignalEvent(usize, Id),
    Record(Id, Vec<Node>),
    Replay(Id, Id),
    Upload(Id, Id),
    Set(Id, usize, Op),
    Enable(Id, usize, bool),
    /// With whether it may rebuild.
    Update(Id, Vec<Node>, bool),
}

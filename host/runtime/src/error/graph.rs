//! The rules of graphs, as errors. Nodes are named as in DOT.

use crate::driver;

/// A rule of graphs that a call would break. The recording or the graph is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum GraphError {
    #[error("the node is not in this graph: it is another recording's, or from before a rebuild")]
    ForeignNode,

    #[error("{then} cannot be made to follow {first}: {reason}")]
    Edge {
        first: String,
        then: String,
        reason: &'static str,
    },

    #[error("{within} cannot hold {what}")]
    Nesting {
        within: &'static str,
        what: &'static str,
    },

    #[error("a condition is one `u32`, and this has {len}")]
    ConditionLength { len: usize },

    #[error("a loop's bound must be at least 1 turn, and a switch needs at least 1 body")]
    NothingToRun,

    #[error(
        "the graph already gives or waits for signal `{signal}`. Within a graph, use `order` or `join`"
    )]
    SignalTwice { signal: String },

    #[error("signal `{signal}` has never been given: first replay a graph that gives it")]
    NeverSignalled { signal: String },

    #[error(
        "the graph waits for signal `{signal}`, which has not been given since its last replay, so the driver would skip the wait. Replay the graph that gives it first, or make the two one graph, or one a child graph of the other. For the first step of a chain, use `Stream::signal`"
    )]
    WaitBeforeSignal { signal: String },

    #[error(
        "the graph waits for signal `{awaited}`, from a graph that itself waits for this one's `{given}`. A wait sees only replays that were submitted before it, so a two-way handshake runs in the wrong order. Make the two one graph, or one a child graph of the other"
    )]
    Handshake { awaited: String, given: String },

    #[error("the graph uses pinned memory that the host holds: drop its guard before the replay")]
    HostHoldsMemory,

    #[error(
        "the captured calls allocate or free device memory, which a child graph cannot. Allocate first: for cuBLAS, with `cublasSetWorkspace`"
    )]
    CaptureAllocates,
}

/// Why a graph cannot be updated in place.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Refusal {
    #[error("the number of its nodes would go from {old} to {new}")]
    NodeCount { old: usize, new: usize },

    /// Kernels differ in kind if they have different numbers of tallies, or only one has a workspace.
    #[error("{old} would become {new}, which is of another kind or in another body")]
    NodeKind { old: String, new: String },

    #[error("{node} would copy between other kinds of memory")]
    MemoryKind { node: String },

    #[error("{then} would have to follow {first}, and an update cannot add an edge")]
    NewEdge { first: String, then: String },

    #[error(
        "{node} would race with {other} in a parallel branch, and an update cannot add an edge"
    )]
    Race { node: String, other: String },

    #[error(transparent)]
    Driver(driver::Error),
}

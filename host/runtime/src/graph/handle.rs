//! Handles of nodes, and how each finds its node.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;

/// Names a node in its [`Recording`](crate::Recording), in any that takes that one in, and in the
/// [`Graph`](crate::Graph) that is made or was last updated from it. Elsewhere it is an error.
#[doc(alias = "CUgraphNode")]
pub struct Node<Kind> {
    pub(super) recording: u64,
    pub(super) place: usize,
    kind: PhantomData<Kind>,
}

/// The recordings that some nodes came from.
pub(super) struct Origins {
    own: u64,
    /// The ones taken in, each with the place of its first node.
    pub nested: HashMap<u64, usize>,
}

impl<Kind> Node<Kind> {
    pub(super) fn new(recording: u64, place: usize) -> Self {
        Self {
            recording,
            place,
            kind: PhantomData,
        }
    }
}

impl Origins {
    pub fn new(own: u64) -> Self {
        Self {
            own,
            nested: HashMap::new(),
        }
    }

    /// The node's place among the `count` that these have.
    #[inline(always)]
    pub fn find<Kind>(&self, node: Node<Kind>, count: usize) -> Option<usize> {
        let first = match node.recording == self.own {
            true => Some(0),
            false => self.find_nested(node.recording),
        };
        // A recording may have grown since a graph was updated from it.
        let place = first.map(|first| first + node.place);
        place.filter(|&place| place < count)
    }

    #[cold]
    fn find_nested(&self, recording: u64) -> Option<usize> {
        self.nested.get(&recording).copied()
    }
}

impl<Kind> Clone for Node<Kind> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Kind> Copy for Node<Kind> {}

impl<Kind> fmt::Debug for Node<Kind> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({} of recording {})", self.place, self.recording)
    }
}

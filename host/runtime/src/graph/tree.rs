//! The recordings that one recording holds, at any depth.
//!
//! Each keeps its own list of nodes until a graph needs them in one. Moving them at every level would
//! take a time that grows with the square of the depth.

use std::collections::HashMap;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};

use super::handle::{Node, Origins};
use super::recorded::Recorded;

/// What one recording has besides its own nodes. Those name each other by their *index* among
/// themselves, while a handle has a node's *place*, which also counts the nodes inside earlier ones.
#[derive(Clone)]
pub struct Tree {
    /// A number that no other recording has.
    pub id: u64,
    nests: Nests,
    /// By their ids.
    held: HashMap<u64, Level>,
}

/// A recording that another holds.
#[derive(Clone)]
struct Level {
    nodes: Vec<Recorded>,
    nests: Nests,
}

/// Those of a recording's own nodes that have bodies, in order.
#[derive(Clone, Default)]
struct Nests(Vec<Nest>);

#[derive(Clone)]
struct Nest {
    index: usize,
    /// How many nodes are inside this one and those before it.
    inside: usize,
    bodies: Vec<u64>,
}

impl Nests {
    /// How many nodes are inside the first ones, for which `is_before` holds.
    fn inside(&self, is_before: impl Fn(&Nest) -> bool) -> usize {
        let before = &self.0[..self.0.partition_point(is_before)];
        before.last().map_or(0, |nest| nest.inside)
    }

    fn place(&self, index: usize) -> usize {
        index + self.inside(|nest| nest.index < index)
    }

    fn index(&self, place: usize) -> usize {
        place - self.inside(|nest| nest.index + nest.inside < place)
    }

    fn bodies(&self, index: usize) -> &[u64] {
        let found = self.0.binary_search_by_key(&index, |nest| nest.index);
        found.map_or(&[], |at| &self.0[at].bodies)
    }
}

/// One of the nodes that a recording has itself.
#[derive(Clone, Copy, PartialEq)]
pub struct Own {
    pub recording: u64,
    pub index: usize,
}

impl Tree {
    pub fn new() -> Self {
        static RECORDINGS: AtomicU64 = AtomicU64::new(0);
        Self {
            id: RECORDINGS.fetch_add(1, Ordering::Relaxed),
            nests: Nests::default(),
            held: HashMap::new(),
        }
    }

    /// Whether the recording's own nodes are all that it has.
    pub fn is_flat(&self) -> bool {
        self.nests.0.is_empty()
    }

    /// The place of the recording's own node with this index, or of the next that it will get.
    #[inline]
    pub fn place(&self, index: usize) -> usize {
        self.nests.place(index)
    }

    #[inline]
    pub fn handle<Kind>(&self, index: usize) -> Node<Kind> {
        Node::new(self.id, self.place(index))
    }

    pub fn find<Kind>(&self, node: Node<Kind>) -> Option<Own> {
        let nests = match node.recording == self.id {
            true => &self.nests,
            false => &self.held.get(&node.recording)?.nests,
        };
        Some(Own {
            recording: node.recording,
            index: nests.index(node.place),
        })
    }

    /// A node that was [found](Self::find), given the recording's own.
    pub fn node_mut<'a>(&'a mut self, own: &'a mut [Recorded], at: Own) -> &'a mut Recorded {
        let level = self.held.get_mut(&at.recording);
        &mut level.map_or(own, |level| &mut level.nodes)[at.index]
    }

    /// Takes in a recording that is to be a body.
    pub fn hold(&mut self, mut body: Self, nodes: Vec<Recorded>) {
        if body.held.len() > self.held.len() {
            mem::swap(&mut body.held, &mut self.held);
        }
        self.held.extend(body.held);
        let nests = body.nests;
        self.held.insert(body.id, Level { nodes, nests });
    }

    /// Notes that the recording's newest node has these bodies, with so many nodes at all depths.
    pub fn add_nest(&mut self, index: usize, bodies: Vec<u64>, count: usize) {
        self.nests.0.push(Nest {
            index,
            inside: self.nests.inside(|_| true) + count,
            bodies,
        });
    }

    /// The nodes of some bodies at all depths, but for one and all inside it.
    pub fn nodes_within(&self, bodies: &[u64], except: Option<Own>) -> Vec<&Recorded> {
        let (mut nodes, mut open) = (Vec::new(), Vec::from_iter(bodies.iter().rev()));
        while let Some(&recording) = open.pop() {
            let level = &self.held[&recording];
            for (index, node) in level.nodes.iter().enumerate() {
                if except != Some(Own { recording, index }) {
                    nodes.push(node);
                    open.extend(level.nests.bodies(index));
                }
            }
        }
        nodes
    }

    /// All nodes in one list, each followed by those inside it, and naming others by their places there.
    pub fn flatten(mut self, own: Vec<Recorded>) -> (Vec<Recorded>, Origins) {
        let mut origins = Origins::new(self.id);
        if self.is_flat() {
            return (own, origins);
        }
        let mut all = Vec::<Recorded>::with_capacity(self.place(own.len()));
        // The recordings that are under way or still to begin, each with its parent and first place.
        let mut open = vec![(own.into_iter().enumerate(), self.nests, None, 0)];
        while let Some((nodes, nests, parent, first)) = open.last_mut() {
            let Some((index, mut node)) = nodes.next() else {
                open.pop();
                continue;
            };
            (node.after.iter_mut()).for_each(|before| *before = *first + nests.place(*before));
            node.parent = *parent;
            node.has_default_edges |=
                parent.is_some_and(|(parent, _)| all[parent].has_default_edges);
            let (place, mut bodies) = (all.len(), Vec::new());
            all.push(node);

            let mut next = all.len();
            for (body, &id) in (0..).zip(nests.bodies(index)) {
                let Level { nodes, nests } = self.held.remove(&id).expect("a body has one parent");
                origins.nested.insert(id, next);
                let count = nests.place(nodes.len());
                let nodes = nodes.into_iter().enumerate();
                bodies.push((nodes, nests, Some((place, body)), next));
                next += count;
            }
            open.extend(bodies.into_iter().rev());
        }
        (all, origins)
    }
}

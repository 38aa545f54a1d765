//! A vector clock for a whole grid, as a tree whose nodes are shared between clocks.
//!
//! A copy costs nothing, and a join visits only the nodes that differ. So a counter that every block
//! passes through costs each of them a few nodes, however many there are.

use std::array::from_fn;
use std::sync::Arc;

use crate::alu::WARP;

/// Counts a block's synchronisations, from 1.
pub type Time = u64;

const DIGIT: u32 = WARP.ilog2();

/// A thread of a grid.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId {
    pub block: u32,
    pub thread: u32,
}

impl ThreadId {
    /// Its lane at level 0, its warp at level 1, and above that the digits of its block.
    fn digit(self, level: u32) -> usize {
        ((u64::from(self.block) << (2 * DIGIT) | u64::from(self.thread)) >> (level * DIGIT))
            as usize
            % WARP
    }
}

/// The memory in which a proxy fence has ordered accesses before those of `wgmma` and bulk copies.
#[derive(Clone, Copy)]
pub enum Proxy {
    Shared,
    Global,
}

/// For each thread, a time before which all of its accesses are known to have happened.
#[derive(Clone, Default)]
pub struct Clock {
    times: Tree,
    /// For each [`Proxy`], the same for those that such a fence is known to follow.
    fenced: [Tree; 2],
}

impl Clock {
    /// The level of the root in a grid of this many blocks.
    pub fn height(blocks: u64) -> u32 {
        let bits = (blocks - 1).checked_ilog2().map_or(0, |log| log + 1);
        1 + bits.min(u32::BITS).div_ceil(DIGIT)
    }

    /// Knows `lanes` of the warp of `id`, and `floor` of the rest of its block.
    pub fn of_warp(height: u32, id: ThreadId, floor: Time, lanes: [Time; WARP]) -> Self {
        Self {
            times: Tree::of_warp(height, id, floor, lanes),
            ..Self::default()
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.times.is_empty() && self.fenced.iter().all(Tree::is_empty)
    }

    pub fn get(&self, id: ThreadId) -> Time {
        self.times.get(id)
    }

    pub fn get_fenced(&self, proxy: Proxy, id: ThreadId) -> Time {
        self.fenced[proxy as usize].get(id)
    }

    /// Takes in all that `other` knows.
    pub fn join(&mut self, other: &Self) {
        self.times.join(&other.times);
        (self.fenced.iter_mut().zip(&other.fenced)).for_each(|(ours, theirs)| ours.join(theirs));
    }

    /// Takes in that a fence follows all that `other` knows.
    pub fn join_fenced(&mut self, proxy: Proxy, other: &Self) {
        self.fenced[proxy as usize].join(&other.times);
    }
}

/// A time for each thread.
#[derive(Clone, Default)]
struct Tree(Option<Arc<Node>>);

/// Only the very same tree is equal, so a comparison of nodes goes one level deep.
impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

#[derive(PartialEq)]
enum Node {
    Lanes([Time; WARP]),
    Group(Group),
}

#[derive(Clone, PartialEq)]
struct Group {
    level: u32,
    /// Holds for every thread below.
    floor: Time,
    children: [Tree; WARP],
}

impl Tree {
    fn of_warp(height: u32, id: ThreadId, floor: Time, lanes: [Time; WARP]) -> Self {
        (1..=height).fold(Self::new(Node::Lanes(lanes)), |child, level| {
            let mut children: [Self; WARP] = Default::default();
            children[id.digit(level)] = child;
            Self::new(Node::Group(Group {
                level,
                floor: if level == 1 { floor } else { 0 },
                children,
            }))
        })
    }

    fn new(node: Node) -> Self {
        Self(Some(Arc::new(node)))
    }

    fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn get(&self, id: ThreadId) -> Time {
        match self.0.as_deref() {
            None => 0,
            Some(Node::Lanes(times)) => times[id.digit(0)],
            Some(Node::Group(group)) => group.children[id.digit(group.level)]
                .get(id)
                .max(group.floor),
        }
    }

    fn join(&mut self, other: &Self) {
        if other.is_empty() || self == other {
            return;
        }
        let (Some(ours), Some(theirs)) = (self.0.as_deref(), other.0.as_deref()) else {
            return self.clone_from(other);
        };
        let joined = ours.join(theirs);
        // Sharing a node keeps later joins short.
        if joined == *theirs {
            self.clone_from(other);
        } else if joined != *ours {
            *self = Self::new(joined);
        }
    }
}

impl Node {
    fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Lanes(ours), Self::Lanes(theirs)) => {
                Self::Lanes(from_fn(|lane| ours[lane].max(theirs[lane])))
            }
            (Self::Group(ours), Self::Group(theirs)) => {
                let mut joined = ours.clone();
                joined.floor = ours.floor.max(theirs.floor);
                (joined.children.iter_mut().zip(&theirs.children))
                    .for_each(|(ours, theirs)| ours.join(theirs));
                Self::Group(joined)
            }
            _ => unreachable!("a launch's clocks have one height"),
        }
    }
}

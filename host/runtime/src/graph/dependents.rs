//! Which edges are programmatic: the later kernel is launched early, and waits on the device.
//!
//! Every thread of such a kernel first waits until those that it follows are over and their writes
//! are visible. So it cannot end before them either, and whatever follows it still follows them, as
//! with default edges. That holds only while each kernel behind such an edge runs, and is one that waits.

use super::recorded::{Kind, Recorded};
use crate::launch::Origin;

impl Recorded {
    /// Whether the node begins with a kernel, and all its kernels may have programmatic edges.
    pub fn may_overlap(&self) -> bool {
        // Foreign PTX may not wait. A node with attributes could not take the kernel that stands in for a
        // disabled one.
        !self.has_default_edges
            && (self.kernels.last()).is_some_and(|last| {
                !matches!(last.origin, Origin::Foreign(_)) && !last.config.has_attributes()
            })
    }
}

/// For each node, whether the edge that leaves it is programmatic.
///
/// The edges of a fork never are: one branch's waiting blocks would take the room of the others.
pub fn leaders(nodes: &[Recorded]) -> Vec<bool> {
    // The number of each node's successors, and whether the last may overlap.
    let mut successors = vec![(0_usize, false); nodes.len()];
    for node in nodes {
        for &before in &node.after {
            successors[before] = (successors[before].0 + 1, node.may_overlap());
        }
    }
    let leads = |(node, successors): (&Recorded, _)| {
        let ends_with_kernel = matches!(node.kind, Kind::Launch | Kind::Fill);
        successors == (1, true) && ends_with_kernel && node.may_overlap()
    };
    nodes.iter().zip(successors).map(leads).collect()
}

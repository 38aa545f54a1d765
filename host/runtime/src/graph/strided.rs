//! The nodes of a recording that have used memory with gaps.

use std::collections::HashMap;

use super::recorded::After;
use crate::sync::{Access, ByteSet};

/// For each allocation, by its key, each different view with gaps that later writes have not covered.
/// The time for a node grows with the number of those views, and not with their rows.
#[derive(Default)]
pub struct StridedUses(HashMap<usize, Vec<Users>>);

/// The nodes that have used some bytes in one way.
struct Users {
    bytes: ByteSet,
    access: Access,
    nodes: Vec<usize>,
}

impl StridedUses {
    /// Adds the nodes that conflict with an access to an allocation.
    #[inline]
    pub fn add_conflicts(&self, key: usize, bytes: &ByteSet, access: Access, after: &mut After) {
        for users in self.0.get(&key).into_iter().flatten() {
            if users.access.conflicts_with(access) && users.bytes.overlaps(bytes) {
                after.extend_from_slice(&users.nodes);
            }
        }
    }

    /// Each view, with how it was used and by which nodes.
    pub fn iter(&self) -> impl Iterator<Item = (&ByteSet, Access, &[usize])> {
        (self.0.values().flatten()).map(|users| (&users.bytes, users.access, &*users.nodes))
    }

    /// Records an access by a node that follows all that it conflicts with. For an access with
    /// no gaps, it only forgets the views that that covers.
    #[inline]
    pub fn record(&mut self, node: usize, key: usize, bytes: &ByteSet, access: Access) {
        if access == Access::Write
            && !self.0.is_empty()
            && let Some(all) = self.0.get_mut(&key)
        {
            all.retain(|users| !bytes.covers(&users.bytes));
        }
        if bytes.is_dense() {
            return;
        }
        let all = self.0.entry(key).or_default();
        match (all.iter_mut()).find(|users| (&users.bytes, users.access) == (bytes, access)) {
            Some(users) => users.nodes.push(node),
            None => all.push(Users {
                bytes: *bytes,
                access,
                nodes: vec![node],
            }),
        }
    }
}

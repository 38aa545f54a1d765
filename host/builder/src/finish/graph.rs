//! The search of a graph, whether of functions, blocks or values.

use std::collections::BTreeSet;

/// All that can be reached from these, themselves included.
pub fn closure<T: Copy + Ord, I: IntoIterator<Item = T>>(
    from: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> I,
) -> BTreeSet<T> {
    let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(from));
    while let Some(each) = open.pop() {
        if found.insert(each) {
            open.extend(next(each));
        }
    }
    found
}

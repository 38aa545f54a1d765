//! The collections of `alloc`.

use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};
use core::hash::Hash;
use core::mem::take;

use super::sequence::keys;
use crate::log::{Input, Log, see};

#[inline(never)]
fn heaps(keys: &[u16], log: &mut Log) {
    let mut heap = BinaryHeap::new();
    keys.iter().for_each(|&key| heap.push(key));
    see!(log; heap.as_slice(), heap.pop(), heap.peek_mut().map(|mut top| *top /= 2), heap.as_slice());
    // A short tail is sifted up, and for a long one the heap is built again.
    for tail in [keys.len() / 8, keys.len()] {
        heap.append(&mut BinaryHeap::from(keys[..tail].to_vec()));
        see!(log; heap.as_slice());
    }
    heap.retain(|key| key % 3 != 1);
    see!(log; heap.into_sorted_vec());
}

/// The sum of the places at which each key stands. A node holds 11 keys, so 12 make a second level and at
/// most 144 a third.
#[inline(never)]
fn tree(keys: &[u16]) -> BTreeMap<u16, usize> {
    let mut map = BTreeMap::new();
    for (at, &key) in keys.iter().enumerate() {
        *map.entry(key).or_insert(0) += at;
    }
    map
}

/// Logs what a change returns, and the collection after it. Each change is a function of its own, since the
/// driver is slow to compile one that holds them all.
#[inline(never)]
fn change<C: Hash, R: Hash>(
    log: &mut Log,
    text: &'static str,
    collection: &mut C,
    change: impl FnOnce(&mut C) -> R,
) {
    log.see(text, change(collection));
    contents(log, text, collection);
}

#[inline(never)]
fn contents(log: &mut Log, text: &'static str, collection: &impl Hash) {
    log.see(text, collection);
}

macro_rules! changes {
    ($log:ident, $name:ident = $collection:expr; $($change:expr),* $(,)?) => {
        $(change($log, stringify!($change), $collection, |$name| $change);)*
    };
}

fn trees(keys: &[u16], log: &mut Log) {
    let (mut whole, mut upper) = (tree(keys), BTreeMap::new());
    let middle = keys.get(keys.len() / 2).map_or(0, |&key| key);
    changes!(log, map = &mut whole;
        map.get(&middle).copied(), map.range(middle..).nth(1).map(|(key, _)| *key),
        map.range(..middle).next_back().map(|(key, _)| *key), upper = map.split_off(&middle),
        (upper.pop_first(), map.pop_last()), map.append(&mut upper),
        // Removal takes keys from neighbouring nodes, and merges nodes until the tree loses a level.
        keys.iter().step_by(2).filter_map(|key| map.remove(key)).sum::<usize>(),
        map.retain(|key, _| key % 5 == 0), take(map).into_iter().next_back(),
    );

    let [mut all, mut few] = [BTreeSet::<u16>::new(), BTreeSet::new()];
    changes!(log, set = &mut all; set.extend(keys));
    changes!(log, set = &mut few;
        set.extend(keys.iter().step_by(20).map(|key| key & !1)), all.intersection(set).count(),
        set.difference(&all).last().copied(), all.union(set).nth(9).copied(), set.is_subset(&all),
    );
}

/// A queue whose first `front` elements lie at the end of its buffer, which has room for `room` more.
#[inline(never)]
fn wrapped(keys: &[u16], front: usize, room: usize) -> VecDeque<u16> {
    let mut queue = VecDeque::with_capacity(keys.len() + room);
    queue.extend(&keys[front..]);
    keys[..front]
        .iter()
        .rev()
        .for_each(|&key| queue.push_front(key));
    queue
}

fn queues(keys: &[u16], log: &mut Log) {
    let len = keys.len();
    // What is moved depends on which part is the shorter, and on whether either fits the free room.
    for (front, room) in [
        (len / 4, 0),
        (len - len / 4, 2),
        (len / 3, len / 2),
        (len - len / 3, len / 2),
    ] {
        changes!(log, queue = &mut wrapped(keys, front, room);
            queue.make_contiguous().len(), queue.push_back(1), queue.insert(len / 2, 1), queue.remove(len / 3),
            queue.rotate_left(len / 3), queue.rotate_right(len / 5), queue.drain(len / 5..len / 2).next_back(),
            queue.retain(|key| key % 2 == 0), (queue.truncate(len / 2), queue.shrink_to_fit()),
            (queue.pop_front(), queue.partition_point(|&key| key < 40), queue.contains(&7)),
        );
    }
    let mut linked = LinkedList::from_iter(keys.iter().take(20).copied());
    changes!(log, list = &mut linked; list.split_off(list.len() / 2), list.push_front(1), list.pop_back());
}

/// Heaps, trees, queues and lists.
pub fn collections(input: Input, log: &mut Log) {
    let keys = keys(input);
    heaps(&keys, log);
    trees(&keys, log);
    queues(&keys[..keys.len().min(40)], log);
}

//! The collections of `alloc`.

use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};
use alloc::vec::Vec;

use super::sequence::{changed, keys};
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

/// A node holds 11 keys, so 12 make a second level and at most 144 a third.
#[inline(never)]
fn trees(keys: &[u16], log: &mut Log) {
    let mut map = BTreeMap::new();
    for (at, &key) in keys.iter().enumerate() {
        *map.entry(key).or_insert(0) += at;
    }
    let middle = keys.get(keys.len() / 2).map_or(0, |&key| key);
    see!(log; &map, map.get(&middle), map.range(middle..).nth(1), map.range(..middle).next_back());
    let mut upper = map.split_off(&middle);
    see!(log; &upper, upper.pop_first(), map.pop_last());
    map.append(&mut upper);
    // Removal takes keys from neighbouring nodes, and merges nodes until the tree loses a level.
    let removed = keys.iter().step_by(2).filter_map(|key| map.remove(key));
    see!(log; removed.sum::<usize>(), &map);
    map.retain(|key, _| key % 5 == 0);
    see!(log; map.into_iter().next_back());

    let [mut all, mut few] = [BTreeSet::new(), BTreeSet::new()];
    all.extend(keys);
    few.extend(keys.iter().step_by(20).map(|key| key & !1));
    see!(log; all.intersection(&few).count(), few.difference(&all).last(), all.union(&few).nth(9), few.is_subset(&all));
}

#[inline(never)]
fn queues(keys: &[u16], log: &mut Log) {
    let len = keys.len();
    // A clone would start at its buffer's start, so each change gets a queue that wraps around afresh.
    let wrapped = |front: usize, room: usize| {
        let mut queue = VecDeque::with_capacity(len + room);
        queue.extend(&keys[front..]);
        keys[..front]
            .iter()
            .rev()
            .for_each(|&key| queue.push_front(key));
        queue
    };
    // What is moved depends on which part is the shorter, and on whether either fits the free room.
    for (front, room) in [
        (len / 4, 0),
        (len - len / 4, 2),
        (len / 3, len / 2),
        (len - len / 3, len / 2),
    ] {
        macro_rules! each {
            ($queue:ident; $($change:expr),* $(,)?) => {$({
                let mut $queue: VecDeque<u16> = wrapped(front, room);
                let result = $change;
                log.see(stringify!($change), (result, $queue.as_slices()));
            })*};
        }
        each!(queue;
            queue.make_contiguous().len(), queue.push_back(1), queue.insert(len / 2, 1), queue.remove(len / 3),
            queue.rotate_left(len / 3), queue.rotate_right(len / 5), queue.drain(len / 5..len / 2).last(),
            queue.retain(|key| key % 2 == 0), (queue.truncate(len / 2), queue.shrink_to_fit()),
            (queue.pop_front(), queue.partition_point(|&key| key < 40), queue.contains(&7)),
        );
    }
    let list = LinkedList::from_iter(keys.iter().take(20).copied());
    changed!(log, list; Vec::from_iter(list.split_off(list.len() / 2)), (list.push_front(1), list.pop_back()));
}

/// Heaps, trees, queues and lists.
pub fn collections(input: Input, log: &mut Log) {
    let keys = keys(input);
    heaps(&keys, log);
    trees(&keys, log);
    queues(&keys[..keys.len().min(40)], log);
}

//! Happens-before: what each thread of a block is known to come after.
//!
//! Barriers and warp syncs, which most kernels stop at, are a time each. Only fences, ordered
//! atomics and barriers for part of a block need a [`Clock`].

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::clock::{Clock, Proxy, ThreadId, Time};
use crate::alu::{WARP, lanes};
use crate::program::{Ordering, Scope};

#[derive(Default)]
pub struct Order {
    block: u32,
    height: u32,
    /// The time of an access that is made now.
    pub now: Time,
    /// When the whole block last met, and what its threads knew between them then.
    barrier: Time,
    known: Clock,
    /// Whether a thread has run a `membar` since then.
    has_new_legacy_fence: bool,
    warps: Vec<WarpOrder>,
    /// By thread and generic address: what it has released there, which its later writes there
    /// release again, and what it has seen there, which its next acquire there takes in.
    released: HashMap<(u32, u64), Scoped>,
    seen: HashMap<(u32, u64), Scoped>,
}

/// What one warp came after at one moment.
pub struct Outlook {
    block: u32,
    times: [Time; 2],
    known: Clock,
    warp: (usize, WarpOrder),
}

impl Outlook {
    /// About the size of the tables that no earlier outlook shares, if it has just been taken.
    #[inline]
    pub fn new_bytes(&self) -> usize {
        /// For the nodes of each lane's clocks.
        const CLOCKS: usize = WARP << 10;
        fn bytes<T>(table: Option<&Arc<T>>, more: usize) -> usize {
            // The other holder is the order itself.
            (table.filter(|it| Arc::strong_count(it) == 2)).map_or(0, |_| size_of::<T>() + more)
        }
        let WarpOrder { mates, threads, .. } = &self.warp.1;
        bytes(mates.as_ref(), 0) + bytes(threads.as_ref(), CLOCKS)
    }
}

/// An [`Outlook`] shares its tables until they change.
#[derive(Clone, Default)]
struct WarpOrder {
    /// When all its lanes last met.
    whole: Time,
    /// What each lane knows of each other, once only some of them have met.
    mates: Option<Arc<[[Time; WARP]; WARP]>>,
    threads: Option<Arc<[Thread; WARP]>>,
}

#[derive(Clone, Default)]
struct Thread {
    known: Clock,
    /// What its relaxed reads have seen, and its next fence will acquire.
    seen: Scoped,
    /// What it knew at its last fence, and its relaxed writes will release.
    fenced: Scoped,
    was_legacy_fence: bool,
}

/// A clock for each scope.
#[derive(Clone, Default)]
struct Scoped {
    block: Clock,
    device: Clock,
}

impl Scoped {
    fn join(&mut self, other: &Self) {
        self.block.join(&other.block);
        self.device.join(&other.device);
    }

    /// Moves what an acquire in `scope` can take to `known`.
    fn acquire(&mut self, scope: Scope, known: &mut Clock) {
        known.join(&std::mem::take(&mut self.block));
        if scope == Scope::Device {
            known.join(&std::mem::take(&mut self.device));
        }
    }
}

/// What has been released through each generic address.
#[derive(Default)]
pub struct Flags(HashMap<u64, Flag>);

impl Flags {
    /// A store ends the chain of updates that passes a release on.
    pub fn overwrite(&mut self, addresses: Range<u64>) {
        if !self.0.is_empty() {
            addresses.for_each(|address| drop(self.0.remove(&address)));
        }
    }
}

#[derive(Default)]
struct Flag {
    /// For readers in the block that released it.
    blocks: HashMap<u32, Clock>,
    device: Clock,
    is_legacy: bool,
}

impl WarpOrder {
    fn threads(&mut self) -> &mut [Thread; WARP] {
        Arc::make_mut(self.threads.get_or_insert_default())
    }

    /// What the lanes in `mask` have acquired between them.
    fn known(&self, mask: u32) -> Clock {
        let mut all = Clock::default();
        if let Some(threads) = &self.threads {
            lanes(mask).for_each(|lane| all.join(&threads[lane].known));
        }
        all
    }

    fn learn(&mut self, mask: u32, clock: &Clock) {
        if !clock.is_empty() {
            let threads = self.threads();
            lanes(mask).for_each(|lane| threads[lane].known.join(clock));
        }
    }
}

/// CUDA C++ has every thread write and `__threadfence()`, and one of them set a flag after a barrier.
/// So threads that meet pass on what their legacy fences hold.
fn share_fences(warps: &mut [WarpOrder], mask: u32) {
    let mut all = Scoped::default();
    for threads in warps.iter().filter_map(|warp| warp.threads.as_ref()) {
        let met = lanes(mask).map(|lane| &threads[lane]);
        (met.filter(|thread| thread.was_legacy_fence)).for_each(|thread| all.join(&thread.fenced));
    }
    if all.block.is_empty() {
        return;
    }
    for warp in warps {
        for lane in lanes(mask) {
            let thread = &mut warp.threads()[lane];
            thread.fenced.join(&all);
            thread.was_legacy_fence = true;
        }
    }
}

impl Order {
    pub fn new(block: u32, blocks: u64, warps: usize) -> Self {
        Self {
            block,
            height: Clock::height(blocks),
            now: 1,
            warps: (0..warps).map(|_| WarpOrder::default()).collect(),
            ..Self::default()
        }
    }

    pub fn id(&self, thread: u32) -> ThreadId {
        ThreadId {
            block: self.block,
            thread,
        }
    }

    pub fn outlook(&self, warp: usize) -> Outlook {
        Outlook {
            block: self.block,
            times: [self.now, self.barrier],
            known: self.known.clone(),
            warp: (warp, self.warps[warp].clone()),
        }
    }

    /// From now on it answers for that warp as its own order did then, and for no other.
    pub fn take_on(&mut self, outlook: Outlook) {
        let (index, warp) = outlook.warp;
        (self.block, [self.now, self.barrier], self.known) =
            (outlook.block, outlook.times, outlook.known);
        self.warps
            .resize_with(self.warps.len().max(index + 1), WarpOrder::default);
        self.warps[index] = warp;
    }

    /// When the whole block last met.
    pub fn barrier(&self) -> Time {
        self.barrier
    }

    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    fn thread(&mut self, thread: u32) -> &mut Thread {
        &mut self.warps[thread as usize / WARP].threads()[thread as usize % WARP]
    }

    /// Whether what `other` did at `time` happens before what `thread` does now.
    #[inline]
    pub fn is_before(&self, other: ThreadId, time: Time, thread: u32) -> bool {
        let is_near = other.block == self.block;
        if is_near && (time < self.barrier || other.thread == thread) {
            return true;
        }
        let (warp, lane) = (&self.warps[thread as usize / WARP], thread as usize % WARP);
        let has_met =
            |mates: &[[Time; WARP]; WARP]| time < mates[lane][other.thread as usize % WARP];
        is_near
            && other.thread ^ thread < WARP as u32
            && (time < warp.whole || warp.mates.as_deref().is_some_and(has_met))
            || !self.known.is_empty() && time < self.known.get(other)
            || (warp.threads.as_ref()).is_some_and(|all| time < all[lane].known.get(other))
    }

    /// Whether a proxy fence lies between them too.
    pub fn is_fenced(&self, proxy: Proxy, other: ThreadId, time: Time, thread: u32) -> bool {
        let own = self.warps[thread as usize / WARP].threads.as_ref();
        time < self.known.get_fenced(proxy, other)
            || own.is_some_and(|all| {
                time < all[thread as usize % WARP].known.get_fenced(proxy, other)
            })
    }

    /// Whether it happens before what every thread of this block does from now on.
    pub fn is_before_all(&self, other: ThreadId, time: Time) -> bool {
        other.block == self.block && time < self.barrier || time < self.known.get(other)
    }

    /// Every thread has reached a barrier, or has exited.
    pub fn sync_block(&mut self) {
        self.barrier = self.tick();
        if std::mem::take(&mut self.has_new_legacy_fence) {
            share_fences(&mut self.warps, u32::MAX);
        }
        for threads in self
            .warps
            .iter_mut()
            .filter_map(|warp| warp.threads.as_mut())
        {
            for thread in Arc::make_mut(threads) {
                self.known.join(&std::mem::take(&mut thread.known));
            }
        }
    }

    /// The lanes in `mask` meet. It has those that a ragged warp lacks.
    pub fn sync_warp(&mut self, warp: usize, mask: u32) {
        let now = self.tick();
        self.share_acquired(warp, mask);
        if self.has_new_legacy_fence {
            share_fences(&mut self.warps[warp..=warp], mask);
        }
        let warp = &mut self.warps[warp];
        if mask == u32::MAX {
            warp.whole = now;
        } else {
            let (mates, mut row) = (Arc::make_mut(warp.mates.get_or_insert_default()), [0; WARP]);
            for lane in lanes(mask) {
                row = std::array::from_fn(|other| row[other].max(mates[lane][other]));
                row[lane] = now;
            }
            lanes(mask).for_each(|lane| mates[lane] = row);
        }
    }

    /// Cooperative groups have one lane acquire, and tell the others by a shuffle. That does not
    /// order the lanes' own accesses.
    pub fn share_acquired(&mut self, warp: usize, mask: u32) {
        let warp = &mut self.warps[warp];
        warp.learn(mask, &warp.known(mask));
    }

    /// What a warp brings to a barrier that is for only some warps.
    pub fn arrive(&mut self, warp: usize) -> Clock {
        let (now, id) = (self.tick(), self.id((warp * WARP) as u32));
        let mut clock = Clock::of_warp(self.height, id, 0, [now; WARP]);
        clock.join(&self.warps[warp].known(u32::MAX));
        clock
    }

    /// A warp leaves such a barrier, with what all brought to it.
    pub fn leave(&mut self, warp: usize, clock: &Clock) {
        self.warps[warp].learn(u32::MAX, clock);
    }

    /// Has `released` hold all that `thread` comes after, in `scope` and below.
    fn release(&mut self, thread: u32, scope: Scope, released: &mut Scoped) {
        let (now, lane) = (self.tick(), thread as usize % WARP);
        let warp = &self.warps[thread as usize / WARP];
        let mates = warp.mates.as_ref().map_or([0; WARP], |mates| mates[lane]);
        let mut times = mates.map(|time| time.max(warp.whole));
        times[lane] = now;
        let mut clock = Clock::of_warp(self.height, self.id(thread), self.barrier, times);
        clock.join(&self.known);
        clock.join(&warp.known(1 << lane));
        if scope == Scope::Device {
            released.device = clock.clone();
        }
        released.block = clock;
    }

    /// What an arrival at an mbarrier or at the cluster's barrier passes on, whatever its scope.
    pub fn released(&mut self, thread: u32, releases: bool) -> Clock {
        let mut released = self.thread(thread).fenced.clone();
        if releases {
            self.release(thread, Scope::Block, &mut released);
        }
        released.block
    }

    /// Lanes find that a phase of such a barrier is over.
    pub fn acquire(&mut self, warp: usize, mask: u32, clock: &Clock, acquires: bool) {
        match acquires {
            true => self.warps[warp].learn(mask, clock),
            false => {
                lanes(mask).for_each(|lane| self.warps[warp].threads()[lane].seen.block.join(clock))
            }
        }
    }

    /// `spaces` says for each [`Proxy`] whether the fence is for it.
    pub fn proxy_fence(&mut self, thread: u32, spaces: [bool; 2]) {
        for (proxy, _) in [Proxy::Shared, Proxy::Global]
            .into_iter()
            .zip(spaces)
            .filter(|it| it.1)
        {
            let before = self.released(thread, true);
            self.thread(thread).known.join_fenced(proxy, &before);
        }
    }

    pub fn fence(&mut self, thread: u32, ordering: Ordering) {
        let own = self.thread(thread);
        if ordering.acquires {
            own.seen.acquire(ordering.scope, &mut own.known);
        }
        if ordering.releases {
            own.was_legacy_fence = ordering.is_legacy;
            let mut fenced = std::mem::take(&mut own.fenced);
            self.release(thread, ordering.scope, &mut fenced);
            self.thread(thread).fenced = fenced;
            self.has_new_legacy_fence |= ordering.is_legacy;
        }
    }

    /// An atomic read of `address`.
    pub fn read(&mut self, flags: &Flags, address: u64, thread: u32, ordering: Ordering) {
        if ordering.acquires
            && let Some(seen) = self.seen.get_mut(&(thread, address))
        {
            let own = &mut self.warps[thread as usize / WARP].threads()[thread as usize % WARP];
            seen.acquire(ordering.scope, &mut own.known);
        }
        let Some(flag) = flags.0.get(&address) else {
            return;
        };
        let far = (ordering.scope == Scope::Device).then_some(&flag.device);
        let mut found = Scoped {
            block: flag.blocks.get(&self.block).cloned().unwrap_or_default(),
            device: far.cloned().unwrap_or_default(),
        };
        let own = self.thread(thread);
        // CUDA C++ from before the memory model has a fence only on the writer's side.
        if ordering.acquires || ordering.is_legacy && flag.is_legacy {
            found.acquire(ordering.scope, &mut own.known);
        } else {
            own.seen.join(&found);
            self.seen.entry((thread, address)).or_default().join(&found);
        }
    }

    /// An atomic write to `address`. It adds to what is released there.
    pub fn write(&mut self, flags: &mut Flags, address: u64, thread: u32, ordering: Ordering) {
        let own = self.warps[thread as usize / WARP].threads.as_ref();
        let (mut released, is_legacy) = own.map_or_else(Default::default, |threads| {
            let own = &threads[thread as usize % WARP];
            (own.fenced.clone(), own.was_legacy_fence)
        });
        if let Some(earlier) = self.released.get(&(thread, address)) {
            released.join(earlier);
        }
        if ordering.releases {
            self.release(thread, ordering.scope, &mut released);
            self.released.insert((thread, address), released.clone());
        }
        if released.block.is_empty() {
            return;
        }
        let flag = flags.0.entry(address).or_default();
        flag.is_legacy = is_legacy;
        flag.blocks
            .entry(self.block)
            .or_default()
            .join(&released.block);
        if ordering.scope == Scope::Device {
            flag.device.join(&released.device);
        }
    }
}

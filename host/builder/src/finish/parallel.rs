//! Finishes several modules at once.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, panic, thread};

/// `map`, on as many threads as cargo gives a build script, or else as there are cores.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    // As much as rustc gives LLVM.
    const STACK: usize = 8 << 20;
    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
    let jobs: usize = jobs.unwrap_or_else(|| thread::available_parallelism().map_or(1, Into::into));
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        Vec::from_iter(turns.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    thread::scope(|scope| {
        let spawn = |_| {
            thread::Builder::new()
                .stack_size(STACK)
                .spawn_scoped(scope, take_turns)
                .ok()
        };
        let helpers: Vec<_> = (1..jobs.min(items.len())).filter_map(spawn).collect();
        let mut results = BTreeMap::from_iter(take_turns());
        for helper in helpers {
            results.extend(
                helper
                    .join()
                    .unwrap_or_else(|payload| panic::resume_unwind(payload)),
            );
        }
        results.into_values().collect()
    })
}

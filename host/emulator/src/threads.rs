//! Shares the machine's cores among all the emulators of a process, such as those of tests that run side by side.

use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
/// The long launches under way, and the threads that help them.
static BUSY: AtomicUsize = AtomicUsize::new(0);

/// Stands for the core that a long launch keeps busy, and finds it others.
pub struct Crew(());

/// The calling thread, and some helpers.
pub struct Team {
    helpers: usize,
}

impl Crew {
    pub fn new() -> Self {
        BUSY.fetch_add(1, Relaxed);
        Self(())
    }

    /// As many `threads` as [`Config::threads`](field@crate::Config::threads) says, for at `most` so many jobs.
    pub fn team(&self, threads: usize, most: usize) -> Team {
        let mut helpers = 0;
        BUSY.update(Relaxed, Relaxed, |busy| {
            let wanted = threads
                .checked_sub(1)
                .unwrap_or_else(|| CORES.saturating_sub(busy));
            helpers = wanted
                .min(most.saturating_sub(1))
                .min(crate::limits::THREADS - 1);
            busy + helpers
        });
        Team { helpers }
    }
}

impl Team {
    pub fn threads(&self) -> usize {
        1 + self.helpers
    }

    /// Calls `work` on each thread, and waits for all. It does without a thread that the system refuses.
    pub fn run(self, work: impl Fn() + Sync) {
        thread::scope(|scope| {
            let helpers = Vec::from_iter((0..self.helpers).filter_map(|_| {
                let helper = thread::Builder::new().name("warpsmith-emulator".into());
                helper.spawn_scoped(scope, &work).ok()
            }));
            work();
            // The scope itself would put its own message in the place of a helper's.
            for helper in helpers {
                helper.join().unwrap_or_else(|panic| resume_unwind(panic));
            }
        });
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Relaxed);
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        BUSY.fetch_sub(self.helpers, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // No input is known to make a helper panic, so this cannot be a test of the public API.
    #[test]
    fn a_helper_s_panic_keeps_its_message() {
        let (team, caller) = (Crew::new().team(3, 3), thread::current().id());
        let run = || team.run(|| assert!(thread::current().id() == caller, "a bug"));
        let panic = std::panic::catch_unwind(run).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"a bug"));
    }
}

//! Finishes several modules at once.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, mpsc};
use std::{panic, thread};

use jobserver::Client;

use crate::script;

/// In a build script, cargo's job tokens. Elsewhere, one for each core but the caller's.
static TOKENS: LazyLock<Option<Client>> = LazyLock::new(|| {
    #[allow(unsafe_code)]
    // SAFETY: cargo has opened these descriptors for the build script, and the client copies them.
    let cargos = script::out_dir().and_then(|_| unsafe { Client::from_env() });
    cargos.or_else(|| Client::new(cores() - 1).ok())
});

fn cores() -> usize {
    thread::available_parallelism().map_or(1, Into::into)
}

/// `map`, on this thread and on one more for each job token that can be had meanwhile.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    with_tokens(TOKENS.clone(), cores(), items, work)
}

fn with_tokens<T: Sync, R: Send>(
    client: Option<Client>,
    most_threads: usize,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    // As much as rustc gives LLVM.
    const STACK: usize = 8 << 20;
    let next = AtomicUsize::new(0);
    let take_items = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        Vec::from_iter(indices.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    let (sender, tokens) = mpsc::channel();
    let tokens = Mutex::new(tokens);
    let with_token = || {
        let _token: jobserver::Acquired = Result::ok(tokens.lock().ok()?.recv().ok()?)?;
        Some(take_items())
    };
    thread::scope(|scope| {
        let hand_over = move |token| _ = sender.send(token);
        let requests = client.and_then(|client| client.into_helper_thread(hand_over).ok());
        let spawn = |_| {
            requests.as_ref()?.request_token();
            let helper = thread::Builder::new().stack_size(STACK);
            helper.spawn_scoped(scope, with_token).ok()
        };
        let helpers: Vec<_> = (1..most_threads.min(items.len()))
            .filter_map(spawn)
            .collect();
        let mut results = BTreeMap::from_iter(take_items());
        // This closes the channel, and so ends the helpers that are still waiting.
        drop(requests);
        for helper in helpers {
            let done = helper.join();
            results.extend(
                done.unwrap_or_else(|payload| panic::resume_unwind(payload))
                    .unwrap_or_default(),
            );
        }
        results.into_values().collect()
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn each_further_thread_holds_a_token_and_gives_it_back() {
        for tokens in [0, 2] {
            let client = Client::new(tokens).unwrap();
            // No item ends until every thread that should be at work has one.
            let all_at_work = Barrier::new(tokens + 1);
            let done = with_tokens(Some(client.clone()), 8, &Vec::from_iter(0..12), |&item| {
                all_at_work.wait();
                (item, thread::current().id())
            });
            let (items, threads): (Vec<_>, HashSet<_>) = done.into_iter().unzip();
            assert_eq!((items, threads.len()), (Vec::from_iter(0..12), tokens + 1));
            assert_eq!(client.available().unwrap(), tokens);
        }
    }
}

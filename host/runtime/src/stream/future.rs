//! Waits that do not block: futures, and the thread that wakes them.
//!
//! The thread polls events. A host callback would wake a future sooner, but it stalls its stream.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::{Event, Result, backend, lock};

/// An [`Event`] as a future, for any executor: `stream.record()?.await?`.
///
/// It gives what [`Event::synchronize`] would. Dropping or leaking it cancels nothing: the work
/// goes on, and keeps its memory.
#[must_use = "futures do nothing unless they are polled"]
pub struct Completion {
    event: Event,
    watch: Option<Arc<Watch>>,
}

struct Watch {
    event: Arc<backend::Event>,
    /// `None` once the task has been woken.
    waker: Mutex<Option<Waker>>,
}

/// The watches that the polling thread has yet to take, and that thread, while there is one.
static WATCHER: Mutex<(Vec<Weak<Watch>>, Option<Thread>)> = Mutex::new((Vec::new(), None));

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion {
            event: self,
            watch: None,
        }
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        // The waker is renewed before the event is asked, so that work which finishes in between
        // wakes this task.
        self.watch.take_if(|watch| match &mut *lock(&watch.waker) {
            Some(waker) => {
                waker.clone_from(context.waker());
                false
            }
            // The task was woken for an error, which may have passed, so the event is watched anew.
            None => true,
        });
        if self.event.is_done()? {
            return Poll::Ready(Ok(()));
        }
        if self.watch.is_none() {
            let watch = Arc::new(Watch {
                event: Arc::clone(&self.event.raw),
                waker: Mutex::new(Some(context.waker().clone())),
            });
            if start_watching(&watch) {
                self.watch = Some(watch);
            } else {
                context.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }
}

/// Hands a watch to the polling thread. Returns `false` if no thread can be started.
fn start_watching(watch: &Arc<Watch>) -> bool {
    let (fresh, watcher) = &mut *lock(&WATCHER);
    if watcher.is_none() {
        let builder = thread::Builder::new().name("warpsmith-futures".to_owned());
        *watcher = builder.spawn(serve).ok().map(|new| new.thread().clone());
    }
    let Some(watcher) = watcher else { return false };
    fresh.push(Arc::downgrade(watch));
    watcher.unpark();
    true
}

fn serve() {
    let (mut watched, mut since) = (Vec::new(), Instant::now());
    loop {
        {
            let (fresh, watcher) = &mut *lock(&WATCHER);
            if !fresh.is_empty() {
                watched.append(fresh);
                since = Instant::now();
            } else if watched.is_empty() {
                *watcher = None;
                return;
            }
        }
        // An executor's panic must not leave the other futures waiting.
        watched.retain(|watch| catch_unwind(AssertUnwindSafe(|| look(watch))).unwrap_or(false));
        thread::park_timeout(pause(since.elapsed()));
    }
}

/// Wakes a future whose work has finished or faulted. Returns whether it is still waiting.
fn look(watch: &Weak<Watch>) -> bool {
    let Some(watch) = watch.upgrade() else {
        return false;
    };
    let is_waiting = matches!(watch.event.is_done(), Ok(false));
    if !is_waiting {
        let waker = lock(&watch.waker).take();
        waker.into_iter().for_each(Waker::wake);
    }
    is_waiting
}

/// How long to sleep between two looks at an event: never much of what has been waited so far.
pub fn pause(waited: Duration) -> Duration {
    (waited / 16).min(Duration::from_millis(1))
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Completion").field(&self.event).finish()
    }
}

//! Refuses a replay whose waits the driver would skip.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::recorded::{Kind, Recorded};
use crate::{GraphError, Signal, backend};

/// The signals that a graph waits for, each with the times that it had been given at the last replay.
#[derive(Default)]
pub struct Waits {
    current: Vec<(Signal, AtomicU64)>,
    /// Those from before an update, which another update may bring back. Each is named by its
    /// event, which no other signal has.
    former: Vec<(Weak<backend::Event>, u64)>,
    /// Whether the graph gives a signal before its first wait, as one that asks for an answer does.
    gives_first: bool,
}

impl Waits {
    /// For the nodes of a graph that had these waits.
    pub fn renewed(&self, nodes: &[Recorded]) -> Arc<Self> {
        let current = (self.current.iter())
            .map(|(signal, seen)| (Arc::downgrade(signal.raw()), seen.load(Relaxed)));
        let mut waits = Self {
            former: current.chain(self.former.iter().cloned()).collect(),
            ..Self::default()
        };
        waits.former.retain(|(event, _)| event.strong_count() > 0);
        let mut given = Vec::new();
        for node in nodes {
            match &node.kind {
                Kind::Wait(signal) => {
                    let event = Arc::as_ptr(signal.raw());
                    let known = (waits.former.iter()).position(|(old, _)| old.as_ptr() == event);
                    let seen = known.map_or(0, |known| waits.former.swap_remove(known).1);
                    waits.current.push((signal.clone(), seen.into()));
                }
                Kind::Signal(signal) => {
                    waits.gives_first |= waits.current.is_empty();
                    given.push(signal);
                }
                _ => {}
            }
        }
        let waits = Arc::new(waits);
        given.iter().for_each(|signal| signal.add_giver(&waits));
        waits
    }

    pub fn signals(&self) -> impl Iterator<Item = &Signal> {
        self.current.iter().map(|(signal, _)| signal)
    }

    /// Those that have not been given since the last replay.
    fn unmet(&self) -> impl Iterator<Item = &Signal> {
        let waits = self.current.iter();
        let unmet = waits.filter(|(signal, seen)| signal.times_given() == seen.load(Relaxed));
        unmet.map(|(signal, _)| signal)
    }

    /// Fails unless the graph can be replayed now.
    pub fn check(self: &Arc<Self>) -> Result<(), GraphError> {
        let Some(awaited) = self.unmet().next() else {
            return Ok(());
        };
        // Follows what each giver is itself held up by, to see whether that leads back here.
        // A ring in which every graph waits first is only a chain of steps that has not started.
        let (mut open, mut visited) = (vec![(awaited.clone(), false)], Vec::new());
        while let Some((signal, has_asker)) = open.pop() {
            for giver in signal.givers() {
                let has_asker = has_asker || giver.gives_first;
                if Arc::ptr_eq(&giver, self) && has_asker {
                    return Err(GraphError::Handshake {
                        awaited: awaited.name().to_owned(),
                        given: signal.name().to_owned(),
                    });
                }
                if !visited.iter().any(|known| Arc::ptr_eq(known, &giver)) {
                    open.extend(giver.unmet().map(|next| (next.clone(), has_asker)));
                    visited.push(giver);
                }
            }
        }
        let signal = awaited.name().to_owned();
        Err(GraphError::WaitBeforeSignal { signal })
    }

    pub fn mark_replayed(&self) {
        (self.current.iter()).for_each(|(signal, seen)| seen.store(signal.times_given(), Relaxed));
    }
}

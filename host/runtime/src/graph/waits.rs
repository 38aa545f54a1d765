//! Refuses a replay whose waits the driver would skip.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::recorded::{Kind, Recorded};
use crate::signal::WeakSignal;
use crate::{GraphError, Signal};

/// The signals that a graph waits for, each with the times that it had been given at the last replay.
#[derive(Default)]
pub struct Waits {
    current: Vec<(Signal, AtomicU64)>,
    /// Those from before an update, which another update may bring back.
    former: Vec<(WeakSignal, u64)>,
    /// Whether the graph gives a signal before its first wait, as one that asks for an answer does.
    gives_first: bool,
}

impl Waits {
    /// For the nodes of a graph that had these waits.
    pub fn renewed(&self, nodes: &[Recorded]) -> Arc<Self> {
        let current = self.current.iter();
        let current = current.map(|(signal, seen)| (signal.downgrade(), seen.load(Relaxed)));
        let mut waits = Self {
            former: current.chain(self.former.iter().cloned()).collect(),
            ..Self::default()
        };
        waits.former.retain(|(signal, _)| signal.is_alive());
        let mut given = Vec::new();
        for node in nodes {
            match &node.kind {
                Kind::Wait(signal) => {
                    let known = waits.former.iter().position(|(old, _)| old.is(signal));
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
        // Follows what each giver is held up by in its turn, to see whether that leads back here.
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

    pub fn note_replay(&self) {
        (self.current.iter()).for_each(|(signal, seen)| seen.store(signal.times_given(), Relaxed));
    }
}

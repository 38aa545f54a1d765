//! Submits a graph to a stream.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::Waits;
use super::built::Built;
use super::footprint::{End, Footprint};
use super::recorded::{Kind, Recorded};
use crate::held::Held;
use crate::operand::Access;
use crate::operation::Operation;
use crate::track::Point;
use crate::{Graph, GraphError, Result, Stream};

impl Stream {
    /// Submits a graph. It does not wait.
    ///
    /// Like a launch, it follows whatever conflicts with its nodes' reads and writes, and keeps
    /// their memory alive. It also follows the graph's last replay, in any stream.
    pub fn replay(&self, graph: &mut Graph) -> Result<()> {
        graph.check_stream(self)?;
        let clock = &mut self.state()?.clock;
        let built = match &mut graph.built {
            Some(built) => built,
            none => none.insert(Built::new(
                &graph.device,
                &graph.partition,
                &mut graph.nodes,
            )?),
        };
        let footprint = (graph.footprint).get_or_insert_with(|| Footprint::of(&graph.nodes));
        footprint.renew(&graph.nodes);
        let mut operation = self.begin(clock);
        admit(&mut operation, &graph.waits, footprint)?;

        let last = graph
            .last
            .as_ref()
            .filter(|(track, _)| !Arc::ptr_eq(track, &self.track));
        let submitted = last
            .map_or(Ok(()), |(track, ticket)| {
                self.track.follow_to(track, *ticket, operation.clock)
            })
            .and_then(|()| {
                let room = &mut graph.handles;
                self.submit_graph(&mut operation, (&mut graph.nodes, built, footprint), room)
            });
        if submitted.is_err() {
            // The stream's clock may already count on the graph's waits.
            for event in graph.waits.signals().map(|signal| signal.raw()) {
                _ = self.track.wait(event).or_else(|_| event.synchronize());
            }
            return submitted;
        }
        match &mut graph.last {
            Some((track, ticket)) if Arc::ptr_eq(track, &self.track) => *ticket = operation.ticket,
            last => *last = Some((Arc::clone(&self.track), operation.ticket)),
        }
        graph.waits.note_replay();
        Ok(())
    }

    /// Makes the journal's room for this many unfinished replays now, and not when they first pile up.
    pub(crate) fn reserve_replays(&self, graph: &mut Graph, replays: usize) -> Result<()> {
        let footprint = (graph.footprint).get_or_insert_with(|| Footprint::of(&graph.nodes));
        let segments = footprint.segments.iter();
        let slots = segments.clone().map(|segment| segment.reporters.len());
        let room = (replays * segments.len(), slots.max().unwrap_or(0));
        (self.device().journal()).reserve(self.device().backend(), &self.track, room)
    }

    fn submit_graph(
        &self,
        operation: &mut Operation<'_>,
        (nodes, built, footprint): (&mut [Recorded], &mut Built, &Footprint),
        handles: &mut Vec<u64>,
    ) -> Result<()> {
        let mut given = Vec::new();
        for segment in &footprint.segments {
            for held in &segment.claims {
                operation.claim_in_turn(&held.allocation, held.operand())?;
            }
            if footprint.has_sources || operation.must_note() {
                handles.clear();
                operation.note(Arc::clone(&segment.notes), handles)?;
                for (&index, &handle) in segment.reporters.iter().zip(&*handles) {
                    if matches!(nodes[index].kind, Kind::Turn) {
                        built.set_turn(nodes, (index, handle), &footprint.upstream)?;
                    } else if let Some(kernel) = nodes[index].kernels.last_mut() {
                        kernel.set_handle(handle, |work| built.set_kernel(index, work))?;
                    }
                }
            }
            match &segment.end {
                End::Signal(signal) => {
                    given.push((
                        signal,
                        Point::new(&self.track, operation.ticket, operation.clock),
                    ));
                }
                End::Wait(signal) => operation.clock.merge(&signal.last()?.covered),
                End::Graph => break,
            }
            operation.take_next_ticket();
        }
        // SAFETY: each node is sound to run, and the edges order those that conflict. The claims
        // order and keep the memory, the journal keeps the slots, the device keeps modules until it
        // is idle, and the graph keeps callbacks and events until its last replay has finished.
        operation.submit(|stream| unsafe { built.executable.launch(stream) })?;
        for (signal, point) in given {
            signal.note_given(point);
        }
        Ok(())
    }
}

/// Takes the replay's turn, and refuses one that breaks a rule.
fn admit(operation: &mut Operation<'_>, waits: &Arc<Waits>, footprint: &Footprint) -> Result<()> {
    (operation.turn).take_all(Arc::clone(&footprint.wants))?;
    let mut claims = footprint
        .segments
        .iter()
        .flat_map(|segment| &segment.claims);
    if claims.any(is_held_by_host) {
        return Err(GraphError::HostHoldsMemory.into());
    }
    Ok(waits.check()?)
}

fn is_held_by_host(held: &Held) -> bool {
    [Access::Read, Access::Write].into_iter().any(|access| {
        access.conflicts_with(held.effect.access())
            && held.allocation.guards[access as usize].load(Acquire) > 0
    })
}

//! Submits a graph to a stream.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::built::Built;
use super::footprint::{End, Footprint};
use super::recorded::Held;
use crate::operand::Access;
use crate::operation::Operation;
use crate::track::Point;
use crate::turns::Hold;
use crate::{Graph, GraphError, Result, Stream};

impl Stream {
    /// Submits a graph. It does not wait.
    ///
    /// Like a launch, it follows whatever conflicts with its nodes' reads and writes, and keeps
    /// their memory alive. It also follows the graph's last replay, in any stream.
    pub fn replay(&self, graph: &mut Graph) -> Result<()> {
        graph.check_stream(self)?;
        let clock = &mut self.state()?.clock;
        let mut built = graph.take_built()?;
        let footprint = (graph.footprint.take()).unwrap_or_else(|| Footprint::of(&graph.nodes));

        let mut operation = self.begin(clock);
        let result = admit(&mut operation, graph, &footprint).and_then(|()| {
            let submitted = self.submit_graph(&mut operation, graph, &mut built, &footprint);
            submitted.inspect_err(|_| {
                // The stream's clock may already count on the graph's waits.
                for event in graph.waits.signals().map(|signal| signal.raw()) {
                    _ = self.track.wait(event).or_else(|_| event.synchronize());
                }
            })
        });
        (graph.built, graph.footprint) = (Some(built), Some(footprint));
        result
    }

    fn submit_graph(
        &self,
        operation: &mut Operation<'_>,
        graph: &mut Graph,
        built: &mut Built,
        footprint: &Footprint,
    ) -> Result<()> {
        if let Some((track, ticket)) = &graph.last
            && !Arc::ptr_eq(track, &self.track)
        {
            self.track.follow_to(track, *ticket, operation.clock)?;
        }
        let mut given = Vec::new();
        for segment in &footprint.segments {
            for held in &segment.claims {
                operation.claim_in_turn(&held.allocation, held.operand())?;
            }
            if footprint.has_sources || operation.must_note() {
                graph.handles.clear();
                operation.note(Arc::clone(&segment.notes), &mut graph.handles)?;
                for (&index, handle) in segment.reporters.iter().zip(&graph.handles) {
                    let kernel = graph.nodes[index].kernels.last_mut();
                    kernel.map_or(Ok(()), |kernel| {
                        kernel.set_handle(*handle, |work| built.set_kernel(index, work))
                    })?;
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

        graph.last = Some((Arc::clone(&self.track), operation.ticket));
        graph.waits.note_replay();
        (given.into_iter()).for_each(|(signal, point)| signal.note_given(point));
        Ok(())
    }
}

/// Takes the replay's turn, and refuses one that breaks a rule.
fn admit(operation: &mut Operation<'_>, graph: &Graph, footprint: &Footprint) -> Result<()> {
    (operation.turn).take(Hold::Unborrowed(Arc::clone(&footprint.wants)))?;
    let mut claims = footprint
        .segments
        .iter()
        .flat_map(|segment| &segment.claims);
    if claims.any(is_held_by_host) {
        return Err(GraphError::HostHoldsMemory.into());
    }
    Ok(graph.waits.check()?)
}

fn is_held_by_host(held: &Held) -> bool {
    [Access::Read, Access::Write].into_iter().any(|access| {
        access.conflicts_with(held.effect.access())
            && held.allocation.guards[access as usize].load(Acquire) > 0
    })
}

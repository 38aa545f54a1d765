//! Submits a graph to a stream.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use crate::memory::RetainedOperand;
use crate::stream::Operation;
use crate::sync::{Access, Ring};
use crate::{Graph, GraphError, Result, Stream};

impl Stream {
    /// Submits a graph. It does not wait.
    ///
    /// Like a launch, it follows whatever conflicts with its nodes' reads and writes, and keeps
    /// their memory alive. It also follows the graph's last replay, in any stream.
    #[doc(alias = "cuGraphLaunch")]
    pub fn replay(&self, graph: &mut Graph) -> Result<()> {
        graph.check_stream(self)?;
        let clock = &mut self.state()?.clock;
        graph.ready(self, 1)?;
        let mut operation = self.begin(clock);
        (operation.locks).take_all(Arc::clone(&graph.footprint.lock_set))?;
        let mut claims = (graph.footprint.segments.iter()).flat_map(|segment| &segment.claims);
        if claims.any(is_held_by_host) {
            return Err(GraphError::HostHoldsMemory.into());
        }
        graph.waits.check()?;

        let submitted = self.submit_graph(&mut operation, graph);
        if submitted.is_err() {
            // The stream's clock may already count on the graph's waits.
            for event in graph.waits.signals().map(|signal| signal.raw()) {
                _ = self.progress.wait(event).or_else(|_| event.synchronize());
            }
            return submitted;
        }
        match &mut graph.last {
            Some((progress, submission)) if Arc::ptr_eq(progress, &self.progress) => {
                *submission = operation.submission
            }
            last => *last = Some((Arc::clone(&self.progress), operation.submission)),
        }
        graph.waits.mark_replayed();
        Ok(())
    }

    fn submit_graph(&self, operation: &mut Operation<'_>, graph: &mut Graph) -> Result<()> {
        if let Some((progress, submission)) = &graph.last
            && !Arc::ptr_eq(progress, &self.progress)
        {
            (self.progress).follow_to(progress, *submission, operation.clock)?;
        }
        let built = graph.built.as_mut().expect("the graph is ready");
        let mut given = Vec::new();
        for segment in &graph.footprint.segments {
            for retained in &segment.claims {
                operation.claim_locked(&retained.allocation, retained.operand())?;
            }
            if built.ring.is_some() || segment.flow.has_callbacks() || operation.must_track() {
                operation.track_replay(&segment.flow, built.ring.as_ref().map(Ring::next_row))?;
            }
            match &segment.end {
                Some((signal, Access::Write)) => given.push((signal, operation.point())),
                Some((signal, Access::Read)) => operation.clock.merge(&signal.last()?.covered),
                None => break,
            }
            operation.submission += 1;
        }
        // SAFETY: each node is sound to run, and the edges order those that conflict. The claims
        // order and keep the memory, the poison tracker keeps the ring, the device keeps modules until it
        // is idle, and the graph keeps callbacks and events until its last replay has finished.
        operation.submit(|stream| unsafe { built.executable.launch(stream) })?;
        built.ring.iter_mut().for_each(Ring::advance);
        for (signal, point) in given {
            signal.mark_given(point);
        }
        Ok(())
    }
}

impl Graph {
    /// Makes room now for this many unresolved replays in a stream, of which `own` are of this graph,
    /// and not when they first pile up.
    pub(crate) fn reserve(&mut self, stream: &Stream, replays: usize, own: usize) -> Result<()> {
        self.ready(stream, own)?;
        let submissions = replays * self.footprint.segments.len();
        self.device.poison().reserve(&stream.progress, submissions)
    }
}

fn is_held_by_host(retained: &RetainedOperand) -> bool {
    [Access::Read, Access::Write].into_iter().any(|access| {
        access.conflicts_with(retained.effect.access())
            && retained.allocation.guards[access as usize].load(Acquire) > 0
    })
}

//! The engine that replays a graph for each frame.

use std::sync::Arc;
use std::time::Instant;

use bytemuck::Pod;

use super::engine::{Lent, Run};
use super::{Engine, Frame, FrameError, FrameLoop, Layout, Paced};
use crate::{Graph, Pinned, Recording, Result, Stream, backend};

/// The engine of [`FrameLoop::replayed`]. `S` is what recording a slot returned.
pub struct Replayed<I, O, S = ()> {
    lanes: Vec<Lane<I, O, S>>,
    streams: Vec<Stream>,
}

/// A slot, with all that runs it.
struct Lane<I, O, S> {
    graph: Graph,
    kept: S,
    input: Pinned<I>,
    output: Pinned<O>,
    stream: usize,
    /// The end of its last replay.
    end: backend::Event,
    ticket: u64,
}

/// The memory of one frame in flight. A graph may copy it, or kernels may use it in place.
#[derive(Debug)]
#[non_exhaustive]
pub struct Slot<'a, I: Pod, O: Pod> {
    /// Which of the loop's slots it is. Frames take them in rotation.
    pub index: usize,
    /// What the host wrote.
    pub input: &'a Pinned<I>,
    /// What the host will read.
    pub output: &'a mut Pinned<O>,
}

impl<I: Pod, O: Pod, S> FrameLoop<Replayed<I, O, S>> {
    /// A loop that replays a graph for each frame. `record` is called once for each slot, and what it
    /// returns is kept for [`update`](Self::update) and [`receive_kept`](Self::receive_kept).
    ///
    /// The slots take the streams in rotation. With several streams, frames overlap where they share
    /// no memory that one of them writes.
    pub fn replayed(
        streams: impl IntoIterator<Item = Stream>,
        layout: Layout,
        mut record: impl FnMut(&mut Recording, Slot<'_, I, O>) -> Result<S>,
    ) -> Result<Self> {
        layout.check()?;
        let streams = Vec::from_iter(streams);
        let device = streams
            .first()
            .ok_or(FrameError::NoStream)?
            .device()
            .clone();
        let lanes = (0..layout.in_flight).map(|index| {
            let stream = &streams[index % streams.len()];
            device.check_owns(stream.device(), "one of the loop's streams")?;
            let input = device.pinned(layout.input_len)?;
            let mut output = device.pinned(layout.output_len)?;
            let mut recording = stream.recording();
            let slot = Slot {
                index,
                input: &input,
                output: &mut output,
            };
            let kept = record(&mut recording, slot)?;
            let mut graph = recording.instantiate()?;
            graph.upload(stream)?;
            stream.reserve_replays(&mut graph, layout.in_flight)?;
            Ok(Lane {
                graph,
                kept,
                input,
                output,
                stream: index % streams.len(),
                end: device.backend().event_for(&stream.track.stream)?,
                ticket: 0,
            })
        });
        let lanes = lanes.collect::<Result<_>>()?;
        Ok(Self::new(&device, layout, Replayed { lanes, streams }))
    }

    /// As [`receive`](Self::receive), and it also lends what is kept for the frame's slot. That can hold
    /// further outputs in pinned memory, or the values that the frame was given.
    pub fn receive_kept(&mut self) -> Result<(Frame<'_, O>, &S)> {
        let number = self.wait()?;
        Ok((self.frame(number)?, &self.engine.lane(number).kept))
    }

    /// Calls `change` with each slot's graph, for it to [`set`](Graph::set) nodes. Frames that are in
    /// flight keep their values. It stops at the first error.
    pub fn update(
        &mut self,
        mut change: impl FnMut(&mut Graph, Slot<'_, I, O>, &mut S) -> Result<()>,
    ) -> Result<()> {
        (0..self.layout.in_flight).try_for_each(|index| self.engine.change(index, &mut change))
    }

    /// As [`update`](Self::update), for the slot of the next frame alone. That is quicker for a value
    /// that changes with every frame.
    pub fn update_next(
        &mut self,
        change: impl FnOnce(&mut Graph, Slot<'_, I, O>, &mut S) -> Result<()>,
    ) -> Result<()> {
        self.engine
            .change(self.engine.index(self.submitted), change)
    }
}

impl<I: Pod, O: Pod, S> Paced<'_, Replayed<I, O, S>> {
    /// As [`FrameLoop::update`].
    pub fn update(
        &mut self,
        change: impl FnMut(&mut Graph, Slot<'_, I, O>, &mut S) -> Result<()>,
    ) -> Result<()> {
        self.frames.update(change)
    }
}

impl<I: Pod, O: Pod, S> Replayed<I, O, S> {
    fn change(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut Graph, Slot<'_, I, O>, &mut S) -> Result<()>,
    ) -> Result<()> {
        let Lane {
            graph,
            kept,
            input,
            output,
            ..
        } = &mut self.lanes[index];
        change(
            graph,
            Slot {
                index,
                input,
                output,
            },
            kept,
        )
    }

    fn index(&self, frame: u64) -> usize {
        (frame % self.lanes.len() as u64) as usize
    }

    fn lane(&self, frame: u64) -> &Lane<I, O, S> {
        &self.lanes[self.index(frame)]
    }
}

impl<I: Pod, O: Pod, S> Engine for Replayed<I, O, S> {
    type Input = I;
    type Output = O;
}

impl<I: Pod, O: Pod, S> Run<I, O> for Replayed<I, O, S> {
    fn fill<T>(&mut self, frame: u64, write: impl FnOnce(&mut [I]) -> T) -> Result<T> {
        let index = self.index(frame);
        Ok(write(&mut self.lanes[index].input.write()?))
    }

    fn submit(&mut self, frame: u64) -> Result<()> {
        let index = self.index(frame);
        let lane = &mut self.lanes[index];
        let stream = &self.streams[lane.stream];

        stream.replay(&mut lane.graph)?;
        lane.ticket = stream.track.submitted();
        // The frame runs whatever comes of this. With no event to tell of its end, it must have ended.
        (stream.track.stream.record_into(&lane.end)).or_else(|_| stream.track.synchronize())
    }

    fn is_done(&mut self, frame: u64, _: Instant) -> Result<bool> {
        self.lane(frame).end.is_done()
    }

    fn judge(&mut self, frame: u64) -> Result<()> {
        let lane = self.lane(frame);
        let stream = &self.streams[lane.stream];
        stream.track.mark_finished(lane.ticket);
        (stream.device().journal())
            .report(|track, ticket| Arc::ptr_eq(track, &stream.track) && ticket <= lane.ticket)
    }

    fn input(&self, frame: u64) -> Result<Lent<'_, I>> {
        self.lane(frame).input.read().map(Lent::Pinned)
    }

    fn output(&self, frame: u64) -> Result<Lent<'_, O>> {
        self.lane(frame).output.read().map(Lent::Pinned)
    }
}

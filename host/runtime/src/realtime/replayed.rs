//! The engine that replays a graph for each frame.

use std::time::Instant;

use bytemuck::Pod;

use super::engine::{Lent, Run};
use super::{Engine, Frame, FrameError, FrameLoop, Layout, Paced};
use crate::{Error, Graph, Pinned, Recording, Result, Stream, backend};

/// The engine of [`FrameLoop::replayed`]. `S` is what recording a slot returned.
pub struct Replayed<I, O, S = ()> {
    slots: Vec<OwnedSlot<I, O, S>>,
    streams: Vec<Stream>,
}

/// A slot, with all that runs it.
struct OwnedSlot<I, O, S> {
    graph: Graph,
    kept: S,
    input: Pinned<I>,
    output: Pinned<O>,
    stream: usize,
    /// The end of its last replay.
    end: backend::Event,
    submission: u64,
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
        let first = streams.first().ok_or(FrameError::NoStream)?;
        let device = first.device().clone();
        let slots = (0..layout.in_flight).map(|index| {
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
            graph.reserve(stream, layout.in_flight, 1)?;
            graph.upload(stream)?;
            Ok(OwnedSlot {
                graph,
                kept,
                input,
                output,
                stream: index % streams.len(),
                end: device.backend().event_for(&stream.progress.stream)?,
                submission: 0,
            })
        });
        let slots = slots.collect::<Result<_>>()?;
        Ok(Self::new(&device, layout, Replayed { slots, streams }))
    }

    /// As [`receive`](Self::receive), and it also lends what is kept for the frame's slot. That can hold
    /// further outputs in pinned memory, or the values that the frame was given.
    pub fn receive_kept(&mut self) -> Result<(Frame<'_, O>, &S)> {
        self.wait(None)?;
        let number = self.retire()?;
        let kept = &self.engine.slots[self.slot(number)].kept;
        Ok((self.frame(number)?, kept))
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
        self.engine.change(self.slot(self.submitted), change)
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
        let own = &mut self.slots[index];
        let slot = Slot {
            index,
            input: &own.input,
            output: &mut own.output,
        };
        change(&mut own.graph, slot, &mut own.kept)
    }
}

impl<I: Pod, O: Pod, S> Engine for Replayed<I, O, S> {
    type Input = I;
    type Output = O;
}

impl<I: Pod, O: Pod, S> Run<I, O> for Replayed<I, O, S> {
    fn submit<F: From<Error>>(
        &mut self,
        slot: usize,
        write: impl FnOnce(&mut [I]) -> Result<(), F>,
    ) -> Result<(), F> {
        let slot = &mut self.slots[slot];
        write(&mut slot.input.write()?)?;
        let stream = &self.streams[slot.stream];

        stream.replay(&mut slot.graph)?;
        slot.submission = stream.progress.submitted();
        // The frame has been submitted, so an error here must not say otherwise. If no event can
        // tell of its end, it is waited for now.
        let recorded = stream.progress.stream.record_into(&slot.end);
        Ok(recorded.or_else(|_| stream.progress.synchronize())?)
    }

    fn is_done(&mut self, _: u64, slot: usize, _: Instant) -> Result<bool> {
        self.slots[slot].end.is_done()
    }

    fn check_result(&mut self, slot: usize) -> Result<()> {
        let slot = &self.slots[slot];
        let stream = &self.streams[slot.stream];
        stream.progress.mark_finished(slot.submission);
        (stream.device().poison()).report(&stream.progress, slot.submission)
    }

    fn input(&self, slot: usize) -> Result<Lent<'_, I>> {
        self.slots[slot].input.read().map(Lent::Pinned)
    }

    fn output(&self, slot: usize) -> Result<Lent<'_, O>> {
        self.slots[slot].output.read().map(Lent::Pinned)
    }
}

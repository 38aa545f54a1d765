//! A ring of frames. Each is one graph in a stream of its own, so one frame's upload overlaps the
//! kernel and the download of those before it.

use anyhow::Result;
use half::f16;
use warpsmith::realtime::{Frame, FrameLoop, Layout, Replayed};
use warpsmith::{Buffer, Device, Node, Pinned, Recording, TimedSignal, Timeline, node};

use crate::{BINS, Exposure, Pipeline};

const STAGES: [&str; 3] = ["upload", "develop", "download"];

/// Takes frames from the host through a [`Pipeline`], and back.
#[derive(Debug)]
pub struct Ring<'a> {
    pipeline: &'a Pipeline,
    frames: FrameLoop<Replayed<u32, f16, Kept>>,
    depth: usize,
    exposure: Exposure,
    is_automatic: bool,
    timeline: Option<&'a Timeline>,
}

/// What each slot has besides its frame and its tensor on the host.
struct Kept {
    develop: Node<node::Kernel>,
    exposure: Exposure,
    raw: Buffer<u32>,
    tensor: Buffer<f16>,
    counts: Buffer<u32>,
    host_counts: Pinned<u32>,
    /// Before, between and after the stages, if there is a timeline.
    marks: Vec<TimedSignal>,
}

/// A frame's results.
#[derive(Debug)]
pub struct Developed<'a> {
    /// Normalised planes of red, green and blue.
    pub tensor: Frame<'a, f16>,
    /// How many of the tensor's pixels have each luma.
    pub counts: [u32; BINS],
    /// What it was developed with.
    pub exposure: Exposure,
}

impl<'a> Ring<'a> {
    /// A ring of `depth` frames. Without an `exposure`, each histogram sets that of the next frame
    /// to be submitted. A `timeline` is given each frame's stages.
    pub fn new(
        device: &Device,
        pipeline: &'a Pipeline,
        depth: usize,
        exposure: Option<Exposure>,
        timeline: Option<&'a Timeline>,
    ) -> Result<Self> {
        let (is_automatic, exposure) = (exposure.is_none(), exposure.unwrap_or(Exposure::UNIT));
        let setup = device.stream()?;
        let streams = (0..depth).map(|_| device.stream());
        let streams = streams.collect::<Result<Vec<_>, _>>()?;
        let layout = Layout::new(pipeline.raw_len(), pipeline.tensor_len()).in_flight(depth);
        let frames = FrameLoop::replayed(streams, layout, |graph, slot| {
            let mut raw = setup.zeros(pipeline.raw_len())?;
            let mut tensor = setup.zeros(pipeline.tensor_len())?;
            let (mut counts, mut host_counts) = (setup.zeros(BINS)?, device.pinned(BINS)?);
            let mut marks = Vec::new();
            let mut mark = |graph: &mut Recording| -> warpsmith::Result<()> {
                if timeline.is_some() {
                    graph.signal(marks.push_mut(device.timed_signal("stage")?))?;
                    graph.join();
                }
                Ok(())
            };

            mark(graph)?;
            graph.copy(&mut raw, slot.input)?;
            mark(graph)?;
            let develop =
                graph.launch(pipeline.develop(&raw, exposure, &mut tensor, &mut counts))?;
            mark(graph)?;
            graph.copy(slot.output, &tensor)?;
            graph.copy(&mut host_counts, &counts)?;
            mark(graph)?;

            Ok(Kept {
                develop,
                exposure,
                raw,
                tensor,
                counts,
                host_counts,
                marks,
            })
        })?;
        Ok(Self {
            pipeline,
            frames,
            depth,
            exposure,
            is_automatic,
            timeline,
        })
    }

    /// Takes `count` frames through the ring, and keeps it full. `write` gets each one's number and
    /// its bytes to fill, which still hold an earlier frame's. `read` gets the results in order.
    pub fn run(
        &mut self,
        count: usize,
        mut write: impl FnMut(usize, &mut [u8]) -> Result<()>,
        mut read: impl FnMut(usize, Developed<'_>) -> Result<()>,
    ) -> Result<()> {
        // An earlier run may have failed.
        while self.frames.in_flight() > 0 {
            self.frames.receive()?;
        }
        let mut next = 0;
        for number in 0..count {
            while next < count.min(number + self.depth) {
                self.submit(|bytes| write(next, bytes))?;
                next += 1;
            }
            read(number, self.receive()?)?;
        }
        Ok(())
    }

    fn submit(&mut self, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let (pipeline, exposure) = (self.pipeline, self.exposure);
        self.frames.update_next(|graph, _, slot| {
            if slot.exposure != exposure {
                let call =
                    pipeline.develop(&slot.raw, exposure, &mut slot.tensor, &mut slot.counts);
                graph.set(slot.develop, call)?;
                slot.exposure = exposure;
            }
            Ok(())
        })?;
        let len = pipeline.sensor().frame_bytes();
        (self.frames)
            .try_submit_with(|words| write(&mut bytemuck::cast_slice_mut(words)[..len]))?;
        Ok(())
    }

    fn receive(&mut self) -> Result<Developed<'_>> {
        let (tensor, slot) = self.frames.receive_kept()?;
        let counts = <[u32; BINS]>::try_from(&*slot.host_counts.read()?)?;
        if self.is_automatic {
            self.exposure = slot.exposure.corrected(&counts);
        }
        if let Some(timeline) = self.timeline {
            let number = tensor.number();
            for (stage, [start, end]) in STAGES.into_iter().zip(slot.marks.array_windows()) {
                timeline.between(stage, format_args!("frame {number}"), start, end)?;
            }
        }
        Ok(Developed {
            tensor,
            counts,
            exposure: slot.exposure,
        })
    }
}

//! Frames a second: what the ring sustains, and what the bus allows.

use std::time::Instant;

use anyhow::Result;
use half::f16;
use warpsmith::Device;

use crate::{BINS, Exposure, Pipeline, Ring};

/// Frames a second, each over the same number of frames.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    /// Uploads from pinned memory, back to back with nothing else.
    pub upload: f64,
    /// The same for the kernel.
    pub develop: f64,
    /// The same for the tensor's download.
    pub download: f64,
    /// The ring, on frames that are already in its slots, where a capture card would put them.
    pub sustained: f64,
    /// The ring, with one thread copying each frame into its slot.
    pub copied: f64,
}

impl Rates {
    /// Times `count` copies of `frame` in each way. The rings have automatic exposure.
    pub fn measure(
        device: &Device,
        pipeline: &Pipeline,
        depth: usize,
        frame: &[u8],
        count: usize,
    ) -> Result<Self> {
        let mut ring = Ring::new(device, pipeline, depth, None, None)?;
        let mut time_ring = |count: usize, copies: bool| -> Result<f64> {
            let write = |_, slot: &mut [u8]| {
                if copies {
                    slot.copy_from_slice(frame);
                }
                Ok(())
            };
            let start = Instant::now();
            ring.run(count, write, |_, _| Ok(()))?;
            Ok(count as f64 / start.elapsed().as_secs_f64())
        };
        // This fills each slot, and warms its graph.
        time_ring(depth, true)?;
        let (sustained, copied) = (time_ring(count, false)?, time_ring(count, true)?);

        let stream = device.stream()?;
        let time = |work: &mut dyn FnMut() -> warpsmith::Result<()>| -> Result<f64> {
            work()?;
            let time = stream.time(|| (0..count).try_for_each(|_| work()))?;
            Ok(count as f64 / time.as_secs_f64())
        };
        let mut input = device.pinned::<u32>(pipeline.raw_len())?;
        bytemuck::cast_slice_mut(&mut input.write()?)[..frame.len()].copy_from_slice(frame);
        let mut output = device.pinned::<f16>(pipeline.tensor_len())?;
        let (mut raw, mut tensor) = (stream.zeros(input.len())?, stream.zeros(output.len())?);
        let mut counts = stream.zeros(BINS)?;
        Ok(Self {
            upload: time(&mut || stream.copy(&mut raw, &input))?,
            develop: time(&mut || {
                stream.launch(pipeline.develop(&raw, Exposure::UNIT, &mut tensor, &mut counts))
            })?,
            download: time(&mut || stream.copy(&mut output, &tensor))?,
            sustained,
            copied,
        })
    }

    /// The most that the bus allows. It carries both directions at once, so the slower sets it.
    pub fn limit(&self) -> f64 {
        self.upload.min(self.download)
    }
}

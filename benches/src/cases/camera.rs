//! One frame of the camera pipeline on the device, against `camera` in `peers/pytorch.py`.

use anyhow::Result;
use warpsmith_camera::{BINS, Exposure, Pipeline, Sensor, Size, reference};

use super::Case;
use crate::expected::Expected;
use crate::peers::Peer;
use crate::report::Outcome;
use crate::rig::Rig;

const FRAME: Size = Size::new(3840, 2160);
/// How many times shorter each side of the tensor is.
const SHRINK: usize = 4;

pub fn cases() -> Vec<Case> {
    let peer = Peer::Torch("camera", [FRAME.height, FRAME.width]);
    vec![Case::new("camera", peer, camera).at_most(1.0)]
}

fn camera(rig: &Rig<'_>) -> Result<Outcome> {
    let size = Size::new(rig.size(FRAME.width, 384), rig.size(FRAME.height, 48));
    let output = Size::new(size.width / SHRINK, size.height / SHRINK);
    let (sensor, exposure) = (Sensor::new(size), Exposure::UNIT);
    let pipeline = Pipeline::new(rig.stream, sensor, output)?;
    let raw = rig.random(pipeline.raw_len(), 9, |random| random.u32(..))?;
    let picture = reference::develop(&sensor, bytemuck::cast_slice(&raw.host), exposure, output);

    // The race has one output, so both are checked here, and its tensor must be this one.
    let (len, mut counts) = (pipeline.tensor_len(), rig.stream.zeros(BINS)?);
    let mut tensor = rig.stream.zeros(len)?;
    rig.launch(pipeline.develop(&raw.device, exposure, &mut tensor, &mut counts))?;
    let tensor = rig.stream.download(&tensor)?;
    reference::check(&picture, &tensor, &rig.stream.download(&counts)?)?;

    let expected = Expected::exact(len, |i| tensor[i]);
    rig.race_torch(sensor.frame_bytes() + 2 * len, expected, |tensor| {
        rig.launch(pipeline.develop(&raw.device, exposure, tensor, &mut counts))
    })
}

//! The loop itself: one graph a frame, which reads the image and writes the commands in host memory.

use warpsmith::realtime::{FrameLoop, Layout, Replayed, Slot};
use warpsmith::{Buffer, Graph, Node, Result, Stream, node};
use warpsmith_optics_kernels::{centroids, integrate, reconstruct};

use crate::{Calibration, PIXELS, Pair, Size, Strip};

/// Takes an image, line by line, and gives a command for each actuator.
pub type Controller = FrameLoop<Replayed<Strip, f32, Stages>>;

/// How errors become commands.
#[derive(Clone, Copy, Debug)]
pub struct Law {
    /// The part of its error that an actuator takes away in one frame.
    pub gain: f32,
    /// How far an actuator can go, either way.
    pub limit: f32,
}

/// The nodes that can change, and the memory that they use.
pub struct Stages {
    reconstruct: Node<node::Kernel>,
    integrate: Node<node::Kernel>,
    slopes: Buffer<Pair>,
    errors: Buffer<f32>,
    held: Buffer<f32>,
}

/// Makes a controller whose commands start at 0. `matrix` has a row for each actuator.
pub fn new(
    stream: Stream,
    size: Size,
    calibration: &Buffer<Calibration>,
    matrix: &Buffer<Pair>,
    Law { gain, limit }: Law,
) -> Result<Controller> {
    let setup = stream.device().stream()?;
    let (lines, strips) = (size.across * PIXELS, size.across / 2);
    // There is one slot, since each frame needs the commands of the one before.
    FrameLoop::replayed(
        [stream],
        Layout::new(size.strips(), size.actuators),
        |graph, slot| {
            let mut slopes = setup.zeros(size.pairs())?;
            let (mut errors, mut held) =
                (setup.zeros(size.actuators)?, setup.zeros(size.actuators)?);
            let (image, calibration) = (
                slot.input.matrix(lines, strips)?,
                calibration.matrix(lines, strips)?,
            );
            let matrix = matrix.matrix(size.actuators, size.pairs())?;
            graph.launch(centroids(image, calibration, &mut slopes))?;
            Ok(Stages {
                reconstruct: graph.launch(reconstruct(matrix, &slopes, &mut errors))?,
                integrate: graph.launch(integrate(&errors, gain, limit, &mut held, slot.output))?,
                slopes,
                errors,
                held,
            })
        },
    )
}

/// A change for the `update` of a controller, or of its schedule. It holds from the next frame on.
pub trait Change: FnMut(&mut Graph, Slot<'_, Strip, f32>, &mut Stages) -> Result<()> {}

impl<F: FnMut(&mut Graph, Slot<'_, Strip, f32>, &mut Stages) -> Result<()>> Change for F {}

/// Sets the gain and the limit.
pub fn set_law(Law { gain, limit }: Law) -> impl Change {
    move |graph: &mut Graph, slot: Slot<'_, Strip, f32>, stages: &mut Stages| {
        let call = integrate(&stages.errors, gain, limit, &mut stages.held, slot.output);
        graph.set(stages.integrate, call)
    }
}

/// Swaps the matrix. If another stream is still writing the new one, the next frame waits for that.
pub fn set_matrix(matrix: &Buffer<Pair>) -> impl Change {
    move |graph: &mut Graph, _: Slot<'_, Strip, f32>, stages: &mut Stages| {
        let matrix = matrix.matrix(stages.errors.len(), stages.slopes.len())?;
        graph.set(
            stages.reconstruct,
            reconstruct(matrix, &stages.slopes, &mut stages.errors),
        )
    }
}

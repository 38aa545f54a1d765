//! The loop itself: one graph a frame, which reads the image and writes the commands in host memory.

use warpsmith::realtime::{FrameLoop, Layout, Replayed, Slot};
use warpsmith::{Buffer, Graph, Node, Result, Stream, node};
use warpsmith_optics_kernels::{centroids, send, steer};

use crate::{Calibration, PIXELS, Size};

/// Takes an image, line by line, and gives a command for each actuator.
pub type Controller = FrameLoop<Replayed<u16, f32, Steering>>;

/// How errors become commands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Law {
    /// The part of its error that an actuator takes away in one frame.
    pub gain: f32,
    /// How far an actuator can go, either way.
    pub limit: f32,
}

/// The node that can change, and the memory that it uses.
pub struct Steering {
    node: Node<node::Kernel>,
    slopes: Buffer<f32>,
    commands: Buffer<f32>,
}

/// Makes a controller whose commands start at 0. `matrix` has a row for each actuator, and columns
/// for the x and y slopes of each sub-aperture in turn.
pub fn new(
    stream: Stream,
    size: Size,
    calibration: &Buffer<Calibration>,
    matrix: &Buffer<f32>,
    Law { gain, limit }: Law,
) -> Result<Controller> {
    let setup = stream.device().stream()?;
    let (lines, strips) = (size.across * PIXELS, size.across / 2);
    let matrix = matrix.matrix(size.actuators, size.slopes())?;
    // There is one slot, since each frame needs the commands of the one before.
    let layout = Layout::new(size.pixels(), size.actuators);
    FrameLoop::replayed([stream], layout, |graph, slot| {
        let (mut slopes, mut commands) =
            (setup.zeros(size.slopes())?, setup.zeros(size.actuators)?);
        graph.launch(centroids(
            slot.input.cast()?.matrix(lines, strips)?,
            calibration.matrix(lines, strips)?,
            &mut slopes.cast_mut()?,
        ))?;
        let node = graph.launch(steer(matrix, &slopes, gain, limit, &mut commands))?;
        graph.launch(send(&commands, slot.output))?;
        Ok(Steering {
            node,
            slopes,
            commands,
        })
    })
}

/// A change for the `update` of a controller, or of its schedule: the next frame and those after it
/// have this matrix and law. If another stream is still writing the matrix, they wait for that.
pub fn set(
    matrix: &Buffer<f32>,
    Law { gain, limit }: Law,
) -> impl FnMut(&mut Graph, Slot<'_, u16, f32>, &mut Steering) -> Result<()> {
    move |graph,
          _,
          Steering {
              node,
              slopes,
              commands,
          }| {
        let matrix = matrix.matrix(commands.len(), slopes.len())?;
        graph.set(*node, steer(matrix, slopes, gain, limit, commands))
    }
}

//! What the controller is closed on: an aberration, a mirror and a sensor.

use crate::mirror::Mirror;
use crate::sensor::Sensor;
use crate::{Calibration, Size};

/// The aberration's steepest slope, in pixels.
const STEEPEST: f32 = 0.6;

/// A simulated instrument. Its aberration is one that the mirror can take on, and has a *phase*: at 0
/// it is within the actuators' limit, and at a quarter of a turn it is not.
pub struct Telescope {
    size: Size,
    mirror: Mirror,
    sensor: Sensor,
    /// The aberration at each actuator, at those two phases.
    shapes: [Vec<f32>; 2],
    limit: f32,
}

impl Telescope {
    /// An instrument of this size.
    pub fn new(size: Size) -> Self {
        let mirror = Mirror::new(size);
        let taper = |y: f32, x: f32| (1.0 - x * x - y * y).max(0.0);
        // Focus, coma and astigmatism; then focus and coma the other way.
        let first = mirror.sample(|y, x| taper(y, x) * (0.3 + x + 2.0 * x * y));
        let second = mirror.sample(|y, x| taper(y, x) * (0.8 - 0.5 * y));
        let slopes = mirror.slopes(first.iter().copied());
        let scale = STEEPEST / largest(slopes.as_flattened());
        let shapes =
            [first, second].map(|shape| Vec::from_iter(shape.iter().map(|height| height * scale)));
        let limit = largest(&shapes[0]).midpoint(largest(&shapes[1]));
        Self {
            size,
            mirror,
            sensor: Sensor::new(size),
            shapes,
            limit,
        }
    }

    /// Its size.
    pub fn size(&self) -> Size {
        self.size
    }

    /// How far its actuators can go.
    pub fn limit(&self) -> f32 {
        self.limit
    }

    /// Its sensor's calibration.
    pub fn calibration(&self) -> &[Calibration] {
        &self.sensor.calibration
    }

    /// Its least-squares control matrix. A `damping` above 0 holds back the modes that the sensor
    /// senses least.
    pub fn matrix(&self, damping: f64) -> Vec<f32> {
        self.mirror.reconstructor(damping)
    }

    /// Takes an image, with the mirror at these commands.
    pub fn expose(&self, phase: f32, commands: &[f32], image: &mut [u16]) {
        self.sensor
            .expose(&self.mirror.slopes(self.wavefront(phase, commands)), image);
    }

    /// The root mean square of what these commands leave of the aberration, as a part of its own.
    pub fn residual(&self, phase: f32, commands: &[f32]) -> f32 {
        let power = |commands| {
            self.wavefront(phase, commands)
                .map(|height| height * height)
                .sum::<f32>()
        };
        let flat = vec![0.0; commands.len()];
        (power(commands) / power(&flat)).sqrt()
    }

    fn wavefront(&self, phase: f32, commands: &[f32]) -> impl Iterator<Item = f32> {
        let ((sine, cosine), [first, second]) = (phase.sin_cos(), &self.shapes);
        (first.iter().zip(second).zip(commands))
            .map(move |((first, second), command)| cosine * first + sine * second + command)
    }
}

fn largest(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |most, value| value.abs().max(most))
}

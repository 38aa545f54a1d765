//! Ten kernels of unlike kinds. Their twins are in `peers/assorted.cu`, and round as these do.

use bytemuck::{Pod, Zeroable};
use warpsmith_std::prelude::*;

/// The steps that each point takes to escape, up to `limit`. Pixels are `step` apart.
#[kernel]
pub fn mandelbrot(left: f32, top: f32, step: f32, limit: u32, out: OutTensor<u32, 2>) {
    out.fill(|[row, col]| {
        let (cx, cy) = (left + col as f32 * step, top + row as f32 * step);
        let (mut x, mut y, mut n) = (0.0_f32, 0.0_f32, 0);
        while n < limit && x * x + y * y <= 4.0 {
            (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
            n += 1;
        }
        n
    });
}

fn normal_cdf(x: f32) -> f32 {
    0.5 * (1.0 + FloatExt::erf(x * core::f32::consts::FRAC_1_SQRT_2))
}

/// The prices of European options.
#[kernel]
pub fn black_scholes(
    spot: In<f32>,
    strike: In<f32>,
    years: In<f32>,
    rate: f32,
    volatility: f32,
    call: Out<f32>,
    put: Out<f32>,
) {
    spot.zip(strike)
        .zip(years)
        .map(|((s, k), t)| {
            let spread = volatility * t.sqrt();
            let d1 = ((s / k).ln() + (rate + 0.5 * volatility * volatility) * t) / spread;
            let (n1, n2) = (normal_cdf(d1), normal_cdf(d1 - spread));
            let discounted = k * (-rate * t).exp();
            (
                s * n1 - discounted * n2,
                discounted * (1.0 - n2) - s * (1.0 - n1),
            )
        })
        .store((call, put));
}

/// A point mass.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Body {
    /// Its x, y and z.
    pub position: [f32; 3],
    /// Its mass, times the constant of gravity.
    pub mass: f32,
}

/// Each body's acceleration towards all the others. `softening` is added to each squared distance.
#[kernel]
pub fn nbody(bodies: In<Body>, softening: f32, accelerations: Out<[f32; 3]>) {
    let all = bodies.as_slice();
    bodies
        .map(|body| {
            let mut a = [0.0; 3];
            for other in all {
                let d = sub(other.position, body.position);
                let inverse = 1.0 / (dot(d, d) + softening).sqrt();
                let pull = other.mass * inverse * inverse * inverse;
                for (a, d) in a.iter_mut().zip(d) {
                    *a += pull * d;
                }
            }
            a
        })
        .store(accelerations);
}

/// Resamples an RGBA image bilinearly. `map` takes an output's `[x, y, 1]` to the image's x and y.
/// Outside the image all is 0.
#[kernel]
pub fn affine_warp(image: Matrix<[u8; 4]>, map: [[f32; 3]; 2], out: OutTiles<[u8; 4], 8, 32>) {
    for tile in out {
        let (top, left) = tile.origin();
        tile.fill(|row, col| {
            let [x, y] = map.map(|m| m[0] * (left + col) as f32 + m[1] * (top + row) as f32 + m[2]);
            let (x0, y0) = (x.floor(), y.floor());
            let (fx, fy) = (x - x0, y - y0);
            let pixel = |y: i32, x: i32| {
                if x < 0 || y < 0 {
                    return [0; 4];
                }
                image.get(y as usize, x as usize).copied().unwrap_or([0; 4])
            };
            let (x0, y0) = (x0 as i32, y0 as i32);
            let (a, b) = (pixel(y0, x0), pixel(y0, x0 + 1));
            let (c, d) = (pixel(y0 + 1, x0), pixel(y0 + 1, x0 + 1));
            core::array::from_fn(|k| {
                let upper = lerp(a[k] as f32, b[k] as f32, fx);
                let lower = lerp(c[k] as f32, d[k] as f32, fx);
                (lerp(upper, lower, fy) + 0.5) as u8
            })
        });
    }
}

fn lerp(a: f32, b: f32, t: f32) -> f32 {
    a + (b - a) * t
}

/// A point to cluster.
pub type Point = [f32; 16];

/// The assignment step of k-means: the index of each point's nearest centroid.
#[kernel]
pub fn kmeans(points: In<Point>, centroids: &[Point], labels: Out<u32>) {
    points
        .map(|point| {
            let (mut best, mut least) = (0, f32::INFINITY);
            for (k, centroid) in centroids.iter().enumerate() {
                let distance: f32 = point
                    .iter()
                    .zip(centroid)
                    .map(|(p, c)| (p - c) * (p - c))
                    .sum();
                if distance < least {
                    (best, least) = (k as u32, distance);
                }
            }
            best
        })
        .store(labels);
}

/// A filter with a finite impulse response, wherever all its taps lie on the signal.
#[kernel(require(signal.len() + 1 == out.len() + taps.len()))]
pub fn fir(signal: &[f32], taps: &[f32], out: Out<f32>) {
    out.indices()
        .map(|i| {
            let mut sum = 0.0;
            for (k, tap) in taps.iter().enumerate() {
                sum += tap * signal[i + k];
            }
            sum
        })
        .store(out);
}

/// Each token's row of the table, scaled.
#[kernel(require(table.cols() == out.cols()))]
pub fn embedding(tokens: InPerRow<u32>, table: Matrix<f32>, scale: f32, out: OutRows<f32>) {
    for (token, row) in tokens.zip(out) {
        row.indices()
            .map(|col| table[(token as usize, col)] * scale)
            .store(row);
    }
}

/// A matte ball.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Sphere {
    /// Its x, y and z.
    pub centre: [f32; 3],
    /// Its radius.
    pub radius: f32,
    /// Its red, green and blue.
    pub colour: [f32; 3],
}

impl Sphere {
    /// How far a ray goes before it enters the sphere. `direction` has length 1.
    fn hit(&self, origin: [f32; 3], direction: [f32; 3]) -> Option<f32> {
        let to_centre = sub(self.centre, origin);
        let along = dot(to_centre, direction);
        let discriminant = along * along - dot(to_centre, to_centre) + self.radius * self.radius;
        if discriminant < 0.0 {
            return None;
        }
        let distance = along - discriminant.sqrt();
        (distance > 0.001).then_some(distance)
    }
}

/// What a camera at the origin sees along z, with shadows. `light` has length 1, and points at the sun.
#[kernel]
pub fn ray_tracer(spheres: &[Sphere], light: [f32; 3], image: OutTensor<[f32; 3], 2>) {
    let [height, width] = image.shape().map(|extent| extent as f32);
    image.fill(|[row, col]| {
        let ray = [col as f32 - 0.5 * width, row as f32 - 0.5 * height, height];
        let length = dot(ray, ray).sqrt();
        let ray = ray.map(|x| x / length);

        let (mut nearest, mut least) = (None, f32::INFINITY);
        for sphere in spheres {
            if let Some(distance) = sphere.hit([0.0; 3], ray)
                && distance < least
            {
                (nearest, least) = (Some(sphere), distance);
            }
        }
        let Some(sphere) = nearest else {
            return [0.0; 3];
        };
        let point = ray.map(|x| x * least);
        let facing = dot(sub(point, sphere.centre), light) / sphere.radius;
        let is_lit = facing > 0.0
            && spheres
                .iter()
                .all(|other| other.hit(point, light).is_none());
        let brightness = if is_lit { 0.1 + 0.9 * facing } else { 0.1 };
        sphere.colour.map(|x| x * brightness)
    });
}

fn sub(a: [f32; 3], b: [f32; 3]) -> [f32; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

static CRC_TABLE: [u32; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut crc, mut bit) = (byte as u32, 0);
        while bit < 8 {
            crc = if crc & 1 == 1 {
                (crc >> 1) ^ 0xEDB8_8320
            } else {
                crc >> 1
            };
            bit += 1;
        }
        table[byte] = crc;
        byte += 1;
    }
    table
};

/// The CRC-32 of each packet. They lie end to end in `bytes`, and packet `i` starts at `offsets[i]`.
#[kernel(require(offsets.len() == out.len() + 1))]
pub fn crc32(bytes: &[u8], offsets: &[u32], out: Out<u32>) {
    out.indices()
        .map(|i| {
            let packet = &bytes[offsets[i] as usize..offsets[i + 1] as usize];
            !packet.iter().fold(!0_u32, |crc, &byte| {
                CRC_TABLE[usize::from(crc as u8 ^ byte)] ^ (crc >> 8)
            })
        })
        .store(out);
}

/// The settings of the optimiser.
#[derive(Clone, Copy, Debug, KernelParam)]
pub struct Adam {
    /// The learning rate.
    pub rate: f32,
    /// How much of the first moment a step keeps.
    pub beta1: f32,
    /// How much of the second moment a step keeps.
    pub beta2: f32,
    /// What keeps the divisor above 0.
    pub epsilon: f32,
}

/// Step number `step` of Adam, from 1, on the weights and their two moments.
#[kernel]
pub fn adam(
    weights: InOut<f32>,
    first: InOut<f32>,
    second: InOut<f32>,
    gradients: In<f32>,
    settings: Adam,
    step: i32,
) {
    let Adam {
        rate,
        beta1,
        beta2,
        epsilon,
    } = settings;
    let (bias1, bias2) = (1.0 - beta1.powi(step), 1.0 - beta2.powi(step));
    let (w, new_w) = weights.split();
    let (m, new_m) = first.split();
    let (v, new_v) = second.split();
    w.zip(m)
        .zip(v)
        .zip(gradients)
        .map(|(((w, m), v), g)| {
            let m = beta1 * m + (1.0 - beta1) * g;
            let v = beta2 * v + (1.0 - beta2) * g * g;
            (
                w - rate * (m / bias1) / ((v / bias2).sqrt() + epsilon),
                m,
                v,
            )
        })
        .store((new_w, new_m, new_v));
}

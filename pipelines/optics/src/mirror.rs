//! A simulated mirror, and the matrix that controls it.
//!
//! A wavefront has a height at each corner of the sub-apertures (Fried's geometry). The mirror is
//! fixed at its rim, and has its actuators at the corners nearest the middle.

use std::f64::consts::PI;

use warpsmith_optics_kernels::Pair;

use crate::Size;

pub struct Mirror {
    across: usize,
    /// Each actuator's corner, as `[y, x]`.
    places: Vec<[usize; 2]>,
}

impl Mirror {
    pub fn new(Size { across, actuators }: Size) -> Self {
        let inside = (1..across).flat_map(|y| (1..across).map(move |x| [y, x]));
        let mut places = Vec::from_iter(inside);
        places.sort_by_key(|place| {
            place
                .map(|at| at.abs_diff(across / 2).pow(2))
                .iter()
                .sum::<usize>()
        });
        places.truncate(actuators);
        places.sort_unstable();
        Self { across, places }
    }

    /// The height of `shape(y, x)` at each actuator. The mirror reaches from -1 to 1.
    pub fn sample(&self, shape: impl Fn(f32, f32) -> f32) -> Vec<f32> {
        let scaled = |at| 2.0 * at as f32 / self.across as f32 - 1.0;
        self.places
            .iter()
            .map(|&[y, x]| shape(scaled(y), scaled(x)))
            .collect()
    }

    /// The slopes of a wavefront that has these heights at the actuators, and is 0 elsewhere.
    pub fn slopes(&self, heights: impl Iterator<Item = f32>) -> Vec<Pair> {
        let side = self.across + 1;
        let mut corners = vec![0.0; side * side];
        for ([y, x], height) in self.places.iter().zip(heights) {
            corners[y * side + x] = height;
        }
        let mut slopes = Vec::with_capacity(self.across * self.across / 2);
        self.differentiate(&corners, &mut slopes);
        slopes
    }

    fn differentiate(&self, corners: &[f32], slopes: &mut Vec<Pair>) {
        let lines = || corners.chunks(self.across + 1);
        for (top, bottom) in lines().zip(lines().skip(1)) {
            slopes.extend((0..self.across / 2).map(|pair| {
                let [[x0, y0], [x1, y1]] = [2 * pair, 2 * pair + 1].map(|x| {
                    let (falling, rising) = (bottom[x + 1] - top[x], top[x + 1] - bottom[x]);
                    [(falling + rising) / 2.0, (falling - rising) / 2.0]
                });
                [x0, y0, x1, y1]
            }));
        }
    }

    /// The least-squares matrix from slopes to heights. With a `damping` of 1 it sees only half of
    /// the modes that the sensor senses least.
    ///
    /// If `D` gives the slopes, that is `(DᵀD + α)⁻¹ Dᵀ`. So an actuator's row is the slopes of its
    /// Green's function, which is the kernel's image in the rim's four reflections.
    pub fn reconstructor(&self, damping: f64) -> Vec<f32> {
        let (kernel, side) = (self.kernel(damping), self.across + 1);
        let mut matrix = Vec::with_capacity(self.places.len() * self.across * self.across / 2);
        let mut green = vec![0.0; side * side];
        for &[row, col] in &self.places {
            for (y, line) in green.chunks_mut(side).enumerate() {
                let (near, far) = (&kernel[y.abs_diff(row)], &kernel[y + row]);
                for (x, height) in line.iter_mut().enumerate() {
                    let (to, back) = (x.abs_diff(col), x + col);
                    *height = (near[to] - near[back] - far[to] + far[back]) as f32;
                }
            }
            self.differentiate(&green, &mut matrix);
        }
        matrix.into_flattened()
    }

    /// `(DᵀD + α)⁻¹` by distance in y and x. Its eigenvectors are sines, so nothing need be solved.
    fn kernel(&self, damping: f64) -> Vec<Vec<f64>> {
        let (n, modes, distances) = (self.across as f64, 1..self.across, 0..=2 * self.across);
        let cosines = Vec::from_iter(distances.map(|distance| {
            Vec::from_iter(
                modes
                    .clone()
                    .map(|mode| (PI * (mode * distance) as f64 / n).cos()),
            )
        }));
        let eigenvalue = |a: f64, b: f64| 2.0 * (1.0 - a * b);
        let each = &cosines[1];
        let alpha = damping * eigenvalue(each[0], each[0]);
        let line = |along_y: &Vec<f64>| {
            let sums = Vec::from_iter(each.iter().map(|&b| {
                let terms = along_y.iter().zip(each);
                terms
                    .map(|(cosine, &a)| cosine / (eigenvalue(a, b) + alpha))
                    .sum::<f64>()
            }));
            Vec::from_iter(cosines.iter().map(|along_x| {
                along_x
                    .iter()
                    .zip(&sums)
                    .map(|(cosine, sum)| cosine * sum)
                    .sum::<f64>()
                    / (n * n)
            }))
        };
        cosines.iter().map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_full_matrix_undoes_the_slopes_of_any_heights() {
        let mirror = Mirror::new(Size::FULL);
        let heights = mirror.sample(|y, x| (500.0 * x + 900.0 * y * y).sin() + 1.0);
        let (slopes, matrix) = (
            mirror.slopes(heights.iter().copied()),
            mirror.reconstructor(0.0),
        );
        assert_eq!(matrix.len(), 3368 * 8192);
        for (row, height) in matrix.chunks(8192).zip(heights) {
            let terms = row.iter().zip(slopes.as_flattened());
            let found: f32 = terms.map(|(weight, slope)| weight * slope).sum();
            assert!((found - height).abs() < 1e-3, "{found} is not {height}");
        }
    }
}

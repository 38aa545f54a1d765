//! The assorted drafts that make an image.

use std::array;

use anyhow::Result;
use warpsmith_drafts::assorted::{self as kernels, Sphere};

use super::{all_near, tabulate};
use crate::data::signed_unit;
use crate::expected::Expected;
use crate::report::Outcome;
use crate::rig::Rig;

/// The rows and columns of a 4K frame.
fn frame(rig: &Rig<'_>) -> (usize, usize) {
    (rig.size(2160, 27), rig.size(3840, 48))
}

pub fn mandelbrot(rig: &Rig<'_>) -> Result<Outcome> {
    const LIMIT: usize = 256;
    let (rows, cols) = frame(rig);
    let (left, top, step) = (-2.5_f32, -1.125_f32, 4.0 / cols as f32);
    // The orbits are chaotic, so the reference must round as the kernels do.
    let steps = tabulate(rows * cols, |i| {
        let (cx, cy) = (
            left + (i % cols) as f32 * step,
            top + (i / cols) as f32 * step,
        );
        let orbit = std::iter::successors(Some((0.0_f32, 0.0_f32)), |&(x, y)| {
            Some((x * x - y * y + cx, 2.0 * x * y + cy))
        });
        orbit
            .take(LIMIT)
            .take_while(|(x, y)| x * x + y * y <= 4.0)
            .count() as u32
    });
    rig.race(
        0,
        Expected::exact(rows * cols, |i| steps[i]),
        |out| {
            rig.launch(kernels::mandelbrot(
                left,
                top,
                step,
                LIMIT as u32,
                out.tensor_mut([rows, cols])?,
            ))
        },
        |out| rig.cuda("mandelbrot", (left, top, step, LIMIT, out, rows, cols)),
    )
}

/// Turns the image by a tenth of a radian about its centre.
pub fn affine_warp(rig: &Rig<'_>) -> Result<Outcome> {
    let (rows, cols) = frame(rig);
    let image = rig.random(rows * cols, 0, |random| random.u32(..).to_le_bytes())?;
    let ((sin, cos), x, y) = (0.1_f32.sin_cos(), cols as f32 / 2.0, rows as f32 / 2.0);
    let map = [
        [cos, -sin, x - cos * x + sin * y],
        [sin, cos, y - sin * x - cos * y],
    ];

    let pixels = &image.host;
    let expected = Expected::each(rows * cols, |i, found: [u8; 4]| {
        let [x, y] = map.map(|m| {
            let [a, b, c] = m.map(f64::from);
            a * (i % cols) as f64 + b * (i / cols) as f64 + c
        });
        let mut sum = [0.0; 4];
        for [down, right] in [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]] {
            let (row, col) = (y.floor() + down, x.floor() + right);
            if (0.0..rows as f64).contains(&row) && (0.0..cols as f64).contains(&col) {
                let weight = (1.0 - (y - row).abs()) * (1.0 - (x - col).abs());
                let pixel = pixels[row as usize * cols + col as usize];
                (0..4).for_each(|k| sum[k] += weight * f64::from(pixel[k]));
            }
        }
        // Half a level for rounding, and 255 levels for each pixel of error in an `f32` position.
        all_near(i, found, sum, 0.5 + 255.0 * 4e-7 * cols as f64)
    });
    let matrix = image.device.matrix(rows, cols)?;
    rig.race(
        8 * rows * cols,
        expected,
        |out| {
            rig.launch(kernels::affine_warp(
                matrix,
                map,
                out.matrix_mut(rows, cols)?,
            ))
        },
        |out| {
            rig.cuda(
                "affine_warp",
                (&image.device, map.as_flattened(), out, rows, cols),
            )
        },
    )
}

pub fn ray_tracer(rig: &Rig<'_>) -> Result<Outcome> {
    const SPHERES: usize = 64;
    const LIGHT: [f32; 3] = [0.48, -0.64, -0.6];
    let (rows, cols) = frame(rig);
    let spheres = rig.random(SPHERES, 0, |random| {
        let [x, y, z] = array::from_fn(|_| signed_unit(random));
        Sphere {
            centre: [8.0 * x, 4.5 * y, 10.0 + 3.0 * z],
            radius: 0.5 + 0.5 * random.f32(),
            colour: array::from_fn(|_| random.f32()),
        }
    })?;
    let scene = &spheres.host;
    let colours = tabulate(rows * cols, |i| {
        let [row, col, rows, cols] = [i / cols, i % cols, rows, cols].map(|x| x as f32);
        trace(scene, [col - cols / 2.0, row - rows / 2.0, rows], LIGHT).map(f64::from)
    });
    let spheres = &spheres.device;
    rig.race(
        0,
        Expected::each(rows * cols, |i, found: [f32; 3]| {
            all_near(i, found, colours[i], 1e-6)
        }),
        |image| {
            rig.launch(kernels::ray_tracer(
                spheres,
                LIGHT,
                image.tensor_mut([rows, cols])?,
            ))
        },
        |image| {
            rig.cuda(
                "ray_tracer",
                (spheres, SPHERES, &LIGHT[..], image, rows, cols),
            )
        },
    )
}

/// The colour towards a point. Rounding decides the edges of spheres and shadows, so this is in `f32`.
fn trace(scene: &[Sphere], towards: [f32; 3], light: [f32; 3]) -> [f32; 3] {
    let dot = |a: [f32; 3], b: [f32; 3]| (0..3).map(|k| a[k] * b[k]).sum::<f32>();
    let minus = |a: [f32; 3], b: [f32; 3]| array::from_fn(|k| a[k] - b[k]);
    let hits = |from, ray| {
        let distances = scene.iter().map(move |sphere| {
            let offset = minus(sphere.centre, from);
            let along = dot(offset, ray);
            // A miss gives a NaN.
            let half_chord =
                (along * along - dot(offset, offset) + sphere.radius * sphere.radius).sqrt();
            (along - half_chord, sphere)
        });
        distances.filter(|&(distance, _)| distance > 0.001)
    };
    let ray = towards.map(|x| x / dot(towards, towards).sqrt());
    let nearest = hits([0.0; 3], ray).min_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map_or([0.0; 3], |(distance, sphere)| {
        let point = ray.map(|x| x * distance);
        let sun = match hits(point, light).next() {
            Some(_) => 0.0,
            None => dot(minus(point, sphere.centre), light).max(0.0) / sphere.radius,
        };
        sphere.colour.map(|x| x * (0.1 + 0.9 * sun))
    })
}

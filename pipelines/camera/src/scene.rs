//! A test scene.

use std::f64::consts::TAU;

use crate::{Picture, Size, srgb};

/// It is two stops too dark, for the exposure to mend.
const DIMMING: f64 = 0.25;
const BARS: [[f64; 3]; 8] = [
    [1.0, 1.0, 1.0],
    [1.0, 1.0, 0.0],
    [0.0, 1.0, 1.0],
    [0.0, 1.0, 0.0],
    [1.0, 0.0, 1.0],
    [1.0, 0.0, 0.0],
    [0.0, 0.0, 1.0],
    [0.0, 0.0, 0.0],
];

/// Colour bars, then a wheel of hues beside a star of spokes, then a ramp of greys.
pub fn scene(size: Size) -> Picture {
    let (width, height) = (size.width as f64, size.height as f64);
    Picture::from_fn(size, |row, col| {
        let (y, x) = ((row as f64 + 0.5) / height, (col as f64 + 0.5) / width);
        let light = if y < 0.2 {
            BARS[(8.0 * x) as usize].map(|light| 0.7 * light)
        } else if y > 0.85 {
            [x * x; 3]
        } else {
            let (down, across) = (y - 0.525, (x % 0.5 - 0.25) * width / height);
            let (radius, angle) = (down.hypot(across) / 0.29, down.atan2(across));
            if radius > 1.0 {
                [0.1; 3]
            } else if x < 0.5 {
                [0.0, 1.0, 2.0].map(|third| 0.3 + 0.3 * radius * (angle + third * TAU / 3.0).cos())
            } else {
                [0.3 + 0.29 * (4.0 * (18.0 * angle).sin()).clamp(-1.0, 1.0); 3]
            }
        };
        light.map(|light| srgb::encode(DIMMING * light))
    })
}

//! References for `f32` arithmetic. They go through `f64`, which rounds a sum or a product of two
//! `f32` to the same result without using the instruction under test.

pub fn add(a: f32, b: f32) -> f32 {
    (f64::from(a) + f64::from(b)) as f32
}

pub fn multiply(a: f32, b: f32) -> f32 {
    (f64::from(a) * f64::from(b)) as f32
}

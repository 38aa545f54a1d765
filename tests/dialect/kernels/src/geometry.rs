//! `glam`, and the float methods.

use cuda_std::glam::{Vec2, Vec3};
use cuda_std::{FloatExt, GpuFloat, kernel, thread};

/// With CUDA's alignment of `Vec2`, it takes 32 bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Particle {
    pub position: Vec3,
    pub fade: Vec2,
    pub age: f32,
}

/// For each particle: the unit vector at right angles to it and to `axis`, and a brightness.
#[kernel]
pub unsafe fn orbit(particles: &[Particle], axis: Vec3, out: *mut [f32; 4]) {
    let i = thread::index_1d() as usize;
    if let Some(particle) = particles.get(i) {
        let brightness = GpuFloat::exp(-particle.age * particle.fade.x) + particle.fade.y;
        let tangent = axis.cross(particle.position).normalize();
        *out.add(i) = tangent.extend(brightness.error_function()).to_array();
    }
}

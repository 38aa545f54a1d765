use warpsmith_std::prelude::*;

#[derive(KernelParam)]
pub struct Tables<'a> {
    pub input: In<'a, f32>,
    pub kept: &'a [f32],
}

fn main() {}

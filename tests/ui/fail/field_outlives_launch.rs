use warpsmith_std::prelude::*;

#[derive(KernelParam)]
pub struct Tables<'a> {
    pub input: In<'a, f32>,
    pub kept: &'static [f32],
}

fn main() {}

use warpsmith_std::prelude::*;

#[derive(KernelParam)]
pub enum Mode {
    Plain,
    Scaled(f32),
}

#[derive(KernelParam)]
pub struct Buffers<'a, 'b> {
    pub input: In<'a, f32>,
    pub out: Out<'b, f32>,
}

#[derive(KernelParam)]
pub struct Exclusive<'a> {
    pub data: Option<&'a mut [f32]>,
}

#[derive(KernelParam)]
pub struct Labelled {
    pub gain: f32,
    pub label: char,
}

fn main() {}

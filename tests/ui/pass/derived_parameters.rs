use warpsmith_std::prelude::*;

#[derive(KernelParam)]
pub enum Mode {
    Plain,
    Scaled,
}

#[derive(KernelParam)]
pub struct Buffers<'a> {
    pub input: In<'a, f32>,
    pub out: Out<'a, f32>,
}

#[derive(KernelParam)]
pub struct Exclusive<'a> {
    pub data: Option<&'a [f32]>,
}

#[derive(KernelParam)]
pub struct Labelled {
    pub gain: f32,
    pub label: u32,
}

fn main() {}

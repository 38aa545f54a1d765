use warpsmith_std::prelude::*;

pub fn wide(data: Global<'_, f32>) -> Global<'static, [f32; 4]> {
    data.view(0..8).cast()
}

fn main() {}

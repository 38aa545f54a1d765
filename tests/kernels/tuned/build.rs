//! Compiles the kernels to PTX.

fn main() {
    warpsmith_builder::embed();
}

//! Kernels that are plain Rust, and that the macro or LLVM could stumble over.

use std::fs;

use anyhow::Result;
use warpsmith_tests::assert_mentions;

use crate::Project;

#[test]
fn a_generic_kernel_may_name_its_parameters_associated_types() -> Result<()> {
    let source = "pub trait Rule<T> { type Value: warpsmith_std::bytemuck::Pod; const BLOCK: u32; fn apply(x: Self::Value, by: T) -> Self::Value; }
        pub struct Shift;
        impl Rule<u8> for Shift { type Value = u64; const BLOCK: u32 = 96; fn apply(x: u64, by: u8) -> u64 { x << by } }
        pub struct Scale;
        impl Rule<f32> for Scale { type Value = f32; const BLOCK: u32 = 32; fn apply(x: f32, by: f32) -> f32 { x * by } }

        #[kernel(block = R::BLOCK, instances(k = <Shift, u8, 2>, scale = <Scale, f32, { 1 + 2 }>))]
        pub fn generic<R, T: warpsmith_std::bytemuck::Pod + Sync, const N: usize>(x: InOut<R::Value>, by: T, _: [<R>::Value; N], _: &[R::Value])
        where R: Rule<T> {
            x.update(|x| R::apply(x, by));
        }

        #[kernel(block = size_of::<I::Item>() * 8, instances(raw = <core::ops::Range<u32>>))]
        pub unsafe fn pointed<I: Iterator<Item: warpsmith_std::bytemuck::Pod>>(x: *mut I::Item, value: I::Item) { unsafe { *x = value } }";
    let dir = Project::new("associated", source)?.ptx_dir(&[])?;
    for (kernel, parts) in [
        ("k", ["shl.b64", ".reqntid 96,"]),
        ("scale", ["mul.rn.f32", ".reqntid 32,"]),
        ("raw", ["st.global.b32", ".reqntid 32,"]),
    ] {
        assert_mentions(
            fs::read_to_string(dir.join(format!("{kernel}.ptx")))?,
            &parts,
        );
    }
    Ok(())
}

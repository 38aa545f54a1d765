//! The panic of an index outside a matrix or a tensor gives the index and the shape.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_fixtures_panics::indices::{MATRIX_LINE, of_matrix, of_plane, of_tensor};

use super::panic_of;

crate::cases! {
    a_bad_index_gives_itself_and_the_shape,
    the_numbers_need_no_stack: crate::Needs::Emulator,
}

/// A shape, and an index that lies outside one of its axes.
fn outside<const N: usize>(random: &mut fastrand::Rng) -> ([usize; N], [usize; N]) {
    let shape = [(); N].map(|()| random.usize(1..4));
    let (mut index, axis) = (shape.map(|len| random.usize(..len)), random.usize(..N));
    index[axis] = [shape[axis], usize::MAX, random.usize(4..)][random.usize(..3)];
    (shape, index)
}

fn message(shape: &[usize], index: &[usize]) -> String {
    format!("index out of bounds: the shape is {shape:?} but the index is {index:?}")
}

fn a_bad_index_gives_itself_and_the_shape(device: &Device) -> Result<()> {
    let (stream, random) = (device.stream()?, &mut fastrand::Rng::with_seed(0));
    let zeros = |shape: &[usize]| stream.zeros::<u32>(shape.iter().product());
    let mut out = stream.zeros(1)?;
    for _ in 0..12 {
        let (shape, index) = outside(random);
        let (x, at) = (zeros(&shape)?, stream.upload(&[index])?);
        stream.launch(of_matrix(x.matrix(shape[0], shape[1])?, &at, &mut out))?;
        let panic = panic_of(stream.download(&out));
        assert!(panic.file.ends_with("src/indices.rs"), "{panic}");
        assert_eq!(panic.line, MATRIX_LINE);
        assert_eq!(panic.message, message(&shape, &index));

        let (shape, index) = outside(random);
        let (x, at) = (zeros(&shape)?, stream.upload(&[index])?);
        stream.launch(of_tensor(x.tensor(shape)?, &at, &mut out))?;
        assert_eq!(
            panic_of(stream.download(&out)).message,
            message(&shape, &index)
        );

        let (shape, index) = outside(random);
        let (x, at) = (zeros(&shape)?, stream.upload(&[index])?);
        stream.launch(of_plane(x.tensor(shape)?, &at, &mut out))?;
        let expected = match index[0] {
            plane if plane < shape[0] => message(&shape[1..], &index[1..]),
            plane => format!(
                "index out of bounds: the shape is {shape:?} but the index of the first axis is {plane}"
            ),
        };
        assert_eq!(panic_of(stream.download(&out)).message, expected);
    }
    Ok(())
}

fn the_numbers_need_no_stack(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut out) = (stream.zeros(1)?, stream.zeros(0)?);
    let matrix = of_matrix(x.matrix(1, 1)?, &stream.zeros(0)?, &mut out).kernel();
    let tensor = of_tensor(x.tensor([1; 6])?, &stream.zeros(0)?, &mut out).kernel();
    let plane = of_plane(x.tensor([1; 3])?, &stream.zeros(0)?, &mut out).kernel();
    for kernel in [matrix, tensor, plane] {
        let ptx = kernel.ptx().unwrap();
        assert!(!ptx.contains("__local_depot"), "{}", kernel.name());
    }
    Ok(())
}

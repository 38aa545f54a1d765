//! Kernels that index a matrix or a tensor wherever they are told to.

use warpsmith_std::prelude::*;

/// The line of the index in [`of_matrix`].
pub const MATRIX_LINE: u32 = line!() + 5;

/// An element of a matrix.
#[kernel]
pub fn of_matrix(x: Matrix<u32>, at: In<[usize; 2]>, out: Out<u32>) {
    at.map(|[row, col]| x[(row, col)]).store(out);
}

/// An element of a tensor with the most axes.
#[kernel]
pub fn of_tensor(x: Tensor<u32, 6>, at: In<[usize; 6]>, out: Out<u32>) {
    at.map(|index| x[index]).store(out);
}

/// An element of a tensor, by way of its first axis.
#[kernel]
pub fn of_plane(x: Tensor<u32, 3>, at: &[[usize; 3]], out: Out<u32>) {
    (out.indices().map(|i| at[i]))
        .map(|[plane, row, col]| x.at(plane)[[row, col]])
        .store(out);
}

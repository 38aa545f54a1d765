//! Races in each kind of argument, behind parameters that shift it.

use warpsmith_std::prelude::*;

/// Every thread writes `cells[5]`.
#[kernel]
pub fn race_in_wide_elements(
    small: u8,
    nothing: (),
    x: In<f32>,
    total: Total<f32>,
    cells: Global<u64>,
) {
    let () = nothing;
    cells.store(5, small.into());
    x.reduce(Sum, total);
}

/// Every thread writes `second[3]`.
#[kernel(block = 64)]
pub fn race_in_launch_sized_memory(first: Shared<u8>, second: Shared<u16>) {
    first.store(crate::rank(), 1);
    second.store(3, crate::rank() as u16);
}

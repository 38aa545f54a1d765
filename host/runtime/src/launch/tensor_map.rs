//! Which tensors and tiles a tensor map can describe.

use warpsmith_abi::Strided;

use crate::backend::{Element, TensorMap};
use crate::{Error, Result};

const MOST_AXES: usize = 5;
/// Of the tensor's address and strides, and of a row of a tile.
const ALIGNMENT: u64 = 16;

/// How a tile's 16-byte chunks are shuffled in shared memory, to spread each column over the banks.
#[doc(alias = "CUtensorMapSwizzle")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Swizzle {
    /// They stay in order.
    None = 0,
    /// Within rows of 32 bytes.
    Bytes32 = 32,
    /// Within rows of 64 bytes.
    Bytes64 = 64,
    /// Within rows of 128 bytes.
    Bytes128 = 128,
}

/// Refuses what the driver would, in the same words for any device.
pub fn describe<T: 'static>(
    tensor: &Strided<'_>,
    tile: &[usize],
    swizzle: Swizzle,
    is_written: bool,
) -> Result<TensorMap> {
    let layout = &tensor.layout;
    let refuse = |reason| Error::TensorMap {
        shape: layout.extents(),
        tile: tile.into(),
        reason,
    };
    let element =
        Element::of::<T>().ok_or_else(|| refuse("an element must have 1, 2, 4 or 8 bytes"))?;
    if tile.len() != layout.rank() || !(1..=MOST_AXES).contains(&tile.len()) {
        return Err(refuse(
            "both must have the same number of axes, from 1 to 5",
        ));
    }
    let (bytes, swizzle) = (size_of::<T>() as u64, swizzle as u64);
    let fastest_first = |list: &[usize]| list.iter().rev().map(|&number| number as u64).collect();
    // The stride of an axis with one index is never used, and may be anything.
    let stride = |(extent, stride): (usize, usize), unused| {
        if extent == 1 {
            unused
        } else {
            stride as u64 * bytes
        }
    };
    let map = TensorMap {
        element,
        address: tensor.region.address,
        extents: fastest_first(layout.shape()),
        strides: (layout.axes().rev().skip(1))
            .map(|axis| stride(axis, ALIGNMENT))
            .collect(),
        tile: fastest_first(tile),
        swizzle,
    };
    let is_aligned = |bytes: &u64| bytes.is_multiple_of(ALIGNMENT);
    Err(refuse(match map.tile[0].saturating_mul(bytes) {
        _ if !map
            .extents
            .iter()
            .all(|extent| (1..=1 << 32).contains(extent)) =>
        {
            "the tensor's extents must be from 1 to 2^32"
        }
        _ if !map.tile.iter().all(|extent| (1..=256).contains(extent)) => {
            "the tile's extents must be from 1 to 256"
        }
        _ if layout
            .axes()
            .next_back()
            .is_some_and(|axis| stride(axis, bytes) != bytes) =>
        {
            "the elements of the last axis must be adjacent"
        }
        _ if !is_aligned(&map.address) || !map.strides.iter().all(is_aligned) => {
            "the tensor's address and its other strides must be multiples of 16 bytes"
        }
        _ if is_written && !is_aligned(&(map.extents[0] * bytes)) => {
            "a store writes up to the next 16 bytes past a row's end, so the tensor's rows must be a multiple of that"
        }
        row if !is_aligned(&row) => "a row of the tile must be a multiple of 16 bytes",
        row if swizzle != 0 && row > swizzle => "a row of the tile must fit in the swizzle",
        _ => return Ok(map),
    }))
}

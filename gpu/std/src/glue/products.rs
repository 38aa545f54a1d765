//! How the operands and the outputs of the tensor cores cross.
//!
//! Each is sound as a parameter: the runtime lays an operand out as its record says, and makes the tensor maps of just these views.

use bytemuck::Pod;
use warpsmith_abi::products::Tiled;
use warpsmith_abi::{self as abi, Access, Sharing};
#[cfg(not(target_os = "cuda"))]
use warpsmith_abi::{Packer, Strided, TensorView, TensorViewMut, ViewError};

use super::Fields;
use crate::tile::{Factor, Operand, OutProduct};

type Record<T> = Fields<*mut T, usize, Tiled>;

const fn tiled<T>(rank: usize, access: Access, sharing: Sharing) -> abi::Param {
    assert!(
        matches!(rank, 2..=4),
        "an `Operand` or an `OutProduct` has 2 to 4 axes"
    );
    assert!(
        matches!(size_of::<T>(), 1 | 2 | 4),
        "an element of an `OutProduct` has 1, 2 or 4 bytes"
    );
    abi::Param::of::<T>(rank, access, sharing)
}

#[cfg(not(target_os = "cuda"))]
#[inline(always)]
fn pack<'a, T, const N: usize, const PARAMS: usize, const BYTES: usize>(
    view: Strided<'a>,
    is_output: bool,
    packer: &mut Packer<'a, PARAMS, BYTES>,
) {
    let layout = &view.layout;
    let tiled = match layout.rank() == N {
        true => Tiled::new(layout.shape(), layout.strides(), size_of::<T>(), is_output)
            .ok_or(ViewError::TooLargeToTile as fn(_) -> _),
        false => Err(ViewError::Uneven as fn(_) -> _),
    };
    let tiled = tiled.unwrap_or_else(|error| {
        packer.refuse_view(error);
        bytemuck::Zeroable::zeroed()
    });
    packer.memory::<T>(view, &[tiled]);
}

params! {
    impl[T: Factor, const N: usize] Operand<'_, T, N> = tiled::<T::Stored>(N, Access::Read, Sharing::Operand);
    host TensorView<'call, T::Stored, N> => |arg, packer| pack::<T::Stored, N, _, _>(arg.into_strided(), false, packer);
    device |Fields(first, _, tiled), Record<T::Stored>, context| -> Operand<'launch, T, N> = Operand::new(first, tiled.of_rank(N), context.next_map());

    impl[T: Pod, const N: usize] OutProduct<'_, T, N> = tiled::<T>(N, Access::Write, Sharing::Product);
    host TensorViewMut<'call, T, N> => |arg, packer| pack::<T, N, _, _>(arg.into_strided(), true, packer);
    device |Fields(first, _, tiled), Record<T>, context| -> OutProduct<'launch, T, N> =
        OutProduct::new(context.memory::<Self, T>(first).first, tiled.of_rank(N), context.next_map());
}

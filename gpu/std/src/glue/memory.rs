//! Each type of parameter that is not a value: its facts, what the host passes, and what the kernel gets.
//!
//! Each is sound as a parameter: the body can write only where the facts say so, and there the host lends
//! `&mut`. The runtime keeps the memory alive for the launch, and orders all other use of it that would
//! conflict. The shares cover no index past its end.

#[cfg(not(target_os = "cuda"))]
use core::ops::Range;
use core::slice;

use bytemuck::Pod;
use warpsmith_abi::{self as abi, Access, Divisor, MAX_RANK, Sharing, Space};
#[cfg(not(target_os = "cuda"))]
use warpsmith_abi::{
    MatrixView, MatrixViewMut, Readable, ReadableTensor, TensorView, TensorViewMut, Writable,
    WritableTensor,
};

use super::{Borrowed, Fields};
use crate::{
    Global, In, InOut, InOutPerRow, InOutRows, InRows, IndexBox, IndexRange, Matrix, Out,
    OutBricks, OutRows, OutTensor, OutTiles, Row, Rows, Scan, Shared, Tally, Tensor, Total,
};

/// An address and a length, and then anything more.
type Run<T, Rest = ()> = Fields<*mut T, usize, Rest>;
/// An address, rows and columns.
type Table<T> = Run<T, usize>;

const fn dense<T>(rank: usize, access: Access, sharing: Sharing) -> abi::Param {
    assert!(matches!(rank, 1..=MAX_RANK), "a tensor has 1 to 6 axes");
    abi::Param::of::<T>(rank, access, sharing)
}

const fn strided<T>(rank: usize, access: Access, sharing: Sharing) -> abi::Param {
    dense::<T>(rank, access, sharing).with_strides()
}

const fn indices(rank: usize) -> abi::Param {
    dense::<()>(rank, Access::Read, Sharing::Elements).in_space(Space::Record)
}

#[cfg(not(target_os = "cuda"))]
fn divisors<const N: usize>(shape: [usize; N]) -> [Divisor<u64>; N] {
    shape.map(|extent| Divisor::<u64>::new(extent as u64))
}

/// The strides of the next parameter's argument, which is refused if an axis has none.
#[cfg(not(target_os = "cuda"))]
#[inline(always)]
fn even_strides<T, const N: usize, const PARAMS: usize, const BYTES: usize>(
    view: TensorView<'_, T, N>,
    packer: &mut abi::Packer<'_, PARAMS, BYTES>,
) -> [usize; N] {
    view.strides().unwrap_or_else(|_| {
        packer.refuse_view(abi::ViewError::Uneven);
        [0; N]
    })
}

/// Parameters with an element for each index of a share, which may be any view.
macro_rules! runs {
    ($($carrier:ty: $access:ident $sharing:ident from $host:ty, |$context:ident, $address:ident, $len:ident| $narrow:expr => $new:ident($share:expr) -> $device:ty;)*) => {
        params! {$(
            impl[T: Pod] $carrier = strided::<T>(1, Access::$access, Sharing::$sharing);
            host $host => |arg, packer| packer.tensor::<T>((*arg).strided());
            device |Fields($address, $len, ()), Run<T>, $context| narrow $narrow;
                -> $device = $new::new($context.memory::<Self, T>($address), $share);
        )*}
    };
}

runs! {
    In<'_, T>: Read Elements from &'call dyn ReadableTensor<T>,
        |context, first, len| context.grid.narrow(first.addr(), len) => In(context.grid) -> In<'launch, T>;
    Out<'_, T>: Write Elements from &'call mut dyn WritableTensor<T>,
        |context, first, len| context.grid.narrow(first.addr(), len) => Out(context.grid) -> Out<'launch, T>;
    InOut<'_, T>: ReadWrite Elements from &'call mut dyn WritableTensor<T>,
        |context, first, len| context.grid.narrow(first.addr(), len) => InOut(context.grid) -> InOut<'launch, T>;
    In<'_, T, Row>: Read PerColumn from &'call dyn ReadableTensor<T>,
        |context, first, len| context.rows.narrow(None, Some(len)) => In(context.rows.row) -> In<'launch, T, Row>;
    In<'_, T, Rows>: Read PerRow from &'call dyn ReadableTensor<T>,
        |context, first, len| context.rows.narrow(Some(len), None) => In(context.rows) -> In<'launch, T, Rows>;
    Out<'_, T, Rows>: Write PerRow from &'call mut dyn WritableTensor<T>,
        |context, first, len| context.rows.narrow(Some(len), None) => Out(context.rows) -> Out<'launch, T, Rows>;
    InOutPerRow<'_, T>: ReadWrite PerRow from &'call mut dyn WritableTensor<T>,
        |context, first, len| context.rows.narrow(Some(len), None) => InOutPerRow(context.rows) -> InOutPerRow<'launch, T>;
}

macro_rules! rows {
    ($($matrix:ident: $access:ident from $host:ident;)*) => {
        params! {$(
            impl[T: Pod] $matrix<'_, T> = strided::<T>(2, Access::$access, Sharing::Rows);
            host $host<'call, T> => |arg, packer| packer.tensor::<T>(arg.into_strided());
            device |Fields(first, rows, cols), Table<T>, context| narrow context.rows.narrow(Some(rows), Some(cols));
                -> $matrix<'launch, T> = $matrix::new(context.memory::<Self, T>(first), context.rows);
        )*}
    };
}

rows! {
    InRows: Read from MatrixView;
    OutRows: Write from MatrixViewMut;
    InOutRows: ReadWrite from MatrixViewMut;
}

params! {
    impl[T: Pod] Scan<'_, T> = dense::<T>(1, Access::Write, Sharing::Scan);
    host &'call mut dyn Writable<T> => |arg, packer| packer.buffer::<T>((*arg).region());
    device |Fields(first, len, workspace), Run<T, *mut u8>, context| narrow context.grid.narrow(first.addr(), len);
        -> Scan<'launch, T> = Scan::new(Out::new(context.memory::<Self, T>(first), context.grid), workspace);

    impl[T: Pod] Total<'_, T> = dense::<T>(1, Access::Write, Sharing::Total);
    host &'call mut dyn Writable<T> => |arg, packer| packer.buffer::<T>((*arg).region());
    device |Fields(first, len, workspace), Run<T, *mut u8>, context|
        -> Total<'launch, T> = Total::new(context.memory::<Self, T>(first).first, len, workspace);

    impl[T: Pod] Matrix<'_, T> = strided::<T>(2, Access::Read, Sharing::None);
    host MatrixView<'call, T> => |arg, packer| packer.tensor::<T>(arg.into_strided());
    device |Fields(first, rows, cols), Table<T>, context|
        -> Matrix<'launch, T> = Matrix::new(context.memory::<Self, T>(context.not_null(first)), rows, cols);

    impl[T: Pod, const ROWS: usize, const COLS: usize, const ALIGN: usize, const IN_PLACE: bool]
        OutTiles<'_, T, ROWS, COLS, ALIGN, IN_PLACE> =
        strided::<T>(2, if IN_PLACE { Access::ReadWrite } else { Access::Write }, Sharing::Tiles([1, ROWS, COLS]));
    host MatrixViewMut<'call, T> => |arg, packer| packer.tensor::<T>(arg.into_strided());
    device |Fields(first, rows, cols), Table<T>, context|
        -> OutTiles<'launch, T, ROWS, COLS, ALIGN, IN_PLACE> = OutTiles::new(context.memory::<Self, T>(first), rows, cols, context.grid.form);

    // Its length is its span. The number of its bricks follows, and then its shape and strides.
    impl[T: Pod, const PLANES: usize, const ROWS: usize, const COLS: usize] OutBricks<'_, T, PLANES, ROWS, COLS> =
        dense::<T>(3, Access::Write, Sharing::Tiles([PLANES, ROWS, COLS]));
    host TensorViewMut<'call, T, 3> => |arg, packer| {
        let (shape, strides) = (arg.shape(), even_strides(arg.view(), packer));
        let mut rest = [Self::bricks_in(shape); 7];
        rest[1..].copy_from_slice([shape, strides].as_flattened());
        packer.memory::<T>(arg.into_strided(), &rest)
    };
    device |Fields(first, _, [_, axes @ ..]), Run<T, [usize; 7]>, context| -> OutBricks<'launch, T, PLANES, ROWS, COLS> =
        OutBricks::new(context.memory::<Self, T>(first).first, bytemuck::cast(axes), context.grid.form);

    // Its length is its span, and its shape and strides follow.
    impl[T: Pod, const N: usize] Tensor<'_, T, N> = dense::<T>(N, Access::Read, Sharing::None);
    host TensorView<'call, T, N> => |arg, packer| {
        let strides = even_strides(arg, packer);
        packer.memory::<T>(arg.into_strided(), &[arg.shape(), strides])
    };
    device |Fields(first, _, axes), Run<T, [[usize; N]; 2]>, context| -> Tensor<'launch, T, N> = Tensor::new(context.aligned::<Self, T>(context.not_null(first)), axes);

    impl[T: Pod, const N: usize] OutTensor<'_, T, N> = strided::<T>(N, Access::Write, Sharing::Elements);
    host TensorViewMut<'call, T, N> => |arg, packer| {
        let extents = divisors(arg.shape());
        packer.memory::<T>(arg.into_strided(), &extents)
    };
    device |Fields(first, len, extents), Run<T, [Divisor<u64>; N]>, context| narrow context.grid.narrow(first.addr(), len);
        -> OutTensor<'launch, T, N> = OutTensor {
            indices: IndexBox::new(extents, context.grid),
            out: Out::new(context.memory::<Self, T>(first), context.grid),
        };

    impl[] IndexRange = indices(1);
    host Range<usize> => |range, packer| packer.indices(range.start, &[range.len()], &[(); 0]);
    device |Fields(start, len, ()), Fields<usize, usize>, context| narrow context.grid.narrow(0, len);
        -> IndexRange = IndexRange::new(start, context.grid);

    impl[const N: usize] IndexBox<N> = indices(N);
    host [usize; N] => |shape, packer| packer.indices(0, &shape, &divisors(shape));
    device |Fields(_, len, extents), Fields<usize, usize, [Divisor<u64>; N]>, context| narrow context.grid.narrow(0, len);
        -> IndexBox<N> = IndexBox::new(extents, context.grid);

    impl[T: Pod] Global<'_, T> = dense::<T>(1, Access::Atomic, Sharing::None);
    host &'call mut dyn Writable<T> => |arg, packer| packer.buffer::<T>((*arg).region());
    device |Fields(first, len, ()), Run<T>, context| -> Global<'launch, T> = Global::new(first, len);

    impl[T: Pod] Tally<'_, T> = dense::<T>(1, Access::Accumulate, Sharing::None);
    host &'call mut dyn Writable<T> => |arg, packer| packer.buffer::<T>((*arg).region());
    device |Fields(first, len, ()), Run<T>, context| -> Tally<'launch, T> = Tally(Global::new(first, len));

    impl[T: Pod] Shared<'_, T> = dense::<T>(1, Access::Atomic, Sharing::None).in_space(Space::Shared);
    host usize => |len, packer| packer.value([0, len]);
    device |Fields(offset, len, ()), Fields<usize, usize>, context| -> Shared<'launch, T> = Shared::dynamic(offset, len);

    impl[T: Pod] Borrowed<&[T]> = dense::<T>(1, Access::Read, Sharing::None);
    host &'call dyn Readable<T> => |arg, packer| packer.buffer::<T>(arg.region());
    device |Fields(first, len, ()), Run<T>, context| -> &'launch [T] =
        if context.is_given.get() { slice::from_raw_parts(context.aligned::<Self, T>(first), len) } else { &[] };
}

//! Each type of parameter that is memory: what the host passes, and what the kernel gets.

use core::slice;

use bytemuck::Pod;
use warpsmith_abi::ParamKind;
#[cfg(not(target_os = "cuda"))]
use warpsmith_abi::{MatrixView, MatrixViewMut, Packer, Readable, Writable};

#[cfg(not(target_os = "cuda"))]
use super::{Arg, Pack};
use super::{Borrowed, Context, Param};
use crate::model::output;
use crate::{
    Global, In, InOut, InOutPerRow, InOutRows, InRows, Matrix, Out, OutRows, OutTiles, Row, Rows,
    Scan, Shared, Tally, Total,
};

macro_rules! memory {
    ($(
        impl[T: $bound:path $(, const $n:ident)*] $carrier:ty: $kind:ident from $host:ident {
            |$first:ident: $first_ty:ty, $second:tt: $second_ty:ty, $third:tt: $third_ty:ty, $context:ident|
            $(narrow $narrow:expr;)?
            -> $device:ty = $unpack:expr
        }
    )*) => {$(
        // SAFETY: the body can write only where the kind says so, and there the host lends `&mut`.
        #[diagnostic::do_not_recommend]
        #[allow(unused_variables, unused_unsafe, clippy::needless_lifetimes)]
        unsafe impl<T: $bound + 'static $(, const $n: usize)*> Param for $carrier {
            const KIND: ParamKind = ParamKind::$kind;
            const TILE: [usize; 2] = memory!(@tile $($n)*);
            type Element = T;
            type First = $first_ty;
            type Second = $second_ty;
            type Third = $third_ty;
            type Device<'launch> = $device;
            #[cfg(not(target_os = "cuda"))]
            type Host<'call> = memory!(@host $host 'call);

            #[inline(always)]
            fn narrow($context: &mut Context, $first: $first_ty, $second: $second_ty, $third: $third_ty) {
                $($narrow;)?
            }

            #[inline(always)]
            unsafe fn unpack<'launch>($first: $first_ty, $second: $second_ty, $third: $third_ty, $context: &'launch Context) -> $device {
                if const { Self::KIND.is_swept() } {
                    $context.begin_sweep($first as usize, size_of::<T>());
                }
                // SAFETY: the runtime keeps the memory alive for the launch, and orders all other
                // use of it that would conflict. The shares cover no index past its end.
                unsafe { $unpack }
            }
        }

        #[cfg(not(target_os = "cuda"))]
        #[diagnostic::do_not_recommend]
        impl<T: $bound + 'static $(, const $n: usize)*> Pack for $carrier {
            #[inline(always)]
            fn pack<'call, const PARAMS: usize, const BYTES: usize>(
                arg: Arg<'call, Self>,
                _position: u32,
                packer: &mut Packer<'call, PARAMS, BYTES>,
            ) {
                memory!(@pack $host packer, _position, arg);
            }
        }
    )*};
    (@tile) => { [1, 1] };
    (@tile $rows:ident $cols:ident $align:ident) => { [$rows, $cols] };
    (@host buffer $call:lifetime) => { &$call dyn Readable<T> };
    (@host buffer_mut $call:lifetime) => { &$call mut dyn Writable<T> };
    (@host matrix $call:lifetime) => { MatrixView<$call, T> };
    (@host matrix_mut $call:lifetime) => { MatrixViewMut<$call, T> };
    (@host length $call:lifetime) => { usize };
    (@pack length $packer:ident, $position:ident, $arg:ident) => { $packer.shared($arg) };
    (@pack matrix $packer:ident, $position:ident, $arg:ident) => { $packer.memory::<T>($position, Self::KIND, $arg.into_parts()) };
    (@pack matrix_mut $($rest:tt)*) => { memory!(@pack matrix $($rest)*) };
    (@pack $buffer:ident $packer:ident, $position:ident, $arg:ident) => { $packer.buffer::<T>($position, Self::KIND, (*$arg).region()) };
}

memory! {
    impl[T: Pod] In<'_, T>: In from buffer {
        |pointer: *const T, len: usize, _: (), context|
        narrow context.grid.narrow(pointer.addr(), len);
        -> In<'launch, T> = In::new(pointer, context.grid)
    }
    impl[T: Pod] Out<'_, T>: Out from buffer_mut {
        |pointer: *mut T, len: usize, _: (), context|
        narrow context.grid.narrow(pointer.addr(), len);
        -> Out<'launch, T> = Out::new(output(pointer), context.grid)
    }
    impl[T: Pod] InOut<'_, T>: InOut from buffer_mut {
        |pointer: *mut T, len: usize, _: (), context|
        narrow context.grid.narrow(pointer.addr(), len);
        -> InOut<'launch, T> = InOut::new(output(pointer), context.grid)
    }
    impl[T: Pod] Scan<'_, T>: Scan from buffer_mut {
        |pointer: *mut T, len: usize, workspace: *mut u8, context|
        narrow context.grid.narrow(pointer.addr(), len);
        -> Scan<'launch, T> = Scan::new(Out::new(output(pointer), context.grid), workspace)
    }
    impl[T: Pod] Total<'_, T>: Total from buffer_mut {
        |pointer: *mut T, len: usize, workspace: *mut u8, context|
        -> Total<'launch, T> = Total::new(output(pointer), len, workspace)
    }

    impl[T: Pod] InRows<'_, T>: InRows from matrix {
        |pointer: *const T, rows: usize, cols: usize, context|
        narrow context.rows.narrow(Some(rows), Some(cols));
        -> InRows<'launch, T> = InRows::new(pointer, context.rows)
    }
    impl[T: Pod] OutRows<'_, T>: OutRows from matrix_mut {
        |pointer: *mut T, rows: usize, cols: usize, context|
        narrow context.rows.narrow(Some(rows), Some(cols));
        -> OutRows<'launch, T> = OutRows::new(output(pointer), context.rows)
    }
    impl[T: Pod] InOutRows<'_, T>: InOutRows from matrix_mut {
        |pointer: *mut T, rows: usize, cols: usize, context|
        narrow context.rows.narrow(Some(rows), Some(cols));
        -> InOutRows<'launch, T> = InOutRows::new(output(pointer), context.rows)
    }
    impl[T: Pod] In<'_, T, Row>: InPerColumn from buffer {
        |pointer: *const T, len: usize, _: (), context|
        narrow context.rows.narrow(None, Some(len));
        -> In<'launch, T, Row> = In::new(pointer, context.rows.row)
    }
    impl[T: Pod] In<'_, T, Rows>: InPerRow from buffer {
        |pointer: *const T, len: usize, _: (), context|
        narrow context.rows.narrow(Some(len), None);
        -> In<'launch, T, Rows> = In::new(pointer, context.rows)
    }
    impl[T: Pod] Out<'_, T, Rows>: OutPerRow from buffer_mut {
        |pointer: *mut T, len: usize, _: (), context|
        narrow context.rows.narrow(Some(len), None);
        -> Out<'launch, T, Rows> = Out::new(output(pointer), context.rows)
    }
    impl[T: Pod] InOutPerRow<'_, T>: InOutPerRow from buffer_mut {
        |pointer: *mut T, len: usize, _: (), context|
        narrow context.rows.narrow(Some(len), None);
        -> InOutPerRow<'launch, T> = InOutPerRow::new(output(pointer), context.rows)
    }

    impl[T: Pod] Matrix<'_, T>: Matrix from matrix {
        |pointer: *const T, rows: usize, cols: usize, context|
        -> Matrix<'launch, T> = Matrix::new(pointer, rows, cols)
    }
    impl[T: Pod, const ROWS, const COLS, const ALIGN] OutTiles<'_, T, ROWS, COLS, ALIGN>: OutTiles from matrix_mut {
        |pointer: *mut T, rows: usize, cols: usize, context|
        -> OutTiles<'launch, T, ROWS, COLS, ALIGN> = OutTiles::new(output(pointer), rows, cols)
    }

    impl[T: Pod] Global<'_, T>: Global from buffer_mut {
        |pointer: *mut T, len: usize, _: (), context| -> Global<'launch, T> = Global::new(pointer, len)
    }
    impl[T: Pod] Tally<'_, T>: Tally from buffer_mut {
        |pointer: *mut T, len: usize, _: (), context| -> Tally<'launch, T> = Tally(Global::new(pointer, len))
    }
    impl[T: Pod] Shared<'_, T>: Shared from length {
        |offset: usize, len: usize, _: (), context| -> Shared<'launch, T> = Shared::dynamic(offset, len)
    }

    impl[T: Pod] Borrowed<&[T]>: Slice from buffer {
        |pointer: *const T, len: usize, _: (), context| -> &'launch [T] = slice::from_raw_parts(pointer, len)
    }
}

//! The references and pointers of a raw kernel. What they point to may itself borrow.

use core::marker::PhantomData;
use core::slice;

use warpsmith_abi::ParamKind;

use super::{Context, Param};

/// Carries a reference or a pointer in a raw kernel.
pub struct RawPointer<P>(PhantomData<P>);

macro_rules! pointers {
    ($($pointer:ty: $kind:ident = |$first:ident: $first_ty:ty, $second:tt: $second_ty:ty| $unpack:expr;)*) => {$(
        // SAFETY: the kernel's author promises to write only where the kind says so.
        #[diagnostic::do_not_recommend]
        #[allow(unused_unsafe, clippy::extra_unused_lifetimes)]
        unsafe impl<'a, T> Param for RawPointer<$pointer> {
            const KIND: ParamKind = ParamKind::$kind;
            type Element = T;
            type First = $first_ty;
            type Second = $second_ty;
            type Third = ();
            type Device<'launch> = $pointer;
            // `#[kernel]` spells the argument out, since here `T` would have to be `'static`.
            #[cfg(not(target_os = "cuda"))]
            type Host<'call> = ();

            #[inline(always)]
            unsafe fn unpack($first: $first_ty, $second: $second_ty, (): (), _: &Context) -> $pointer {
                // SAFETY: the memory lasts for the launch, and the author promises to keep no
                // reference beyond that.
                unsafe { $unpack }
            }
        }
    )*};
}

pointers! {
    &'a [T]: Slice = |pointer: *const T, len: usize| slice::from_raw_parts(pointer, len);
    &'a T: Pointer = |pointer: *const T, _: ()| &*pointer;
    *const T: Pointer = |pointer: *const T, _: ()| pointer;
    *mut T: PointerMut = |pointer: *mut T, _: ()| pointer;
}

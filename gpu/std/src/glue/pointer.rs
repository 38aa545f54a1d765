//! The references and pointers of a raw kernel. What they point to may itself borrow.

use core::marker::PhantomData;
use core::slice;

use warpsmith_abi::{self as abi, Access, Sharing};

use super::Fields;

/// Carries a reference or a pointer in a raw kernel.
pub struct RawPointer<P>(PhantomData<P>);

// SAFETY: the kernel's author promises to write only where the access says so. The memory lasts for the
// launch, and the author promises to keep no reference beyond that.
macro_rules! pointers {
    ($($pointer:ty: ($rank:literal, $access:ident) = |$record:pat_param, $record_ty:ty| $unpack:expr;)*) => {
        params! {$(
            impl['a, T] RawPointer<$pointer> = abi::Param::of::<T>($rank, Access::$access, Sharing::None);
            // `#[kernel]` spells the argument out, since here `T` would have to be `'static`.
            host ();
            device |$record, $record_ty, _| -> $pointer = $unpack;
        )*}
    };
}

pointers! {
    &'a [T]: (1, Read) = |Fields(pointer, len, ()), Fields<*const T, usize>| slice::from_raw_parts(pointer, len);
    &'a T: (0, Read) = |Fields(pointer, ..), Fields<*const T>| &*pointer;
    *const T: (0, Read) = |Fields(pointer, ..), Fields<*const T>| pointer;
    *mut T: (0, ReadWrite) = |Fields(pointer, ..), Fields<*mut T>| pointer;
}

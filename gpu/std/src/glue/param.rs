//! How each type of parameter arrives on the device.

use core::marker::PhantomData;

use bytemuck::Pod;
use warpsmith_abi::{self as abi, ParamKind};

use super::Context;

/// A parameter of a kernel. It becomes up to three PTX parameters; one of type `()` is left out.
///
/// # Safety
///
/// The constants and `Element` must say truly what the PTX parameters hold, and what the kernel can do
/// with the result of `unpack`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter of this kernel",
    label = "this type cannot cross to the device",
    note = "a safe kernel takes `T`, `&[T]`, `In<T>`, `Out<T>` and the device library's other parameter types, where `T` is `bytemuck::Pod`",
    note = "`bool` and enums are not `Pod`, so pass an integer",
    note = "an `unsafe` kernel takes `&[T]`, `&T`, `*const T`, `*mut T` and `Copy` values"
)]
pub unsafe trait Param {
    /// How it crosses.
    const KIND: ParamKind;
    /// The rows and columns of a tile, if it is written by tile.
    const TILE: [usize; 2] = [1, 1];
    /// The sizes of an input element and of the parameters, if it is frames.
    const REQUEST: [usize; 2] = [0, 0];
    /// The value, or one element.
    type Element;
    /// The value or the pointer.
    type First: Copy;
    /// The length or the rows, if there are any.
    type Second: Copy;
    /// The columns or the workspace, if there are any.
    type Third: Copy;
    /// What the kernel's body receives.
    type Device<'launch>;
    /// What the launcher takes.
    #[cfg(not(target_os = "cuda"))]
    type Host<'call>;

    /// Lets a parameter have its say in how the work is shared out.
    #[inline(always)]
    fn narrow(_: &mut Context, _: Self::First, _: Self::Second, _: Self::Third) {}

    /// # Safety
    ///
    /// The values must be those of this launch, every parameter must have narrowed `context`, and a
    /// thread may unpack a parameter only once.
    unsafe fn unpack(
        first: Self::First,
        second: Self::Second,
        third: Self::Third,
        context: &Context,
    ) -> Self::Device<'_>;
}

/// Compiles only for a parameter.
pub const fn is_param<P: Param>() -> bool {
    true
}

/// `P` itself, once [`is_param`] has compiled.
pub type Checked<P, const IS_PARAM: bool> = <P as Identity<IS_PARAM>>::Type;

/// The machinery of [`Checked`].
pub trait Identity<const IS_PARAM: bool> {
    /// `Self`.
    type Type: ?Sized;
}

impl<P: ?Sized> Identity<true> for P {
    type Type = P;
}

/// Describes a parameter, and stops the build if its layout cannot cross.
pub const fn describe<P: Param>(name: &'static str) -> abi::Param {
    let mut param = abi::Param::of::<P::Element>(name, P::KIND);
    (param.tile, param.request) = (P::TILE, P::REQUEST);
    assert!(
        matches!(P::TILE, [1..=abi::MAX_TILE, 1..=abi::MAX_TILE]),
        "a tile has from 1 to 65,536 rows and columns"
    );
    if matches!(P::KIND, ParamKind::Value) {
        // `Capped` promises no layout, but with no room to spare it can have only one.
        assert!(size_of::<P::First>() == param.size);
    } else if !matches!(
        P::KIND,
        ParamKind::Slice | ParamKind::Pointer | ParamKind::PointerMut
    ) {
        assert!(
            param.size != 0,
            "the elements of this parameter cannot be zero-sized"
        );
    }
    param
}

/// Carries a reference in a safe kernel. Coherence keeps `&[T]` from standing beside `T: Pod`.
pub struct Borrowed<R>(PhantomData<R>);

/// Carries a value in a raw kernel.
pub struct RawValue<T>(PhantomData<T>);

/// A value, aligned to at most 16 bytes as the host places it. rustc allows a parameter no more.
/// It is not `repr(C)`, which would turn a number into an array of bytes in the PTX.
#[derive(Clone, Copy)]
#[repr(Rust, packed(16))]
pub struct Capped<T>(T);

macro_rules! values {
    ($($carrier:ty where T: $bound:path;)*) => {$(
        // SAFETY: the value arrives as itself.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: $bound> Param for $carrier {
            const KIND: ParamKind = ParamKind::Value;
            type Element = T;
            type First = Capped<T>;
            type Second = ();
            type Third = ();
            type Device<'launch> = T;
            #[cfg(not(target_os = "cuda"))]
            type Host<'call> = T;

            #[inline(always)]
            unsafe fn unpack(value: Capped<T>, (): (), (): (), _: &Context) -> T {
                value.0
            }
        }
    )*};
}

values! {
    T where T: Pod;
    RawValue<T> where T: Copy;
}

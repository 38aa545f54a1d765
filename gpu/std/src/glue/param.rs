//! How each type of parameter arrives on the device.

use core::marker::PhantomData;

use bytemuck::Pod;
use warpsmith_abi::{self as abi, Sharing, Space};

use super::{Context, Description};

/// A parameter of a kernel. Its argument crosses to the device as one record.
///
/// # Safety
///
/// `FACTS` and `PARTS` must say truly what the record holds, and what the kernel can do
/// with the result of `unpack`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter of this kernel",
    label = "this type cannot cross to the device",
    note = "a safe kernel takes `T`, `&[T]`, `In<T>`, `Out<T>` and the device library's other parameter types, where `T` is `bytemuck::Pod`",
    note = "a `bool` or an `Option` must be written as such, and an enum or a struct of parameters needs `#[derive(KernelParam)]`. As an element, pass an integer instead",
    note = "an `unsafe` kernel takes `&[T]`, `&T`, `*const T`, `*mut T` and `Copy` values"
)]
pub unsafe trait Param {
    /// What it is. [`describe`] adds its name and the layout of its record.
    const FACTS: abi::Param;
    /// The parameters within its record, if it is a struct or an `Option`.
    const PARTS: &'static [Description] = &[];
    /// What crosses, of any size.
    type Record: Record;
    /// What the kernel's body receives.
    type Device<'launch>;
    /// What the launcher takes.
    #[cfg(not(target_os = "cuda"))]
    type Host<'call>;

    /// Lets a parameter have its say in how the work is shared out.
    #[inline(always)]
    fn narrow(_: &mut Context, _: Self::Record) {}

    /// # Safety
    ///
    /// The record must be that of this launch, every parameter must have narrowed `context`, and a
    /// thread must unpack each parameter once, in order.
    unsafe fn unpack(record: Self::Record, context: &Context) -> Self::Device<'_>;
}

/// A record, each of whose fields is a PTX parameter of its own unless it is zero-sized.
///
/// So a buffer is a pointer and a length to any other host, as in rust-cuda. A field may be a whole
/// `repr(C)` struct. The first must be the most aligned.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fields<A, B = (), C = ()>(pub A, pub B, pub C);

/// Lets an entry point name the types of a record's [`Fields`].
#[allow(missing_docs, reason = "they are the three fields")]
pub trait Record: Copy {
    type First: Copy;
    type Second: Copy;
    type Third: Copy;
}

impl<A: Copy, B: Copy, C: Copy> Record for Fields<A, B, C> {
    type First = A;
    type Second = B;
    type Third = C;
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
pub const fn describe<P: Param>(name: &'static str) -> Description {
    let mut param = P::FACTS;
    param.name = name;
    (param.record_size, param.record_align) = (size_of::<P::Record>(), align_of::<P::Record>());
    assert!(
        param.record_align <= 16,
        "PTX aligns a parameter to 16 bytes at most"
    );
    if let Sharing::Tiles(tile) = param.sharing {
        assert!(
            matches!(
                tile,
                [1..=abi::MAX_TILE, 1..=abi::MAX_TILE, 1..=abi::MAX_TILE]
            ),
            "a tile has from 1 to 65,536 rows and columns, and a brick as many planes too"
        );
    }
    let is_only_indexed = matches!((param.space, param.sharing), (Space::Global, Sharing::None))
        && !(param.has_strides || param.is_atomic());
    if param.is_value() {
        // `Capped` promises no layout, but with no room to spare it can have only one.
        assert!(param.record_size == param.size);
    } else if !(is_only_indexed || matches!(param.space, Space::Record)) {
        assert!(
            param.size != 0,
            "the elements of this parameter cannot be zero-sized"
        );
    }
    Description {
        param,
        parts: P::PARTS,
    }
}

/// Unpacks a parameter whose record lies within another's.
///
/// LLVM takes a pointer that is a PTX parameter to be global. For one inside an array of bytes it
/// would use the slower generic accesses, unless it is told.
///
/// # Safety
///
/// As for [`Param::unpack`].
#[inline(always)]
#[cfg_attr(not(target_os = "cuda"), allow(unused_mut))]
pub unsafe fn unpack_part<P: Param>(mut record: P::Record, context: &Context) -> P::Device<'_> {
    #[cfg(target_os = "cuda")]
    if const { matches!(P::FACTS.space, Space::Global) } && !crate::model::is_on() {
        // SAFETY: the record of such a parameter begins with its address.
        let first = unsafe { &mut *(&raw mut record).cast::<*mut u8>() };
        *first =
            abi::reflect::__warpsmith_global_pointer(crate::cooperative::global_address(*first));
    }
    // SAFETY: passed on from the caller.
    unsafe { P::unpack(record, context) }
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

// SAFETY: a value arrives as itself.
params! {
    impl[T: Pod] T = abi::Param::value::<T>();
    host T => |value, packer| packer.value(value);
    device |Fields(value, ..), Fields<Capped<T>>, _| -> T = value.0;

    impl[T: Copy] RawValue<T> = abi::Param::value::<T>();
    host T;
    device |Fields(value, ..), Fields<Capped<T>>, _| -> T = value.0;
}

// A raw kernel may take a value with padding, but only another host can launch it.
pack!(impl[T: bytemuck::NoUninit] RawValue<T> => |value, packer| packer.value(value));

//! How a `bool` and an `Option` of a parameter cross.

use core::marker::PhantomData;
use core::mem::offset_of;

use warpsmith_abi as abi;

#[cfg(not(target_os = "cuda"))]
use super::{Arg, Pack, count};
use super::{Context, Description, Fields, Param, describe, unpack_part};

/// Carries a `bool`.
pub struct Bool;

// SAFETY: the record is a byte, which may have any value.
params! {
    impl[] Bool = abi::Param::value::<bool>();
    host bool => |arg, packer| packer.value(arg);
    device |Fields(byte, ..), Fields<u8>, _| -> bool = byte != 0;
}

/// Carries an `Option` of what `P` carries.
pub struct Optional<P>(PhantomData<P>);

/// A byte that is not zero for `Some`, and then a record. For `None`, that is all zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Flagged<R> {
    is_some: u8,
    record: R,
}

// SAFETY: the one part describes the inner record and its flag, and the body gets nothing of an absent one.
unsafe impl<P: Param> Param for Optional<P> {
    const FACTS: abi::Param = abi::Param::value::<Self::Record>();
    const PARTS: &'static [Description] = &[{
        let mut part = describe::<P>("").at(offset_of!(Flagged<P::Record>, record));
        part.param.given_at = Some(offset_of!(Flagged<P::Record>, is_some));
        part
    }];
    type Record = Fields<Flagged<P::Record>>;
    type Device<'launch> = Option<P::Device<'launch>>;
    #[cfg(not(target_os = "cuda"))]
    type Host<'call> = Option<P::Host<'call>>;

    #[inline(always)]
    fn narrow(context: &mut Context, Fields(flagged, ..): Self::Record) {
        if flagged.is_some != 0 {
            P::narrow(context, flagged.record);
        }
    }

    #[inline(always)]
    unsafe fn unpack(Fields(flagged, ..): Self::Record, context: &Context) -> Self::Device<'_> {
        // An absent parameter is unpacked too: strides and the model's outputs are counted in order.
        let is_some = flagged.is_some != 0;
        let is_outer_given = context.is_given.replace(context.is_given.get() & is_some);
        // SAFETY: passed on from the caller. The context knows whether the record is an argument's.
        let inner = unsafe { unpack_part::<P>(flagged.record, context) };
        context.is_given.set(is_outer_given);
        if is_some {
            return Some(inner);
        }
        // A user's struct may have a destructor, which must not see what stands in for its fields.
        core::mem::forget(inner);
        None
    }
}

#[cfg(not(target_os = "cuda"))]
impl<P: Pack> Pack for Optional<P> {
    #[inline(always)]
    fn pack<'call, const PARAMS: usize, const BYTES: usize>(
        arg: Arg<'call, Self>,
        packer: &mut abi::Packer<'call, PARAMS, BYTES>,
    ) {
        packer.value(arg.is_some());
        match arg {
            Some(arg) => P::pack(arg, packer),
            None => packer.skip(const { count(Self::PARTS) }),
        }
    }
}

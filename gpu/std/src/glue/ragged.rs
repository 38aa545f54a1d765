//! How ragged rows cross: as a struct of their offsets and their values.

use core::mem::offset_of;

use bytemuck::Pod;
use warpsmith_abi::{self as abi, Sharing};

use super::{Borrowed, Context, Description, Fields, Param, describe, unpack_part};
use crate::{InRagged, Offset};

type Slice<T> = <Borrowed<&'static [T]> as Param>::Record;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ragged<O, T> {
    offsets: O,
    values: T,
}

/// A slice's description, with what the runtime learns from its length.
const fn part<T: Pod>(name: &'static str, sharing: Sharing) -> Description {
    let mut part = describe::<Borrowed<&[T]>>(name);
    part.param.sharing = sharing;
    part
}

// SAFETY: each part describes a slice's record where that lies, and is unpacked as one.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod, O: Offset> Param for InRagged<'_, T, O> {
    const FACTS: abi::Param = abi::Param::value::<Self::Record>();
    const PARTS: &'static [Description] = &[
        part::<O>("offsets", Sharing::Offsets).at(offset_of!(Self::Record, 0.offsets)),
        part::<T>("values", Sharing::Ragged).at(offset_of!(Self::Record, 0.values)),
    ];
    type Record = Fields<Ragged<Slice<O>, Slice<T>>>;
    type Device<'launch> = InRagged<'launch, T, O>;
    #[cfg(not(target_os = "cuda"))]
    type Host<'call> = (&'call dyn abi::Readable<O>, &'call dyn abi::Readable<T>);

    #[inline(always)]
    fn narrow(context: &mut Context, Fields(ragged, ..): Self::Record) {
        let Fields(_, offsets, ()) = ragged.offsets;
        context.rows.narrow(Some(offsets.saturating_sub(1)), None);
    }

    #[inline(always)]
    unsafe fn unpack(Fields(ragged, ..): Self::Record, context: &Context) -> Self::Device<'_> {
        // SAFETY: the caller's promise covers each part, and the offsets have narrowed the rows.
        unsafe {
            let offsets = unpack_part::<Borrowed<&[O]>>(ragged.offsets, context);
            let values = unpack_part::<Borrowed<&[T]>>(ragged.values, context);
            InRagged::new(offsets.as_ptr(), values, context.rows)
        }
    }
}

#[cfg(not(target_os = "cuda"))]
#[diagnostic::do_not_recommend]
impl<T: Pod, O: Offset> super::Pack for InRagged<'_, T, O> {
    #[inline(always)]
    fn pack<'call, const PARAMS: usize, const BYTES: usize>(
        (offsets, values): super::Arg<'call, Self>,
        packer: &mut abi::Packer<'call, PARAMS, BYTES>,
    ) {
        packer.skip(1);
        packer.buffer::<O>(offsets.region());
        packer.buffer::<T>(values.region());
    }
}

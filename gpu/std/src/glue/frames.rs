//! How a resident kernel's frames cross.

use core::hint::assert_unchecked;

use bytemuck::Pod;
use warpsmith_abi::ParamKind;
use warpsmith_abi::frames::Mailbox;
#[cfg(not(target_os = "cuda"))]
use warpsmith_abi::{Packer, frames::Port};

#[cfg(not(target_os = "cuda"))]
use super::{Arg, Pack};
use super::{Context, Param};
use crate::{Frames, thread};

// SAFETY: the words are the mailbox's address and shape, and the constants give its types.
#[diagnostic::do_not_recommend]
unsafe impl<I: Pod, O: Pod, P: Pod> Param for Frames<'_, I, O, P> {
    const KIND: ParamKind = ParamKind::Frames;
    const REQUEST: [usize; 2] = [size_of::<I>(), size_of::<P>()];
    type Element = O;
    type First = u64;
    type Second = u64;
    type Third = u64;
    type Device<'launch> = Frames<'launch, I, O, P>;
    #[cfg(not(target_os = "cuda"))]
    type Host<'call> = Port<I, O, P>;

    #[inline(always)]
    fn narrow(context: &mut Context, _: u64, first: u64, second: u64) {
        let bytes = Mailbox::from_words([first, second]).output;
        context.grid.narrow(0, bytes / size_of::<O>());
    }

    #[inline(always)]
    unsafe fn unpack(address: u64, first: u64, second: u64, context: &Context) -> Self::Device<'_> {
        // SAFETY: the runtime launches one block, and only with a mailbox for these types.
        unsafe {
            assert_unchecked(thread::block_number() == 0);
            assert_unchecked(thread::block_count() == 1);
            Frames::new(address, Mailbox::from_words([first, second]), context.grid)
        }
    }
}

#[cfg(not(target_os = "cuda"))]
#[diagnostic::do_not_recommend]
impl<I: Pod, O: Pod, P: Pod> Pack for Frames<'_, I, O, P> {
    #[inline(always)]
    fn pack<'call, const PARAMS: usize, const BYTES: usize>(
        _: Arg<'call, Self>,
        _: u32,
        packer: &mut Packer<'call, PARAMS, BYTES>,
    ) {
        packer.value([0_u64; 3]);
    }
}

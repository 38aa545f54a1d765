//! How a resident kernel's frames cross.

use core::hint::assert_unchecked;

use bytemuck::Pod;
use warpsmith_abi::frames::Mailbox;
use warpsmith_abi::{self as abi, Access, Sharing, Space};

use super::Fields;
use crate::{Frames, thread};

// SAFETY: the record is the mailbox's address and shape, and the facts give its types. The runtime
// launches one block, and only with a mailbox for these types.
params! {
    impl[I: Pod, O: Pod, P: Pod] Frames<'_, I, O, P> = abi::Param {
        request: [size_of::<I>(), size_of::<P>()],
        ..abi::Param::of::<O>(1, Access::Write, Sharing::None).in_space(Space::Mailbox)
    };
    host abi::frames::Port<I, O, P> => |_, packer| packer.value([0_u64; 3]);
    device |Fields(address, first, second), Fields<u64, u64, u64>, context|
        narrow context.grid.narrow(0, Mailbox::from_words([first, second]).output / size_of::<O>());
        -> Frames<'launch, I, O, P> = {
            assert_unchecked(thread::block_number() == 0);
            assert_unchecked(thread::block_count() == 1);
            Frames::new(address, Mailbox::from_words([first, second]), context.grid)
        };
}

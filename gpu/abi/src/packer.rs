//! Gathers a call's arguments.

#![allow(unsafe_code)]

use core::mem::MaybeUninit;

use bytemuck::NoUninit;
use smallvec::SmallVec;

use crate::kernel::place;
use crate::{BufferArg, Elements, Kernel, Launch, ParamKind, Region, Shape, Unmet, WIDE_ACCESS};

const UNUSED: BufferArg<'_> = BufferArg {
    owner: &(),
    address: 0,
    bytes: 0,
    param: 0,
    kind: ParamKind::Value,
};

/// The arguments so far, of a kernel with `PARAMS` parameters that fill `BYTES`.
///
/// It is inlined into the kernel's host function, where every kind and offset is a constant, and so
/// compiles to a few stores.
#[doc(hidden)]
pub struct Packer<'a, const PARAMS: usize, const BYTES: usize> {
    bytes: [u8; BYTES],
    end: usize,
    buffers: [BufferArg<'a>; PARAMS],
    count: usize,
    elements: Option<Elements>,
    unmet: Option<Unmet>,
}

impl<const PARAMS: usize, const BYTES: usize> Default for Packer<'_, PARAMS, BYTES> {
    #[inline(always)]
    fn default() -> Self {
        Self {
            bytes: [0; BYTES],
            end: 0,
            buffers: [UNUSED; PARAMS],
            count: 0,
            elements: None,
            unmet: None,
        }
    }
}

impl<'a, const PARAMS: usize, const BYTES: usize> Packer<'a, PARAMS, BYTES> {
    #[inline(always)]
    pub fn value<T: NoUninit>(&mut self, value: T) {
        let place = place(self.end, size_of::<T>(), align_of::<T>());
        self.end = place.end;
        self.bytes[place].copy_from_slice(bytemuck::bytes_of(&value));
    }

    #[inline(always)]
    pub fn refuse(&mut self, condition: &'static str, sides: Option<[f64; 2]>) {
        self.unmet.get_or_insert(Unmet { condition, sides });
    }

    #[inline(always)]
    pub fn shared(&mut self, len: usize) {
        self.value([0, len as u64]);
    }

    #[inline(always)]
    pub fn buffer<T>(&mut self, param: u32, kind: ParamKind, region: Region<'a>) {
        self.memory::<T>(param, kind, (region, [region.len, 0]));
    }

    /// The two numbers are the words that follow the address.
    #[inline(always)]
    pub fn memory<T>(
        &mut self,
        param: u32,
        kind: ParamKind,
        (region, shape): (Region<'a>, [usize; 2]),
    ) {
        let Region {
            owner,
            address,
            len,
        } = region;
        self.value(address);
        for word in &shape[..kind.words() - 1] {
            self.value(*word as u64);
        }
        if kind.is_elementwise() {
            let all = self.elements.get_or_insert(Elements {
                len,
                is_even: true,
                is_aligned: true,
            });
            all.is_aligned &= address.is_multiple_of(WIDE_ACCESS as u64);
            all.is_even &= len == all.len;
        }
        self.buffers[self.count] = BufferArg {
            owner,
            address,
            bytes: len * size_of::<T>(),
            param,
            kind,
        };
        self.count += 1;
    }

    /// # Safety
    ///
    /// The kernel's PTX must take its declared parameters, and each must have been given an
    /// argument of its type and kind, borrowed for `'a`. Running it so, in this shape, must be sound.
    #[inline(always)]
    pub unsafe fn finish(self, kernel: &'static Kernel, shape: Shape) -> Launch<'a> {
        Launch {
            kernel,
            shape,
            elements: self.elements,
            unmet: self.unmet,
            bytes: small(self.bytes, BYTES),
            buffers: small(self.buffers, self.count),
        }
    }
}

/// The first `len` items. Unlike `SmallVec::from_slice`, it copies a constant size and is inlined.
#[inline(always)]
fn small<T: Copy, const ALL: usize, const N: usize>(
    items: [T; ALL],
    len: usize,
) -> SmallVec<[T; N]> {
    let copied = const { if ALL < N { ALL } else { N } };
    if len > copied {
        return SmallVec::from_slice(&items[..len]);
    }
    let mut inline = MaybeUninit::<[T; N]>::uninit();
    // SAFETY: both arrays have this many, and no more count as set.
    unsafe {
        (inline.as_mut_ptr().cast::<T>()).copy_from_nonoverlapping(items.as_ptr(), copied);
        SmallVec::from_buf_and_len_unchecked(inline, len)
    }
}

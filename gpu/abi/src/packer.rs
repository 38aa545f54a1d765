//! Gathers a call's arguments.

#![allow(unsafe_code)]

use core::mem::MaybeUninit;

use bytemuck::NoUninit;
use smallvec::SmallVec;

use crate::views::{self, rows_and_cols};
use crate::{
    Access, BufferArg, Dim3, Elements, Kernel, Launch, LaunchConfig, Layout, Param, Region,
    Strided, Unmet, ViewError, WIDE_ACCESS,
};

const UNUSED: BufferArg<'_> = BufferArg {
    owner: &(),
    address: 0,
    bytes: 0,
    param: 0,
    access: Access::Read,
};

/// The arguments so far, of a kernel with `PARAMS` parameters that fill `BYTES`. Each method that
/// takes an argument takes the next parameter's.
///
/// It is inlined into the kernel's host function, where every fact and offset is a constant. For dense
/// buffers it then compiles to a few stores.
#[doc(hidden)]
pub struct Packer<'a, const PARAMS: usize, const BYTES: usize> {
    params: &'static [Param],
    next: usize,
    bytes: [u8; BYTES],
    buffers: [BufferArg<'a>; PARAMS],
    buffer_count: usize,
    views: [Option<Strided<'a>>; PARAMS],
    /// Whether the records alone do not say all that there is to know of some view.
    has_views: bool,
    view_error: Option<ViewError>,
    elements: Option<Elements>,
    unmet: Option<Unmet>,
    unfit: u64,
}

impl<'a, const PARAMS: usize, const BYTES: usize> Packer<'a, PARAMS, BYTES> {
    #[inline(always)]
    pub fn new(params: &'static [Param]) -> Self {
        Self {
            params,
            next: 0,
            bytes: [0; BYTES],
            buffers: [UNUSED; PARAMS],
            buffer_count: 0,
            views: [None; PARAMS],
            has_views: false,
            view_error: None,
            elements: None,
            unmet: None,
            unfit: 0,
        }
    }

    #[inline(always)]
    pub fn refuse(&mut self, condition: &'static str, sides: Option<[f64; 2]>) {
        self.unmet.get_or_insert(Unmet { condition, sides });
    }

    /// Notes whether the arguments meet the conditions of one of the kernel's candidates.
    #[inline(always)]
    pub fn fits(&mut self, candidate: usize, fits: bool) {
        self.unfit |= u64::from(!fits) << candidate;
    }

    /// Refuses the next parameter's argument.
    #[inline(always)]
    pub fn refuse_view(&mut self, error: fn(&'static str) -> ViewError) {
        self.view_error
            .get_or_insert(error(self.params[self.next].name));
        self.has_views = true;
    }

    /// Passes over parameters, whose records stay zero.
    #[inline(always)]
    pub fn skip(&mut self, count: usize) {
        self.next += count;
    }

    /// A whole record.
    #[inline(always)]
    pub fn value<T: NoUninit>(&mut self, value: T) {
        write(&mut self.bytes, self.params[self.next].offset, &[value]);
        self.next += 1;
    }

    /// Memory with elements of type `T`. In its record, `rest` follows the lengths.
    #[inline(always)]
    pub fn memory<T>(&mut self, view: Strided<'a>, rest: &[impl NoUninit]) {
        let region = view.region;
        self.buffers[self.buffer_count] = BufferArg {
            owner: region.owner,
            address: region.address,
            bytes: region.len * size_of::<T>(),
            param: self.next as u32,
            access: self.params[self.next].access,
        };
        self.buffer_count += 1;
        self.shaped(region.address, view, rest);
    }

    /// Memory with nothing more in its record.
    #[inline(always)]
    pub fn tensor<T>(&mut self, view: Strided<'a>) {
        self.memory::<T>(view, &[(); 0]);
    }

    /// The same, for dense memory.
    #[inline(always)]
    pub fn buffer<T>(&mut self, region: Region<'a>) {
        self.tensor::<T>(region.into());
    }

    /// The indices of a box with no memory behind it. Its record is as memory's, with `first` for the address.
    #[inline(always)]
    pub fn indices(&mut self, first: usize, shape: &[usize], rest: &[impl NoUninit]) {
        let layout = Layout::dense(shape).unwrap_or_else(|_| {
            self.refuse_view(ViewError::TooLarge);
            Layout::vector(0)
        });
        let region = Region {
            owner: &(),
            address: 0,
            len: layout.len(),
        };
        let mut view = Strided::from(region);
        view.layout = layout;
        self.shaped(first as u64, view, rest);
    }

    #[inline(always)]
    fn shaped(&mut self, first_word: u64, view: Strided<'a>, rest: &[impl NoUninit]) {
        let (param, region, layout) = (&self.params[self.next], view.region, view.layout);
        write(&mut self.bytes, param.offset, &[first_word]);
        if param.has_strides {
            write_lengths(&mut self.bytes, param, &layout);
        } else if param.rank > 0 {
            write(&mut self.bytes, param.offset + 8, &[region.len]);
        }
        let rest_at = param.offset + 8 * (1 + param.length_words());
        write(&mut self.bytes, rest_at, rest);
        if param.is_elementwise() {
            let all = self.elements.get_or_insert(Elements {
                len: layout.len(),
                is_aligned: true,
            });
            all.is_aligned &= region.address.is_multiple_of(WIDE_ACCESS as u64);
        }
        self.has_views |=
            view.broadcasts || !layout.is_dense() || (param.is_elementwise() && layout.rank() > 1);
        self.views[self.next] = Some(view);
        self.next += 1;
    }

    /// # Safety
    ///
    /// The kernel's PTX must take these parameters, and each must have been given an argument of its
    /// type, borrowed for `'a` as its access demands. Running it so, in this shape, must be sound.
    #[inline(always)]
    pub unsafe fn finish(
        self,
        kernel: &'static Kernel,
        shape: LaunchConfig<Option<Dim3>>,
    ) -> Launch<'a> {
        let mut launch = Launch {
            kernel,
            shape,
            elements: self.elements,
            unmet: self.unmet,
            unfit: self.unfit,
            views: None,
            bytes: small(self.bytes, BYTES),
            buffers: small(self.buffers, self.buffer_count),
        };
        if self.has_views {
            // A copy, so that the packer itself stays in registers.
            views::resolve(&mut launch, &{ self.views }, self.view_error);
        }
        launch
    }
}

/// Sets the words of a record that follow the address.
#[inline(always)]
pub(crate) fn write_lengths(bytes: &mut [u8], param: &Param, layout: &Layout) {
    match param.is_matrix() {
        true => write(bytes, param.offset + 8, &rows_and_cols(layout)),
        false => write(bytes, param.offset + 8, &[layout.len()]),
    }
}

#[inline(always)]
fn write<T: NoUninit>(bytes: &mut [u8], offset: usize, values: &[T]) {
    for (at, value) in values.iter().enumerate() {
        bytes[offset + at * size_of::<T>()..][..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(value));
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

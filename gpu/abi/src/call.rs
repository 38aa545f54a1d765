//! A kernel together with its arguments.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::any::Any;

use smallvec::SmallVec;

use crate::products::Tiled;
use crate::views::{Striding, Views};
use crate::{Access, Dim3, Extents, Kernel, LaunchConfig, Layout, Param, Sharing, ViewError};

/// A call with up to this many bytes of parameters, and eight buffers, allocates nothing.
const INLINE_BYTES: usize = 256;

/// A call of a safe kernel, to be handed to a stream.
///
/// The grid follows from the arguments. With any grid and block that the runtime accepts, each
/// element, row or tile is still visited once.
#[derive(Debug)]
#[must_use = "a call does nothing until a stream launches it"]
pub struct Call<'a>(Launch<'a>);

impl<'a> Call<'a> {
    /// # Safety
    ///
    /// The launch must be sound with any grid and block.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(launch: Launch<'a>) -> Self {
        Self(launch)
    }

    /// Sets the number of blocks.
    #[inline]
    pub fn grid(mut self, grid: impl Into<Dim3>) -> Self {
        self.0.shape.grid = Some(grid.into());
        self
    }

    /// Sets the number of threads in a block.
    #[inline]
    pub fn block(mut self, block: impl Into<Dim3>) -> Self {
        self.0.shape.block = Some(block.into());
        self
    }

    /// The kernel that is called.
    pub fn kernel(&self) -> &'static Kernel {
        self.0.kernel
    }
}

impl<'a> From<Call<'a>> for Launch<'a> {
    #[inline]
    fn from(call: Call<'a>) -> Self {
        call.0
    }
}

/// Memory that was passed for a parameter.
// It has no padding, which the compiler would copy a byte at a time.
#[derive(Clone, Copy, Debug)]
pub struct BufferArg<'a> {
    /// The runtime's record of the allocation.
    pub owner: &'a (dyn Any + Send + Sync),
    /// The device address of its first byte.
    pub address: u64,
    /// Its size, with any gaps.
    pub bytes: usize,
    /// The parameter's position in [`Kernel::params`].
    pub param: u32,
    /// What the kernel may do there.
    pub access: Access,
}

/// What a call's elementwise buffers have in common.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    /// The length of the first.
    pub len: usize,
    /// Whether all are aligned for wide accesses.
    pub is_aligned: bool,
}

/// A condition in `#[kernel(require(..))]` that a call's arguments do not meet.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Unmet {
    /// The condition, as it is written.
    pub condition: &'static str,
    /// Its two sides, if it is a comparison.
    pub sides: Option<[f64; 2]>,
}

/// An argument that is not a value, as it was packed.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    /// Its parameter.
    pub param: &'static Param,
    /// The first words of its record, and then zeros.
    pub words: [u64; 3],
}

impl Argument {
    /// Those in a launch's bytes that are not values, and not `None`.
    #[inline]
    pub fn all(kernel: &'static Kernel, bytes: &[u8]) -> impl Iterator<Item = Self> + Clone {
        let params = kernel.params().iter();
        let is_given = |param: &Param| param.given_at.is_none_or(|at| bytes[at] != 0);
        params
            .filter(move |param| !param.is_value() && is_given(param))
            .map(|param| {
                let (words, _) = bytes[param.offset..][..param.record_size].as_chunks();
                let word = |at: usize| words.get(at).copied().map_or(0, u64::from_le_bytes);
                Self {
                    param,
                    words: [word(0), word(1), word(2)],
                }
            })
    }

    /// The number of columns, of an argument that [has them](Param::is_columnwise).
    #[inline]
    pub fn cols(self) -> usize {
        self.words[self.param.length_words()] as usize
    }

    /// The number of rows, of an argument that [has them](Param::is_rowwise).
    #[inline]
    pub fn rows(self) -> usize {
        let extra = self.param.sharing == Sharing::Offsets;
        self.words[1].saturating_sub(extra.into()) as usize
    }

    /// The number of elements, of an argument that is no matrix.
    #[inline]
    pub fn elements(self) -> usize {
        self.words[1] as usize
    }
}

/// A call whose shape can no longer be changed.
///
/// An `unsafe` kernel gives one, since its caller's promise covers one grid only.
#[derive(Debug)]
#[must_use = "a call does nothing until a stream launches it"]
pub struct Launch<'a> {
    pub(crate) kernel: &'static Kernel,
    pub(crate) shape: LaunchConfig<Option<Dim3>>,
    pub(crate) elements: Option<Elements>,
    pub(crate) unmet: Option<Unmet>,
    /// A bit for each of the kernel's candidates whose conditions the arguments do not meet.
    pub(crate) unfit: u64,
    pub(crate) views: Option<Box<Views>>,
    pub(crate) bytes: SmallVec<[u8; INLINE_BYTES]>,
    pub(crate) buffers: SmallVec<[BufferArg<'a>; 8]>,
}

impl<'a> Launch<'a> {
    /// What the elementwise buffers have in common, if there are any.
    #[doc(hidden)]
    #[inline]
    pub fn elements(&self) -> Option<Elements> {
        self.elements
    }

    /// The safe call that this was made from, if its grid is still open. An `unsafe` kernel's never is.
    #[doc(hidden)]
    #[allow(clippy::result_large_err, reason = "both sides are the launch")]
    pub fn into_call(self) -> Result<Call<'a>, Self> {
        match self.shape.grid {
            None => Ok(Call(self)),
            Some(_) => Err(self),
        }
    }

    /// The first of the kernel's conditions that the arguments do not meet.
    #[doc(hidden)]
    #[inline]
    pub fn unmet(&self) -> Option<&Unmet> {
        self.unmet.as_ref()
    }

    /// Why the kernel cannot take these views.
    #[doc(hidden)]
    #[inline]
    pub fn view_error(&self) -> Option<&ViewError> {
        self.views.as_ref()?.error.as_ref()
    }

    /// How its views can be moved.
    #[doc(hidden)]
    #[inline]
    pub fn striding(&self) -> Striding {
        (self.views.as_ref()).map_or(Striding::Dense, |views| views.striding)
    }

    /// Where the elements of one of its buffers lie, unless they are dense.
    #[doc(hidden)]
    #[inline]
    pub fn layout(&self, buffer: &BufferArg<'_>) -> Option<&Layout> {
        let mut layouts = self.views.as_ref()?.layouts.iter();
        layouts.find_map(|(param, layout)| (*param == buffer.param).then_some(layout))
    }

    /// Whether one of its buffers repeats its elements to fit the others.
    #[doc(hidden)]
    pub fn is_broadcast(&self, buffer: &BufferArg<'_>) -> bool {
        (self.views.as_ref()).is_some_and(|views| views.broadcast.contains(&buffer.param))
    }

    /// The shape of one of its buffers that is elementwise or an output, unless that is flat or broadcast.
    #[doc(hidden)]
    pub fn own_shape(&self, buffer: &BufferArg<'_>) -> Option<Extents> {
        let param = &self.kernel.params()[buffer.param as usize];
        let record = &self.bytes[param.offset..][..param.record_size];
        let word = |at: usize| bytemuck::pod_read_unaligned::<u64>(&record[8 * at..][..8]) as usize;
        let layout = match param.sharing {
            _ if param.is_elementwise() => {
                let views = self.views.as_ref()?;
                return views.shape.filter(|_| views.shaped.contains(&buffer.param));
            }
            _ if param.is_matrix() => Layout::dense(&[1, 2].map(word)),
            Sharing::Tiles(_) => Layout::dense(&[3, 4, 5].map(word)),
            Sharing::Product => {
                let Tiled { shape, .. } = bytemuck::pod_read_unaligned(&record[Tiled::OFFSET..]);
                Layout::dense(&shape.map(|extent| extent as usize)[shape.len() - param.rank..])
            }
            _ => return None,
        };
        Some(layout.ok()?.extents())
    }

    /// The arguments that are not values, and not `None`.
    #[doc(hidden)]
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = Argument> + Clone {
        Argument::all(self.kernel, &self.bytes)
    }

    /// Gives a resident kernel its mailbox. Until then the address is zero, and no launch is allowed.
    ///
    /// # Safety
    ///
    /// `frames` must be the launch's own argument, and the words those of a mailbox for its types.
    /// That must outlast the kernel, and be used by nothing but it and the host's atomics.
    #[doc(hidden)]
    pub unsafe fn connect(&mut self, frames: Argument, words: [u64; 3]) {
        self.bytes[frames.param.offset..][..size_of_val(&words)]
            .copy_from_slice(bytemuck::bytes_of(&words));
    }

    /// The kernel that is called.
    #[inline]
    pub fn kernel(&self) -> &'static Kernel {
        self.kernel
    }

    /// What the caller chose of the grid and block.
    #[doc(hidden)]
    #[inline]
    pub fn shape(&self) -> &LaunchConfig<Option<Dim3>> {
        &self.shape
    }

    /// The parameters' records, and then any strides. A workspace's address and an offset into shared
    /// memory are zero, for the runtime to fill in.
    #[doc(hidden)]
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// All the memory that the kernel reads or writes.
    #[doc(hidden)]
    #[inline]
    pub fn buffers(&self) -> &[BufferArg<'a>] {
        &self.buffers
    }
}

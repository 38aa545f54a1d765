//! A kernel together with its arguments.

#![allow(unsafe_code)]

use core::any::Any;

use smallvec::SmallVec;

use crate::kernel::place_of;
use crate::{Dim3, Kernel, LaunchConfig, Param, ParamKind};

/// A call with up to this many bytes of parameters, and eight buffers, allocates nothing.
#[doc(hidden)]
pub const INLINE_BYTES: usize = 256;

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

/// As much of a [`LaunchConfig`] as the caller chose. The runtime picks the rest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// Blocks in the grid.
    pub grid: Option<Dim3>,
    /// Threads in each block.
    pub block: Option<Dim3>,
    /// Bytes of dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl From<LaunchConfig> for Shape {
    #[inline]
    fn from(config: LaunchConfig) -> Self {
        Self {
            grid: Some(config.grid),
            block: Some(config.block),
            shared_bytes: config.shared_bytes,
        }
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
    /// Its size.
    pub bytes: usize,
    /// The parameter's position in [`Kernel::params`].
    pub param: u32,
    /// The parameter's kind.
    pub kind: ParamKind,
}

/// What a call's elementwise buffers have in common.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    /// The length of the first.
    pub len: usize,
    /// Whether all have that length.
    pub is_even: bool,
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
    /// Where its first word lies in [`Launch::bytes`].
    pub offset: usize,
    /// Its words, as its kind describes them, and then zeros.
    pub words: [u64; 3],
}

/// A call whose shape can no longer be changed.
///
/// An `unsafe` kernel gives one, since its caller's promise covers one grid only.
#[derive(Debug)]
#[must_use = "a call does nothing until a stream launches it"]
pub struct Launch<'a> {
    pub(crate) kernel: &'static Kernel,
    pub(crate) shape: Shape,
    pub(crate) elements: Option<Elements>,
    pub(crate) unmet: Option<Unmet>,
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

    /// The arguments that are not values.
    #[doc(hidden)]
    pub fn arguments(&self) -> impl Iterator<Item = Argument> + Clone {
        let places = self.kernel.params().iter().scan(0, |end, param| {
            let place = place_of(*end, param);
            *end = place.end;
            Some((param, place))
        });
        (places.filter(|(param, _)| param.kind.words() > 0)).map(|(param, place)| {
            let (offset, mut words) = (place.start, [0; 3]);
            bytemuck::bytes_of_mut(&mut words)[..place.len()].copy_from_slice(&self.bytes[place]);
            Argument {
                param,
                offset,
                words,
            }
        })
    }

    /// Gives a resident kernel its mailbox. Until then the address is zero, and no launch is allowed.
    ///
    /// # Safety
    ///
    /// `frames` must be the launch's own argument, and the words those of a mailbox for its types.
    /// That must outlast the kernel, and be used by nothing but it and the host's atomics.
    #[doc(hidden)]
    pub unsafe fn connect(&mut self, frames: Argument, words: [u64; 3]) {
        self.bytes[frames.offset..][..size_of_val(&words)]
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
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The PTX parameters, each at its natural alignment. A workspace's address and an offset into
    /// shared memory are zero, for the runtime to fill in.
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

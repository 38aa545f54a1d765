//! What a tuner needs of a call: its shapes, and the same call of another candidate or on other memory.

#![allow(unsafe_code)]

use core::any::Any;

use bytemuck::pod_read_unaligned;

use crate::products::Tiled;
use crate::{Launch, MAX_RANK, Param, Sharing};

/// The most candidates that a kernel may list.
pub const MAX_CANDIDATES: usize = u64::BITS as usize;

const WORD: usize = size_of::<u64>();

#[doc(hidden)]
impl<'a> Launch<'a> {
    /// A bit for each of the kernel's candidates whose conditions the arguments do not meet.
    #[inline]
    pub fn unfit(&self) -> u64 {
        self.unfit
    }

    /// The extents of a parameter's argument, as far as its record has them, and how many that is.
    #[inline]
    pub fn extents(&self, param: &Param) -> ([usize; MAX_RANK], usize) {
        let (record, mut extents) = (&self.bytes[param.offset..], [0; MAX_RANK]);
        let (first, count) = match param.sharing {
            _ if param.has_map() => {
                let shape = self.tiled(param).shape.map(|extent| extent as usize);
                extents[..param.rank].copy_from_slice(&shape[4 - param.rank..]);
                return (extents, param.rank);
            }
            _ if param.has_strides => (1, param.length_words()),
            Sharing::Tiles(_) => (3, param.rank),
            // A `Tensor`, whose shape and strides follow its span.
            Sharing::None if param.record_size == WORD * (2 + 2 * param.rank) => (2, param.rank),
            _ => (1, param.length_words()),
        };
        for (axis, extent) in extents[..count].iter_mut().enumerate() {
            *extent = pod_read_unaligned(&record[WORD * (first + axis)..][..WORD]);
        }
        (extents, count)
    }

    /// The record of a parameter that [has a map](Param::has_map).
    #[inline]
    pub fn tiled(&self, param: &Param) -> Tiled {
        pod_read_unaligned(&self.bytes[param.offset..][Tiled::OFFSET..param.record_size])
    }

    /// The same call of one of the kernel's candidates, unless the arguments do not meet its conditions.
    ///
    /// Its bytes differ only in a count of bricks, which no kernel reads.
    pub fn of_candidate(&self, number: usize) -> Option<Self> {
        let kernel = self.kernel.candidates().nth(number)?;
        let mut other = Self {
            kernel,
            ..self.duplicate()
        };
        for param in kernel.params().iter().filter(|param| !param.is_matrix()) {
            if let Sharing::Tiles(brick) = param.sharing {
                let across = (self.extents(param).0.into_iter().zip(brick))
                    .map(|(extent, side)| extent.div_ceil(side));
                other.bytes[param.offset + 2 * WORD..][..WORD]
                    .copy_from_slice(&across.fold(1, usize::wrapping_mul).to_le_bytes());
            }
        }
        (self.unfit >> number & 1 == 0).then_some(other)
    }

    /// The same call on other memory. `places` has an owner and an address for each of its [buffers](Self::buffers).
    ///
    /// # Safety
    ///
    /// Each place must be as far past a multiple of 16 bytes as its buffer is, hold as many bytes, and be lent as that was.
    /// The launch must be sound with what they hold.
    pub unsafe fn moved<'b>(
        &self,
        places: impl IntoIterator<Item = (&'b (dyn Any + Send + Sync), u64)>,
    ) -> Launch<'b>
    where
        'a: 'b,
    {
        let Launch {
            kernel,
            shape,
            elements,
            unmet,
            unfit,
            views,
            mut bytes,
            buffers,
        } = self.duplicate();
        let buffers = (buffers.into_iter().zip(places)).map(|(buffer, (owner, address))| {
            let at = kernel.params()[buffer.param as usize].offset;
            bytes[at..][..WORD].copy_from_slice(&address.to_le_bytes());
            crate::BufferArg {
                owner,
                address,
                ..buffer
            }
        });
        Launch {
            buffers: buffers.collect(),
            kernel,
            shape,
            elements,
            unmet,
            unfit,
            views,
            bytes,
        }
    }

    /// A launch is not `Clone`, since an `unsafe` kernel's caller vouches for one run.
    fn duplicate(&self) -> Self {
        Self {
            views: self.views.clone(),
            bytes: self.bytes.clone(),
            buffers: self.buffers.clone(),
            ..*self
        }
    }
}

//! Another runtime's memory, as an argument of a guest's launch.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use warpsmith_abi::{Region, Sealed, Strided};

use crate::memory::{ALIGN, readable_tensors, writable_tensors};
use crate::{
    Error, InteropError, MatrixView, MatrixViewMut, Readable, ReadableTensor, Result, TensorView,
    TensorViewMut, Writable, WritableTensor,
};

/// Elements in memory that another runtime owns, and whose use it orders. Only a
/// [`GuestStream`](crate::GuestStream) and a [`LaunchPlan`](crate::LaunchPlan) take it.
pub struct Foreign<T> {
    address: u64,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Foreign<T> {
    /// `len` elements from a device's address. For a tensor with gaps, they must reach to its last element.
    /// It fails if they are not aligned. The driver is not asked about them.
    ///
    /// # Safety
    ///
    /// The elements that any work is given must be initialised memory of that work's device. They must stay
    /// valid until it has finished, in each replay too, and nothing else may write them while it runs. If it
    /// writes them, nothing else may read them either, not even through another of its arguments.
    pub unsafe fn new(address: u64, len: usize) -> Result<Self> {
        let (align, bytes) = (align_of::<T>(), len as u128 * size_of::<T>() as u128);
        let refuse = |reason| Err(InteropError::Memory { address, reason }.into());
        let address = match bytes {
            // An empty tensor's address is often null, which a slice's may not be.
            0 => align.max(ALIGN) as u64,
            _ if address == 0 || u128::from(address) + bytes > isize::MAX as u128 => {
                return refuse(format!("{bytes} bytes there are not device memory"));
            }
            _ if !address.is_multiple_of(align as u64) => {
                let element = type_name::<T>();
                return refuse(format!("`{element}` must be aligned to {align} bytes"));
            }
            _ => address,
        };
        Ok(Self {
            address,
            len,
            element: PhantomData,
        })
    }
}

readable_tensors!(Foreign, whose views last '_, |self| self.region());
writable_tensors!(Foreign<T>);

// SAFETY: the elements are aligned, and the rest was promised to `new`. With no allocation for an owner, the
// region is refused wherever work is tracked.
unsafe impl<T: Pod> Readable<T> for Foreign<T> {
    #[inline]
    fn region(&self) -> Region<'_> {
        Region {
            owner: &(),
            address: self.address,
            len: self.len,
        }
    }
}

// SAFETY: this is not `Clone`, and every view of it borrows it.
unsafe impl<T: Pod> Writable<T> for Foreign<T> {}

// SAFETY: as above, and a dense layout does not overlap.
unsafe impl<T: Pod> WritableTensor<T> for Foreign<T> {}

impl<T> fmt::Debug for Foreign<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { address, len, .. } = self;
        write!(f, "Foreign([{}; {len}] at {address:#x})", type_name::<T>())
    }
}

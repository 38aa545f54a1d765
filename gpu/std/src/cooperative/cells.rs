//! Arrays that any thread may read and write.

use core::marker::PhantomData;
use core::ops::{Bound, Deref, RangeBounds};
use core::ptr::NonNull;
use core::slice::SliceIndex;

use bytemuck::Pod;
use warpsmith_abi::WIDE_ACCESS;

use super::place::{global_address, widest};
use super::{Atomic, AtomicValue, Place};
use crate::__report::panic_with;

/// An array in shared memory, of which each block has its own. It starts out holding anything.
///
/// [`shared!`](crate::shared!) makes one of a fixed size. As a kernel's parameter it is sized by the
/// launch, and may be larger than 48 KiB.
///
/// A thread sees another's store once both have passed a barrier, such as
/// [`sync_threads`](crate::thread::sync_threads).
#[doc(alias = "dynamic shared memory", alias = "smem")]
#[derive(Clone, Copy, Debug)]
pub struct Shared<'launch, T> {
    address: u32,
    len: u32,
    // It takes away `Send`, so that no static can carry this to another block.
    _local: [*const (); 0],
    borrow: PhantomData<&'launch mut T>,
}

/// A buffer of any length that any thread may read, write or update atomically.
///
/// If two threads store to one element with nothing to order them, it ends up with bytes of either.
#[doc(alias = "global memory", alias = "scatter")]
#[derive(Clone, Copy, Debug)]
pub struct Global<'launch, T> {
    pub(super) address: u64,
    len: usize,
    /// Whether each element is known to be aligned for [the widest accesses](widest) that divide it.
    is_wide: bool,
    borrow: PhantomData<(&'launch (), *mut T)>,
}

// SAFETY: it is made for all threads of a launch to use at once.
unsafe impl<T: Sync> Sync for Global<'_, T> {}

/// A [`Global`] that the launch zeroes before the kernel starts, for counting into.
#[doc(alias = "histogram")]
#[derive(Clone, Copy, Debug)]
pub struct Tally<'launch, T>(pub(crate) Global<'launch, T>);

impl<'launch, T> Deref for Tally<'launch, T> {
    type Target = Global<'launch, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// `shared![T; N]` is a [`Shared`] array of `N` elements. `N` may be a const generic.
///
/// As with a `static`, each use in the source is one array, however often it runs. A kernel's arrays
/// may come to 48 KiB. On the host, which has no shared memory, it panics.
#[doc(alias = "__shared__")]
#[macro_export]
macro_rules! shared {
    ($element:ty; $len:expr) => {{
        struct Site;
        $crate::Shared::<$element>::__static::<Site, { $len }>()
    }};
}

/// The builder gives each instance of this an array of its own.
#[inline(never)]
#[allow(clippy::extra_unused_type_parameters)]
fn static_address<Site, Array>() -> u32 {
    cfg_select! {
        target_os = "cuda" => warpsmith_abi::reflect::__warpsmith_static_shared(const { size_of::<Array>() }),
        _ => panic!("only a kernel has shared memory"),
    }
}

impl<'launch, T: Pod> Shared<'launch, T> {
    #[inline(always)]
    fn new(address: u32, len: usize) -> Self {
        Self {
            address,
            len: len as u32,
            _local: [],
            borrow: PhantomData,
        }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn __static<Site, const N: usize>() -> Self {
        Self::new(static_address::<Site, [T; N]>(), N)
    }

    /// As much of this part of dynamic shared memory as the launch has given the block.
    #[inline(always)]
    pub(crate) fn dynamic(offset: usize, len: usize) -> Self {
        let start = cfg_select! {
            target_os = "cuda" => warpsmith_abi::reflect::__warpsmith_dynamic_shared(),
            _ => 0_u32,
        };
        let size = crate::mem::dynamic_smem_size();
        let offset = offset as u32 & !(WIDE_ACCESS as u32 - 1);
        let room = size.saturating_sub(offset) as usize / size_of::<T>();
        Self::new(start.wrapping_add(offset), len.min(room))
    }

    /// The same bytes as elements of another type, as many as fit. `[f32; 4]` moves in one access.
    #[inline(always)]
    pub fn cast<U: Pod>(self) -> Shared<'launch, U> {
        const { assert!(size_of::<U>() != 0, "the elements cannot be zero-sized") };
        Shared::new(self.address, self.len() * size_of::<T>() / size_of::<U>())
    }

    #[inline(always)]
    fn width(self) -> usize {
        Place::Shared(self.address).width::<T>()
    }
}

impl<T> Global<'_, T> {
    /// # Safety
    ///
    /// These must be the elements of a buffer that is lent to this launch, and to no other parameter.
    #[inline(always)]
    pub(crate) unsafe fn new(pointer: *mut T, len: usize) -> Self {
        let address = global_address(pointer);
        Self {
            address,
            len,
            is_wide: false,
            borrow: PhantomData,
        }
    }
}

impl<'launch, T: Pod> Global<'launch, T> {
    /// Some of the elements, which can be [zipped with a chain](crate::Chain::zip) or stored to.
    ///
    /// # Panics
    ///
    /// As a slice does, if the range is not inside.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn view(self, range: impl RangeBounds<usize> + SliceIndex<[()], Output = [()]>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.wrapping_add(1),
            Bound::Unbounded => 0,
        };
        let len = nothings(self.len)[range].len();
        let address = self.address + (start * size_of::<T>()) as u64;
        Self {
            address,
            len,
            ..self
        }
    }

    /// The same bytes as elements of another type, as many as fit. `[f32; 4]` moves in one access.
    ///
    /// # Panics
    ///
    /// If the address is not aligned for the widest accesses that divide a `U`.
    #[inline(always)]
    #[track_caller]
    pub fn cast<U: Pod>(self) -> Global<'launch, U> {
        const { assert!(size_of::<U>() != 0, "the elements cannot be zero-sized") };
        let past = self.address as usize % widest::<U>();
        if past != 0 && self.len != 0 {
            let message = "this cast needs an address that is a multiple of {}, and the memory starts {} bytes past one";
            panic_with(message, [widest::<U>(), past]);
        }
        Global {
            address: self.address,
            len: self.len * size_of::<T>() / size_of::<U>(),
            is_wide: true,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn width(self) -> usize {
        match self.is_wide {
            true => widest::<T>(),
            false => Place::Global(self.address).width::<T>(),
        }
    }
}

macro_rules! accesses {
    ($($array:ident),*) => {$(
        impl<'launch, T: Pod> $array<'launch, T> {
            /// The number of elements.
            #[inline(always)]
            pub fn len(self) -> usize {
                self.len as usize
            }

            /// Whether there are no elements.
            #[inline(always)]
            pub fn is_empty(self) -> bool {
                self.len == 0
            }

            /// Reads an element. Like the other accesses, it panics if the index is out of bounds.
            #[inline(always)]
            #[track_caller]
            pub fn load(self, index: usize) -> T {
                // SAFETY: the place is an element.
                unsafe { self.place(index).load_by(self.width()) }
            }

            /// Writes an element.
            #[inline(always)]
            #[track_caller]
            pub fn store(self, index: usize, value: T) {
                // SAFETY: the place is an element, and no reference to one is ever made.
                unsafe { self.place(index).store_by(self.width(), value) }
            }

            /// An element, for atomic operations.
            #[inline(always)]
            #[track_caller]
            pub fn atomic(self, index: usize) -> Atomic<'launch, T>
            where
                T: AtomicValue,
            {
                // SAFETY: as for `store`.
                unsafe { Atomic::new(self.place(index)) }
            }

            #[inline(always)]
            #[track_caller]
            fn place(self, index: usize) -> Place {
                () = nothings(self.len())[index];
                Place::$array(self.address).add::<T>(index)
            }
        }
    )*};
}

accesses!(Shared, Global);

/// A slice to index, for its panics.
#[inline(always)]
fn nothings(len: usize) -> &'static [()] {
    // SAFETY: a slice of nothing may have any length.
    unsafe { core::slice::from_raw_parts(NonNull::dangling().as_ptr(), len) }
}

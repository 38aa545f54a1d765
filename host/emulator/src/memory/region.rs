//! The host bytes behind one allocation.
//!
//! Two kernels that race cannot race on the host, because one thread does all their writing: once a region
//! is made, its bytes are reached only through a [`Span`], and only the worker writes through those (see
//! `Port`). The threads of its trials only read, and only while the worker does no more than that. Kernels'
//! accesses are atomic as well, so a host thread may poll them atomically.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use super::POISON;
use crate::alu::{Row, lanes};

pub struct Region {
    pub address: u64,
    pub is_const: bool,
    /// Grows with each port that finds the region for writing.
    pub version: AtomicU64,
    len: usize,
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a region owns its heap block, which is tied to no thread.
unsafe impl Send for Region {}
// SAFETY: the fields never change but atomically, and no thread of ours reads the bytes while another writes them, as the module's header says.
unsafe impl Sync for Region {}

impl Region {
    /// Holds `initial` followed by zeros, or else poison. `None` if the host has no room.
    pub fn new(address: u64, len: usize, is_const: bool, initial: Option<&[u8]>) -> Option<Self> {
        let layout = Layout::from_size_align(len.max(1), 256).ok()?;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        let region = Self {
            address,
            is_const,
            version: AtomicU64::new(0),
            len,
            start,
            layout,
        };
        // No other thread can have the region yet.
        region
            .span(0, len as u64)?
            .fill(if initial.is_some() { 0 } else { POISON });
        if let Some(initial) = initial {
            region.span(0, initial.len() as u64)?.write(initial);
        }
        Some(region)
    }

    pub fn bytes(&self) -> u64 {
        self.len as u64
    }

    pub fn host_ptr(&self) -> NonNull<u8> {
        self.start
    }

    /// `None` unless the whole range is inside the region.
    #[inline]
    pub(super) fn span(&self, offset: u64, len: u64) -> Option<Span<'_>> {
        (offset <= self.bytes() && len <= self.bytes() - offset).then(|| Span {
            region: PhantomData,
            start: self.start.as_ptr().wrapping_add(offset as usize),
            len: len as usize,
        })
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the block with this layout, and no span outlives the region.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// A range that lies inside a live region.
pub struct Span<'a> {
    region: PhantomData<&'a Region>,
    start: *mut u8,
    len: usize,
}

/// Binds `$cells` to a span's atomic integers of `$width` bytes from `$offset` on.
macro_rules! with_cells {
    ($span:ident, $offset:expr, $width:expr, |$cells:ident| $body:expr) => {
        with_cells!($span, $offset, $width, $cells, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($span:ident, $offset:expr, $width:expr, $cells:ident, $body:expr, $($size:literal $atomic:ident),*) => {
        match $width {
            $($size => {
                let first = $span.start.wrapping_add($offset).cast::<$atomic>();
                assert!($offset <= $span.len && first.is_aligned());
                // SAFETY: the cells were just checked to be aligned and inside the span, whose region
                // is alive and initialised. A shared reference to atomics lets others write there.
                let $cells = unsafe { std::slice::from_raw_parts(first, ($span.len - $offset) / $size) };
                $body
            })*
            _ => unreachable!("elements are 1, 2, 4 or 8 bytes wide"),
        }
    };
}

/// The cell that is so many bytes after the first.
#[inline(always)]
fn after<T>(cells: &[T], bytes: u64) -> &T {
    &cells[bytes as usize / size_of::<T>()]
}

#[allow(
    clippy::unnecessary_cast,
    reason = "one body serves every width, 64 bits included"
)]
impl Span<'_> {
    #[inline(always)]
    pub fn load(&self, offset: usize, width: usize) -> u64 {
        with_cells!(
            self,
            offset,
            width,
            |cells| cells[0].load(Ordering::Acquire) as u64
        )
    }

    #[inline]
    pub fn store(&self, offset: usize, width: usize, value: u64) {
        with_cells!(self, offset, width, |cells| cells[0]
            .store(value as _, Ordering::Release));
    }

    /// Loads for each lane from `start` plus its offset, which is a multiple of `width`.
    #[inline(always)]
    pub fn gather(&self, offsets: &Row, start: usize, width: usize, values: &mut Row) {
        with_cells!(self, start, width, |cells| {
            for (value, &offset) in values.iter_mut().zip(offsets) {
                *value = after(cells, offset).load(Ordering::Acquire) as u64;
            }
        });
    }

    /// Stores in the same way, for the lanes in `mask`.
    #[inline(always)]
    pub fn scatter(&self, offsets: &Row, start: usize, width: usize, mask: u32, values: &Row) {
        with_cells!(self, start, width, |cells| {
            for lane in lanes(mask) {
                after(cells, offsets[lane]).store(values[lane] as _, Ordering::Release);
            }
        });
    }

    /// Replaces the whole span in one step, and returns what it held.
    pub fn update(&self, new: impl Fn(u64) -> u64) -> u64 {
        let offset = 0;
        with_cells!(self, offset, self.len, |cells| {
            cells[0].update(Ordering::SeqCst, Ordering::SeqCst, |old| {
                new(old as u64) as _
            }) as u64
        })
    }

    pub fn fill(&self, byte: u8) {
        // SAFETY: the span is inside its region, and no other thread of ours touches it.
        unsafe { self.start.write_bytes(byte, self.len) }
    }

    pub fn write(&self, bytes: &[u8]) {
        assert_eq!(bytes.len(), self.len);
        // SAFETY: as in `fill`, and the lengths are equal.
        unsafe { self.start.copy_from(bytes.as_ptr(), self.len) }
    }

    pub fn copy_from(&self, source: &Span) {
        assert_eq!(source.len, self.len);
        // SAFETY: as in `fill` for both spans. The lengths are equal, and `copy_from` allows overlap.
        unsafe { self.start.copy_from(source.start, self.len) }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        // SAFETY: as in `fill`. The bytes are initialised, and nothing writes them while the slice lives.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }.to_vec()
    }
}

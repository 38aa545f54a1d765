//! Memory that stays until the last work that uses it has finished.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{mem, ptr};

use crate::device::Garbage;
use crate::interop::Owner;
use crate::operand::{Access, Operand};
use crate::track::{Clock, Track};
use crate::usage::{Usage, WHOLE};
use crate::{Device, MemoryKind, Result, backend, confined, lock};

/// The alignment of every allocation of ours, and the address of an empty one.
pub const ALIGN: usize = 256;

/// What a launch reads comes first, since the driver's call has evicted it from the nearest cache.
#[repr(C)]
pub struct Allocation {
    pub device: Device,
    pub bytes: usize,
    /// Whether a graph or a tensor has ever held it, so that work on it must take a [turn](crate::turns).
    pub is_recorded: AtomicBool,
    pub usage: Usage,
    /// How many guards the host has of it, for each [`Access`].
    pub guards: [AtomicUsize; 2],
    storage: Storage,
}

enum Storage {
    /// No size of zero reaches the driver.
    Empty,
    Device {
        memory: backend::Memory,
        home: Arc<Track>,
    },
    Pinned(backend::HostMemory),
    Adopted {
        address: u64,
        owner: Owner,
    },
}

impl Allocation {
    /// Uninitialised device memory. The caller must write all of it, in the stream of `home`.
    pub fn on_device<T>(device: &Device, home: &Arc<Track>, len: usize) -> Result<Arc<Self>> {
        Self::new::<T>(device, MemoryKind::Device, len, |bytes| {
            let memory = device.backend().alloc(&home.stream, bytes)?;
            Ok(memory.map(|memory| Storage::Device {
                memory,
                home: Arc::clone(home),
            }))
        })
    }

    /// Uninitialised device memory, which any stream may claim and write.
    pub fn for_graph(device: &Device, bytes: usize) -> Result<Arc<Self>> {
        confined::check()?;
        let supplier = &mut *lock(&device.0.supplier);
        let track = match supplier {
            Some(track) => track,
            None => supplier.insert(device.new_track(None, 0)?),
        };
        let allocation = Self::on_device::<u8>(device, track, bytes)?;
        let ticket = track.submitted() + 1;
        track.mark_submitted(ticket);
        let place = (&*track, ticket, &mut Clock::default());
        allocation.usage.claim(place, WHOLE, Access::Write)?;
        Ok(allocation)
    }

    /// Zeroed pinned memory.
    pub fn pinned<T>(device: &Device, len: usize) -> Result<Arc<Self>> {
        Self::new::<T>(device, MemoryKind::Pinned, len, |bytes| {
            Ok(device.backend().alloc_pinned(bytes)?.map(|memory| {
                // SAFETY: the memory is new, and this long.
                unsafe { memory.as_ptr().write_bytes(0, bytes) };
                Storage::Pinned(memory)
            }))
        })
    }

    /// Another library's device memory.
    pub fn adopted(device: &Device, address: u64, bytes: usize, owner: Owner) -> Arc<Self> {
        Arc::new(Self::holding(
            device,
            Storage::Adopted { address, owner },
            bytes,
        ))
    }

    pub fn empty(device: &Device) -> Arc<Self> {
        Arc::new(Self::holding(device, Storage::Empty, 0))
    }

    fn new<T>(
        device: &Device,
        kind: MemoryKind,
        len: usize,
        alloc: impl Fn(usize) -> Result<Option<Storage>>,
    ) -> Result<Arc<Self>> {
        const {
            assert!(
                align_of::<T>() <= ALIGN,
                "elements cannot be aligned to more than 256 bytes"
            )
        };
        // The driver calls an absurd size invalid, not too large, and can take seconds to refuse it.
        let most = if kind == MemoryKind::Device {
            device.info().memory
        } else {
            1 << 46
        };
        let storage = match len
            .checked_mul(size_of::<T>())
            .filter(|&bytes| bytes as u64 <= most)
        {
            None => None,
            Some(0) => Some(Storage::Empty),
            Some(bytes) => match alloc(bytes)? {
                // Dropped memory may only be waiting for its work to finish.
                None => device.trim().and_then(|()| alloc(bytes))?,
                found => found,
            },
        };
        let storage = storage.ok_or_else(|| kind.exhausted::<T>(len))?;
        Ok(Arc::new(Self::holding(
            device,
            storage,
            len * size_of::<T>(),
        )))
    }

    fn holding(device: &Device, storage: Storage, bytes: usize) -> Self {
        Self {
            device: device.clone(),
            usage: Usage::default(),
            bytes,
            is_recorded: AtomicBool::new(false),
            guards: Default::default(),
            storage,
        }
    }

    /// Names it, for as long as it lasts.
    pub fn key(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.storage, Storage::Pinned(_))
    }

    /// What keeps adopted memory.
    pub fn owner(&self) -> Option<&Owner> {
        match &self.storage {
            Storage::Adopted { owner, .. } => Some(owner),
            _ => None,
        }
    }

    /// An operand's addresses, as its [`Usage`] takes them.
    #[inline]
    pub fn part(&self, operand: &Operand<'_>) -> Range<u64> {
        if operand.bytes == self.bytes {
            WHOLE
        } else {
            operand.addresses()
        }
    }

    pub fn address(&self) -> u64 {
        match &self.storage {
            Storage::Empty => ALIGN as u64,
            Storage::Device { memory, .. } => memory.address(),
            Storage::Pinned(memory) => memory.address(),
            Storage::Adopted { address, .. } => *address,
        }
    }

    /// Where the host reaches pinned memory. Any other kind gives a dangling pointer.
    pub fn host_ptr(&self) -> *mut u8 {
        match &self.storage {
            Storage::Pinned(memory) => memory.as_ptr(),
            _ => ptr::without_provenance_mut(ALIGN),
        }
    }

    /// Returns device memory to the pool after its last use, without blocking the host.
    fn free(&self, memory: backend::Memory, home: &Track) -> Result<()> {
        let pending = self.usage.pending(Access::Write);
        let track = match pending.as_slice() {
            [] => home,
            [only] => only,
            // A stream of its own, so that the user's streams do not wait for each other.
            several => {
                let reaper = self.device.reaper();
                for track in several {
                    if reaper.follow(track).is_err() {
                        track.synchronize()?;
                    }
                }
                reaper
            }
        };
        // SAFETY: this stream follows every unfinished use, and no more can be submitted.
        unsafe { track.stream.free(memory) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        match mem::replace(&mut self.storage, Storage::Empty) {
            Storage::Empty => {}
            storage if confined::is_active() => {
                let mut heir = Self::holding(&self.device, storage, self.bytes);
                heir.usage = mem::take(&mut self.usage);
                confined::drop_when_free(heir);
            }
            // After an error the memory leaks, which is the only safe thing left.
            Storage::Device { memory, home } => _ = self.free(memory, &home),
            Storage::Pinned(memory) => self.device.discard(Garbage::new(memory, self.bytes)),
            Storage::Adopted { owner, .. } => owner.drop_after(self.usage.pending(Access::Write)),
        }
    }
}

//! The memory in which launches report their panics. Each unfinished one has a slot to itself.

#![allow(unsafe_code)]

use warpsmith_abi::report::{Record, Slot};

use crate::{MemoryKind, Result, backend};

/// How many slots are made at first. Each later lot doubles their number.
const FIRST_LOT: usize = 512;

/// The right to one slot and its record.
pub struct Lease {
    /// What the kernel is given.
    pub handle: u64,
    record: *mut Record,
}

// SAFETY: the record is pinned memory, which only the lease's owner touches.
unsafe impl Send for Lease {}

#[derive(Default)]
pub struct Slots {
    free: Vec<Lease>,
    count: usize,
    lots: Vec<Lot>,
}

/// Slots that were made together. No kernel may be running when it is dropped.
pub struct Lot {
    slots: Option<backend::Memory>,
    _records: backend::HostMemory,
    /// One of its own, so that filling the slots waits for nothing else.
    stream: backend::Stream,
}

impl Slots {
    /// The size of the lot to add, if there are not this many free slots.
    pub fn shortfall(&self, wanted: usize) -> Option<usize> {
        (self.free.len() < wanted).then(|| self.count.max(FIRST_LOT).max(wanted))
    }

    pub fn add(&mut self, (lot, leases): (Lot, Vec<Lease>)) {
        self.count += leases.len();
        // Also for those that are out, so that giving one back never allocates.
        self.free.reserve(self.count - self.free.len());
        self.free.extend(leases);
        self.lots.push(lot);
    }

    /// Takes slots from the top of a stack.
    pub fn take(&mut self, count: usize) -> impl Iterator<Item = Lease> {
        self.free.drain(self.free.len() - count..).rev()
    }

    /// Has the last `count` that were given back be taken again in the same order. So graphs that
    /// are waited for get the same ones each time, and their nodes need no change.
    pub fn restack(&mut self, count: usize) {
        let first = self.free.len() - count;
        self.free[first..].reverse();
    }

    /// Takes a slot back, and returns its record if the launch panicked.
    ///
    /// # Safety
    ///
    /// The lease must be from here, and its launch must have finished or never have been submitted.
    pub unsafe fn give_back(&mut self, mut lease: Lease) -> Option<Box<Record>> {
        // SAFETY: the record is initialised, valid for any bits, and no longer the device's.
        let record = unsafe { &mut *lease.record };
        let found = (record.is_written != 0).then(|| Box::new(*record));
        if found.is_some() {
            (record.is_written, record.message_len, record.has_numbers) = (0, 0, 0);
            lease.handle ^= 1;
        }
        self.free.push(lease);
        found
    }
}

impl Lot {
    pub fn new(device: &backend::Device, count: usize) -> Result<(Self, Vec<Lease>)> {
        let records = device.alloc_pinned(count * size_of::<Record>())?;
        let records = records.ok_or_else(|| MemoryKind::Pinned.exhausted::<Record>(count))?;
        let (first, first_address) = (records.as_ptr().cast::<Record>(), records.address());
        let stream = device.stream()?;
        let slots = device.alloc(&stream, count * size_of::<Slot>())?;
        let slots = slots.ok_or_else(|| MemoryKind::Device.exhausted::<Slot>(count))?;
        let address = slots.address();
        let lot = Self {
            slots: Some(slots),
            _records: records,
            stream,
        };

        let initial: Vec<_> = (0..count)
            .map(|index| Slot {
                record: first_address + (index * size_of::<Record>()) as u64,
                flag: 0,
            })
            .collect();
        // SAFETY: both allocations are new, and this long. A slot has no padding.
        unsafe {
            first.write_bytes(0, count);
            let bytes = std::slice::from_raw_parts(initial.as_ptr().cast(), size_of_val(&*initial));
            lot.stream.write(address, bytes)?;
        }
        let leases = (0..count).map(|index| Lease {
            handle: (address + (index * size_of::<Slot>()) as u64) | 1,
            record: first.wrapping_add(index),
        });
        Ok((lot, leases.collect()))
    }
}

impl Drop for Lot {
    fn drop(&mut self) {
        if let Some(slots) = self.slots.take() {
            // SAFETY: no kernel is running. After an error the memory leaks.
            _ = unsafe { self.stream.free(slots) };
        }
    }
}

//! The memory in which launches report their panics.
//!
//! A kernel is given the handle of a *slot* in device memory, which points to a *record* in pinned
//! memory. A launch in a stream has a [`Lease`] of one until it has finished. The launches of a graph
//! keep their slots, and share a [`Ring`](super::Ring) of records.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use warpsmith_abi::report::{Record, Slot};

use crate::{MemoryKind, Result, backend};

/// The fewest slots that are made at a time. A ring of this many records or more has a lot of its own.
pub const SMALLEST_LOT: usize = 512;

/// Adjacent slots, and as many adjacent records.
#[derive(Default)]
pub struct Run {
    slots: u64,
    records: *mut Record,
    /// Where the device reaches the records.
    pub records_address: u64,
    pub len: usize,
}

// SAFETY: the records are pinned memory. Only `take_record` and `is_written` reach them.
unsafe impl Send for Run {}
// SAFETY: as above.
unsafe impl Sync for Run {}

impl Run {
    /// Takes off the last `len`, of which there must be so many.
    fn split_off(&mut self, len: usize) -> Self {
        self.len = self.len.strict_sub(len);
        Self {
            slots: self.slot_address(self.len),
            records: self.records.wrapping_add(self.len),
            records_address: self.records_address + (self.len * size_of::<Record>()) as u64,
            len,
        }
    }

    pub fn slot_address(&self, index: usize) -> u64 {
        self.slots + (index * size_of::<Slot>()) as u64
    }

    /// A record's first word.
    pub fn is_written(&self, index: usize) -> &AtomicU32 {
        assert!(index < self.len);
        // SAFETY: the record is initialised, and the pool keeps its lot while a lease or a ring has it.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.records.add(index)).is_written) }
    }

    /// Returns a record if its launch panicked, and clears it for the next.
    ///
    /// # Safety
    ///
    /// No launch that may write the record can be running, and no other thread may be taking it.
    pub unsafe fn take_record(&self, index: usize) -> Option<Box<Record>> {
        (self.is_written(index).load(Relaxed) != 0).then(|| {
            // SAFETY: the record is initialised, valid for any bits, and this thread's alone.
            let record = unsafe { &mut *self.records.add(index) };
            let found = Box::new(*record);
            (record.is_written, record.message_len, record.has_numbers) = (0, 0, 0);
            found
        })
    }
}

/// One launch's right to a slot and its record.
pub struct Lease {
    pub run: Run,
    /// What the kernel is given. Its lowest bit is the value that the slot's flag has after a panic.
    pub handle: u64,
}

/// The memory of a [`Ring`](super::Ring). It is free while only the pool has it.
pub struct RingMemory {
    pub run: Run,
    /// The host's copy of the number of the next row, which the device keeps in the first slot's flag.
    pub next_row: AtomicUsize,
}

/// A device's pool of slots. Launches and small rings share lots, which last until the device closes.
#[derive(Default)]
pub struct Slots {
    /// It has room for every shared slot, so that giving one back allocates nothing.
    pub free: Vec<Lease>,
    /// Each with its own lot, if it has one.
    rings: Vec<(Arc<RingMemory>, Option<Lot>)>,
    /// What is left of the newest shared lot.
    unused: Run,
    shared_lots: Vec<Lot>,
    shared_slots: usize,
}

impl Slots {
    /// The size of the next shared lot, which doubles the number of shared slots.
    pub fn next_lot_len(&self) -> usize {
        self.shared_slots.max(SMALLEST_LOT)
    }

    /// Adds a shared lot. Launches get what is left of the one before, or half of the first, so that rings
    /// cannot take all that was prepared for them.
    pub fn add(&mut self, (lot, mut run): (Lot, Run)) {
        self.shared_slots += run.len;
        self.free.reserve(self.shared_slots - self.free.len());
        if self.shared_lots.is_empty() {
            self.unused = run.split_off(run.len / 2);
        }
        while let Some(lease) = self.new_lease() {
            self.free.push(lease);
        }
        self.unused = run;
        self.shared_lots.push(lot);
    }

    /// A slot for one launch, unless that takes another lot.
    pub fn lease(&mut self) -> Option<Lease> {
        self.free.pop().or_else(|| self.new_lease())
    }

    fn new_lease(&mut self) -> Option<Lease> {
        let run = self.take_unused(1)?;
        let handle = run.slot_address(0) | 1;
        Some(Lease { run, handle })
    }

    /// Free memory with at least `len` records, and fewer than twice as many.
    pub fn reuse_ring(&mut self, len: usize) -> Option<Arc<RingMemory>> {
        self.rings.iter_mut().find_map(|(ring, _)| {
            let run = &Arc::get_mut(ring)?.run;
            if !(len..2 * len).contains(&run.len) {
                return None;
            }
            // The last owner's summaries may lie where the next has its records.
            (0..run.len).for_each(|index| run.is_written(index).store(0, Relaxed));
            Some(Arc::clone(ring))
        })
    }

    /// Memory with `len` records of a shared lot, unless that takes another.
    pub fn small_ring(&mut self, len: usize) -> Option<Arc<RingMemory>> {
        let run = self.take_unused(len)?;
        Some(self.add_ring(run, None))
    }

    pub fn add_ring(&mut self, run: Run, own: Option<Lot>) -> Arc<RingMemory> {
        let next_row = AtomicUsize::new(0);
        let ring = Arc::new(RingMemory { run, next_row });
        self.rings.push((Arc::clone(&ring), own));
        ring
    }

    /// Takes out the lots of the large rings that are free.
    pub fn take_spare_lots(&mut self) -> Vec<Lot> {
        let spare = (self.rings).extract_if(.., |(ring, own)| {
            own.is_some() && Arc::get_mut(ring).is_some()
        });
        spare.filter_map(|(_, own)| own).collect()
    }

    fn take_unused(&mut self, len: usize) -> Option<Run> {
        (self.unused.len >= len).then(|| self.unused.split_off(len))
    }
}

/// Slots that were made together. No kernel may be using them when it is dropped, which waits for all kernels.
pub struct Lot {
    slots: Option<backend::Memory>,
    _records: backend::HostMemory,
    stream: Arc<backend::Stream>,
}

impl Lot {
    /// `stream` serves only lots, so that filling the slots waits for nothing else.
    pub fn new(
        device: &backend::Device,
        stream: Arc<backend::Stream>,
        len: usize,
    ) -> Result<(Self, Run)> {
        let records = device.alloc_pinned(len * size_of::<Record>())?;
        let records = records.ok_or_else(|| MemoryKind::Pinned.exhausted::<Record>(len))?;
        let slots = device.alloc(&stream, len * size_of::<Slot>())?;
        let slots = slots.ok_or_else(|| MemoryKind::Device.exhausted::<Slot>(len))?;
        let run = Run {
            slots: slots.address(),
            records: records.as_ptr().cast(),
            records_address: records.address(),
            len,
        };
        let lot = Self {
            slots: Some(slots),
            _records: records,
            stream,
        };

        // A lone launch's summary is its record's first word.
        let initial = Vec::from_iter((0..len).map(|index| {
            let record = run.records_address + (index * size_of::<Record>()) as u64;
            Slot {
                record,
                flag: 0,
                summary: record,
            }
        }));
        // SAFETY: both allocations are new, and this long. A slot has no padding.
        unsafe {
            run.records.write_bytes(0, len);
            let bytes = std::slice::from_raw_parts(initial.as_ptr().cast(), size_of_val(&*initial));
            lot.stream.write(run.slots, bytes)?;
        }
        Ok((lot, run))
    }
}

impl Drop for Lot {
    fn drop(&mut self) {
        if let Some(slots) = self.slots.take() {
            // SAFETY: no kernel is using the slots. After an error the memory leaks.
            _ = unsafe { self.stream.free(slots) };
        }
    }
}

//! Runs a call on the host's arrays, on the emulator.
//!
//! The emulator checks accesses against its own allocations, so the arrays are copied there. Outputs are
//! copied back only if all went well.

use std::sync::{Mutex, PoisonError};
use std::{process, ptr};

use bytemuck::allocation::try_zeroed_vec;
use warpsmith::{Buffer, Device, Error, Guest, MemoryKind, Stream};
use warpsmith_abi::Layout;
use warpsmith_export::{Tensor, Value};

use super::errors::Failure;
use super::{Job, tuning};

/// That of every allocation.
const ALIGN: usize = 256;

struct Emulator {
    guest: Guest,
    /// For the copies.
    stream: Stream,
}

type Kept = Mutex<Option<Emulator>>;

/// An array's copy, which is as far out of alignment, so that it gets the entry point that it would on a GPU.
struct Staged {
    host: Tensor,
    element_size: usize,
    buffer: Buffer<u8>,
}

/// # Safety
///
/// The job's tensors must be the host's memory, and otherwise as [`Values::new`](warpsmith_export::Values::new)
/// asks until this returns.
pub unsafe fn run(job: Job<'_>) -> Result<(), Failure> {
    let mut kept = of_this_process()
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let emulator = kept.take().map_or_else(Emulator::new, Ok)?;
    // SAFETY: passed on from the caller.
    let outcome = unsafe { emulator.run(job) };
    // A fault ends all later work on its device.
    if !matches!(outcome, Err(Failure::Runtime(Error::Fault(_)))) {
        *kept = Some(emulator);
    }
    outcome
}

/// Calls take turns at one emulator, so that they share the kernels' statics, and a panic or a fault is their own.
fn of_this_process() -> &'static Kept {
    static KEPT: Mutex<Option<(u32, &Kept)>> = Mutex::new(None);
    match &mut *KEPT.lock().unwrap_or_else(PoisonError::into_inner) {
        Some((process, kept)) if *process == process::id() => kept,
        // A fork has copied neither the emulator's thread, nor any that held its lock.
        other => other.insert((process::id(), Box::leak(Box::default()))).1,
    }
}

impl Emulator {
    fn new() -> warpsmith::Result<Self> {
        let device = Device::emulator()?;
        Ok(Self {
            guest: Guest::new(&device)?,
            stream: device.stream()?,
        })
    }

    /// # Safety
    ///
    /// As for [`run`].
    unsafe fn run(&self, mut job: Job<'_>) -> Result<(), Failure> {
        // Every earlier call has waited, so a panic that this thread has yet to hear of was another's.
        _ = self.guest.check();
        tuning::share_with(self.guest.device());
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (parameter, value) in job.instance.parameters.iter().zip(&mut *job.values) {
            if let (Some(kind), Value::Tensor(tensor)) = (parameter.tensor(), value) {
                // SAFETY: passed on from the caller.
                let staged = unsafe { Staged::new(&self.stream, *tensor, kind.element.rust.size) }?;
                tensor.address = staged.buffer.address() + tensor.address % ALIGN as u64;
                if kind.is_written {
                    &mut outputs
                } else {
                    &mut inputs
                }
                .push(staged);
            }
        }
        // SAFETY: null is the emulator's stream. The tensors are now the copies, whose uploads have finished,
        // and which nothing else uses or drops before the wait.
        let submitted = unsafe { job.submit(self.guest.stream(ptr::null_mut())?) };
        self.guest.synchronize()?;
        submitted?;
        for staged in outputs {
            let bytes = self.stream.download(&staged.buffer)?;
            runs(staged.host, staged.element_size, &mut |host, at, len| {
                // SAFETY: these are the elements of an output, which the caller vouches for.
                unsafe { host.copy_from_nonoverlapping(bytes[at..][..len].as_ptr(), len) }
            });
        }
        Ok(())
    }
}

impl Staged {
    /// # Safety
    ///
    /// The tensor's elements must be readable.
    unsafe fn new(stream: &Stream, host: Tensor, element_size: usize) -> warpsmith::Result<Self> {
        let size = host.address as usize % ALIGN + host.layout.span() * element_size;
        let mut bytes = try_zeroed_vec::<u8>(size).map_err(|()| Error::OutOfMemory {
            kind: MemoryKind::Host,
            bytes: size as u128,
        })?;
        runs(host, element_size, &mut |host, at, len| {
            // SAFETY: passed on from the caller.
            unsafe { host.copy_to_nonoverlapping(bytes[at..][..len].as_mut_ptr(), len) }
        });
        Ok(Self {
            host,
            element_size,
            buffer: stream.upload(&bytes)?,
        })
    }
}

/// Visits each run of adjacent elements, with its place in the array, its place in the copy, and its bytes.
/// The gaps may be another thread's, so they are not touched.
fn runs(tensor: Tensor, size: usize, visit: &mut dyn FnMut(*mut u8, usize, usize)) {
    fn walk(shape: &[usize], strides: &[usize], first: usize, visit: &mut dyn FnMut(usize, usize)) {
        match (shape, strides) {
            ([len], [1]) => visit(first, *len),
            ([extent, shape @ ..], [stride, strides @ ..]) => {
                let distinct = if *stride == 0 { 1 } else { *extent };
                (0..distinct).for_each(|index| walk(shape, strides, first + index * stride, visit));
            }
            _ => visit(first, 1),
        }
    }
    if tensor.layout.is_empty() {
        return;
    }
    let (mut layout, address) = ([tensor.layout], tensor.address as usize);
    Layout::coalesce_unordered(&mut layout);
    walk(
        layout[0].shape(),
        layout[0].strides(),
        0,
        &mut |first, len| {
            let host = ptr::with_exposed_provenance_mut(address + first * size);
            visit(host, address % ALIGN + first * size, len * size);
        },
    );
}

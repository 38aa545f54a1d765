//! Copies and fills. One that borrows a slice waits before it returns; the others do not.
//!
//! While one waits, other threads cannot submit to its stream.

#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;

use crate::builtin::Pattern;
use crate::operand::{Effect, Operand};
use crate::operation::Operation;
use crate::{Error, MemoryKind, Readable, Result, Stream, Writable, backend};

impl Stream {
    /// Copies between any two of buffers, pinned memory and their views. It does not wait, unless
    /// both are in host memory.
    pub fn copy<T: Pod>(
        &self,
        to: &mut (impl Writable<T> + ?Sized),
        from: &(impl Readable<T> + ?Sized),
    ) -> Result<()> {
        let [to, from] = copied(to, from)?;
        // SAFETY: both regions are this long, the borrows keep them apart, and their use is ordered.
        self.transfer(&[to, from], |stream| unsafe {
            stream.copy(to.address, from.address, to.bytes)
        })
    }

    /// Sets every element to `value`, which may have up to 64 bytes. It does not wait, except that
    /// a device's first fill loads a kernel.
    ///
    /// ```compile_fail,E0080
    /// # let stream = warpsmith::Device::emulator()?.stream()?;
    /// stream.fill(&mut stream.zeros(1)?, [0_u8; 65])?;
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn fill<T: Pod>(&self, to: &mut (impl Writable<T> + ?Sized), value: T) -> Result<()> {
        let to = written(to);
        let fill = self
            .device()
            .fills()?
            .of(to.addresses(), Pattern::of(&value));
        // SAFETY: the kernel writes just this range, and its use is ordered.
        self.transfer(&[to], |stream| unsafe {
            fill.entry.launch(stream, fill.config, &fill.params)
        })
    }

    /// Copies a slice to the device. It waits for the stream, and then for the copy.
    pub fn write<T: Pod>(&self, to: &mut (impl Writable<T> + ?Sized), from: &[T]) -> Result<()> {
        check_lengths((*to).region().len, from.len())?;
        let to = written(to);
        self.order(&[to], |operation| {
            // SAFETY: the region is as long as the slice, and its use is ordered.
            operation.submit_using([to], |stream| unsafe {
                stream.write(to.address, bytemuck::cast_slice(from))
            })?;
            operation.mark_finished();
            Ok(())
        })
    }

    /// Copies from the device to a slice. It waits for the stream, and then for the copy.
    ///
    /// If a panic has spoiled any of the elements, it fails and leaves zeros. It also does so once if
    /// a kernel with no output has panicked in this stream, and no call has reported that.
    pub fn read<T: Pod>(&self, to: &mut [T], from: &(impl Readable<T> + ?Sized)) -> Result<()> {
        check_lengths(to.len(), from.region().len)?;
        let from = Operand::of::<T>(from.region(), Effect::Reads);
        self.order(&[from], |operation| {
            let to = bytemuck::cast_slice_mut(to);
            // SAFETY: the region is as long as the slice, and its use is ordered.
            operation.submit(|stream| unsafe { stream.read(to, from.address) })?;
            operation.mark_finished();
            let waited = [(Arc::clone(&self.track), operation.ticket)];
            (self.device().journal().check_after(from, &waited)).inspect_err(|_| to.fill(0))
        })
    }

    /// Copies from the device to a new `Vec`. It waits, as [`read`](Self::read) does.
    pub fn download<T: Pod>(&self, from: &(impl Readable<T> + ?Sized)) -> Result<Vec<T>> {
        let len = from.region().len;
        let mut data = bytemuck::allocation::try_zeroed_vec(len)
            .map_err(|()| MemoryKind::Host.exhausted::<T>(len))?;
        self.read(&mut data, from)?;
        Ok(data)
    }

    /// Takes the elements as they are, whatever a panic has spoiled: they can be read again, and spoil
    /// nothing that is computed from them. It changes none of them, and does not wait.
    ///
    /// It is ordered as a write is, so it covers all work on them that has been submitted, and none
    /// that follows. A wait still reports a panic that no call has reported yet.
    #[doc(alias = "clear_poison")]
    pub fn accept_spoiled<T: Pod>(&self, memory: &mut (impl Writable<T> + ?Sized)) -> Result<()> {
        let memory = written(memory);
        memory.allocation(self.device(), || "the memory to accept".to_owned())?;
        self.transfer(&[memory], |_| Ok(()))
    }

    /// Orders a copy or a fill, and has `work` submit it unless it has no bytes.
    pub(crate) fn transfer(
        &self,
        operands: &[Operand<'_>],
        work: impl FnOnce(&backend::Stream) -> Result<()>,
    ) -> Result<()> {
        self.order(operands, |operation| {
            operation.submit_using(operands.iter().copied(), work)
        })
    }

    fn order(
        &self,
        operands: &[Operand<'_>],
        work: impl FnOnce(&mut Operation<'_>) -> Result<()>,
    ) -> Result<()> {
        let clock = &mut self.state()?.clock;
        let mut operation = self.begin(clock);
        for operand in operands {
            operation.claim(*operand, || side(operand))?;
        }
        match operands[0].bytes {
            0 => Ok(()),
            _ => work(&mut operation),
        }
    }
}

/// The destination and the source of a copy.
pub fn copied<'a, T>(
    to: &'a mut (impl Writable<T> + ?Sized),
    from: &'a (impl Readable<T> + ?Sized),
) -> Result<[Operand<'a>; 2]> {
    check_lengths((*to).region().len, from.region().len)?;
    Ok([written(to), Operand::of::<T>(from.region(), Effect::Reads)])
}

pub fn written<T>(to: &mut (impl Writable<T> + ?Sized)) -> Operand<'_> {
    Operand::of::<T>((*to).region(), Effect::Overwrites)
}

/// What errors call the memory of a copy or a fill.
pub fn side(operand: &Operand<'_>) -> String {
    match operand.effect {
        Effect::Reads => "the source of the copy".to_owned(),
        _ => "the destination of the copy or fill".to_owned(),
    }
}

fn check_lengths(to: usize, from: usize) -> Result<()> {
    if to == from {
        Ok(())
    } else {
        Err(Error::CopyLength { from, to })
    }
}

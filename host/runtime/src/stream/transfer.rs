//! Copies and fills. One that borrows a slice waits before it returns; the others do not.
//!
//! While one waits, other threads cannot submit to its stream.

#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;
use warpsmith_abi::{Layout, Strided};

use crate::launch::builtin::Pattern;
use crate::launch::kernel::Kernel;
use crate::memory::{Allocation, Operand};
use crate::stream::Operation;
use crate::sync::Effect;
use crate::{Buffer, Device, Error, MemoryKind, Result, Stream, backend};
use crate::{ReadableTensor, Writable, WritableTensor};

impl Stream {
    /// A buffer of `len` zeros. It does not wait.
    #[doc(alias = "cuMemAllocAsync", alias = "cudaMalloc")]
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.uninitialised::<T>(len)?;
        let to = written(&mut buffer);
        // SAFETY: this is the buffer's own range, and its use is ordered.
        self.transfer(&[to], |stream| unsafe { stream.zero(to.address, to.bytes) })?;
        Ok(buffer)
    }

    /// A buffer with a copy of `data`. It waits for the stream, as [`write`](Self::write) does.
    #[doc(alias = "cuMemcpyHtoD")]
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.uninitialised(data.len())?;
        self.write(&mut buffer, data)?;
        Ok(buffer)
    }

    /// Copies between any two of buffers, pinned memory and their views. Two tensors must have one
    /// shape, unless the source [broadcasts](crate::TensorView::broadcast). A plain range fits any
    /// shape with as many elements, in row-major order.
    ///
    /// It does not wait, except where both sides are dense and in host memory, or where a device's
    /// first strided copy loads a kernel.
    #[doc(alias = "cuMemcpyAsync", alias = "cuMemcpy2DAsync", alias = "memcpy")]
    pub fn copy<T: Pod>(
        &self,
        to: &mut (impl WritableTensor<T> + ?Sized),
        from: &(impl ReadableTensor<T> + ?Sized),
    ) -> Result<()> {
        let copy = Copying::new((*to).strided(), from.strided())?;
        let [to, from] = copy.operands::<T>();
        let kernel = (copy.needs_kernel::<T>()).then(|| copy.kernel::<T>(self.device()));
        let kernel = kernel.transpose()?;
        // SAFETY: both sides have these elements, the borrows keep them apart, and their use is ordered.
        self.transfer(&[to, from], |stream| unsafe {
            match kernel {
                Some(kernel) => kernel.launch(stream),
                None => stream.copy(to.address, from.address, to.bytes),
            }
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
    #[doc(
        alias = "cuMemsetD8Async",
        alias = "cuMemsetD2D8Async",
        alias = "memset"
    )]
    pub fn fill<T: Pod>(&self, to: &mut (impl WritableTensor<T> + ?Sized), value: T) -> Result<()> {
        let to = &(*to).strided();
        let to = Operand::of_tensor::<T>(to, Effect::Overwrites);
        let kernel = self.device().fill(&to, Pattern::of(&value))?;
        // SAFETY: the kernel writes just these elements, and their use is ordered.
        self.transfer(&[to], |stream| unsafe { kernel.launch(stream) })
    }

    /// Copies a slice to the device. It waits for the stream, and then for the copy.
    ///
    /// A strided view takes the elements in row-major order, through a temporary buffer.
    #[doc(alias = "cuMemcpyHtoD")]
    pub fn write<T: Pod>(
        &self,
        to: &mut (impl WritableTensor<T> + ?Sized),
        from: &[T],
    ) -> Result<()> {
        let Strided { region, layout, .. } = (*to).strided();
        check_lengths(layout.len(), from.len())?;
        if !layout.is_dense() {
            return self.copy(to, &self.upload(from)?);
        }
        let to = Operand::of::<T>(region, Effect::Overwrites);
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
    /// A strided view gives its elements in row-major order, through a temporary buffer.
    ///
    /// If a panic has spoiled any of the elements, it fails and leaves zeros. It also does so once if
    /// a kernel with no output has panicked in this stream, and no call has reported that.
    #[doc(alias = "cuMemcpyDtoH")]
    pub fn read<T: Pod>(
        &self,
        to: &mut [T],
        from: &(impl ReadableTensor<T> + ?Sized),
    ) -> Result<()> {
        let view = &from.strided();
        check_lengths(to.len(), view.layout.len())?;
        let from = Operand::of_tensor::<T>(view, Effect::Reads);
        // The buffer is no operand: only this operation uses it, in the stream that makes and frees it.
        let staging = from.layout.map(|_| self.uninitialised::<T>(to.len()));
        let (staging, mut gather, mut address) = (staging.transpose()?, None, from.address);
        if let Some(staging) = &staging {
            let view = Strided {
                broadcasts: false,
                ..*view
            };
            gather = Some(Copying::new(staging.strided(), view)?.kernel::<T>(self.device())?);
            address = staging.address();
        }
        self.order(&[from], |operation| {
            let to = bytemuck::cast_slice_mut(to);
            // SAFETY: the view and any buffer are as long as the slice, and their use is ordered.
            operation.submit(|stream| unsafe {
                gather.map_or(Ok(()), |kernel| kernel.launch(stream))?;
                stream.read(to, address)
            })?;
            operation.mark_finished();
            let waited = [(Arc::clone(&self.progress), operation.submission)];
            (self.device().poison().check_after(from, &waited)).inspect_err(|_| to.fill(0))
        })
    }

    /// Copies from the device to a new `Vec`. It waits, as [`read`](Self::read) does.
    #[doc(alias = "cuMemcpyDtoH")]
    pub fn download<T: Pod>(&self, from: &(impl ReadableTensor<T> + ?Sized)) -> Result<Vec<T>> {
        let len = from.strided().layout.len();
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
    pub fn accept_spoiled<T: Pod>(
        &self,
        memory: &mut (impl WritableTensor<T> + ?Sized),
    ) -> Result<()> {
        let memory = &(*memory).strided();
        let memory = Operand::of_tensor::<T>(memory, Effect::Overwrites);
        memory.allocation(self.device(), || "the memory to accept".to_owned())?;
        self.transfer(&[memory], |_| Ok(()))
    }

    fn uninitialised<T>(&self, len: usize) -> Result<Buffer<T>> {
        let allocation = Allocation::on_device::<T>(self.device(), &self.progress, len)?;
        Ok(Buffer::new(allocation, len))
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

/// A copy whose two sides agree. Each pair has the destination first.
pub struct Copying<'a> {
    sides: [Strided<'a>; 2],
    /// Both have one shape, with as few axes as will do.
    layouts: [Layout; 2],
}

impl<'a> Copying<'a> {
    pub fn new(to: Strided<'a>, from: Strided<'a>) -> Result<Self> {
        let mut layouts = [to.layout, from.layout];
        if to.is_flat() && from.is_flat() {
            check_lengths(to.layout.len(), from.layout.len())?;
        } else {
            let common = Strided::common_shape([&to, &from]).unwrap_or(to.layout);
            layouts = [to.fit(common.shape())?, from.fit(common.shape())?];
            Layout::coalesce_unordered(&mut layouts);
        }
        let sides = [to, from];
        Ok(Self { sides, layouts })
    }

    pub fn operands<T>(&self) -> [Operand<'_>; 2] {
        let [to, from] = &self.sides;
        [
            Operand::of_tensor::<T>(to, Effect::Overwrites),
            Operand::of_tensor::<T>(from, Effect::Reads),
        ]
    }

    /// Whether it is more than one range of bytes, which the device's copy engines would move.
    pub fn needs_kernel<T>(&self) -> bool {
        size_of::<T>() > 0 && !self.layouts.iter().all(Layout::is_dense)
    }

    pub fn kernel<T>(&self, device: &Device) -> Result<Kernel> {
        let addresses = self.sides.map(|side| side.region.address);
        Ok((device.strided_kernels()?).copy(addresses, self.layouts, size_of::<T>()))
    }
}

impl Kernel {
    /// # Safety
    ///
    /// It must lack no parameter, and the memory that it uses must be claimed for this stream.
    pub(crate) unsafe fn launch(&self, stream: &backend::Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.entry.launch(stream, self.config, &self.params, false) }
    }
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

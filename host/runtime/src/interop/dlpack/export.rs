//! Our memory, as other libraries' tensors.

use std::iter;

use warpsmith_abi::{Region, Strided};

use super::sys::{self, DataType};
use super::tensor::Layout;
use super::{Element, Tensor};
use crate::backend::no_cuda;
use crate::memory::{Operand, RetainedOperand};
use crate::sync::Effect;
use crate::{InteropError, Readable, ReadableTensor, Result, Stream, Writable, WritableTensor};

/// Keeps exported memory. Consumers delete a tensor while their work on it is still queued, so its
/// end counts as a use in their stream.
struct Loan {
    memory: RetainedOperand,
    stream: Stream,
}

impl Stream {
    /// A buffer or a view as a read-only tensor of this shape, for a consumer that works in this
    /// stream. To serve Python's `__dlpack__`, [adopt](crate::Device::adopt_stream) the stream that
    /// it names.
    ///
    /// The elements are ready from this point of the stream on, and the tensor keeps them alive. Once
    /// it is deleted, later work and the memory's release follow all that the stream has by then.
    /// Until then, work that conflicts with the consumer's is ordered only if it is in this stream.
    ///
    /// It fails if a panic has spoiled the elements. It waits only if it must, to learn of that.
    pub fn export<T: Element>(
        &self,
        memory: &(impl Readable<T> + ?Sized),
        shape: &[usize],
    ) -> Result<Tensor> {
        self.export_dense::<T>(memory.region(), Effect::Reads, shape)
    }

    /// As [`export`](Self::export), for a consumer that may write.
    pub fn export_mut<T: Element>(
        &self,
        memory: &mut (impl Writable<T> + ?Sized),
        shape: &[usize],
    ) -> Result<Tensor> {
        self.export_dense::<T>((*memory).region(), Effect::Updates, shape)
    }

    /// As [`export`](Self::export), for a tensor view, whose shape and strides the tensor gets. All
    /// that is said there holds for its elements, and not for the gaps between them.
    pub fn export_strided<T: Element>(
        &self,
        view: &(impl ReadableTensor<T> + ?Sized),
    ) -> Result<Tensor> {
        self.export_view::<T>(&view.strided(), Effect::Reads)
    }

    /// As [`export_strided`](Self::export_strided), for a consumer that may write.
    pub fn export_strided_mut<T: Element>(
        &self,
        view: &mut (impl WritableTensor<T> + ?Sized),
    ) -> Result<Tensor> {
        self.export_view::<T>(&(*view).strided(), Effect::Updates)
    }

    fn export_dense<T: Element>(
        &self,
        region: Region<'_>,
        effect: Effect,
        shape: &[usize],
    ) -> Result<Tensor> {
        let len = region.len;
        let extents = shape.iter().map(|&extent| extent.try_into().ok());
        let layout = extents.collect::<Option<_>>().and_then(Layout::contiguous);
        let Some(layout) = layout.filter(|layout| layout.len() == len) else {
            let reason = format!("its {len} elements do not make the shape {shape:?}");
            return Err(InteropError::Export { reason }.into());
        };
        self.export_as::<T>(Operand::of::<T>(region, effect), layout)
    }

    fn export_view<T: Element>(&self, view: &Strided<'_>, effect: Effect) -> Result<Tensor> {
        // Each number of a view's layout fits an `isize`.
        let signed = |(extent, stride)| (extent as i64, stride as i64);
        let (shape, strides) = view.layout.axes().map(signed).unzip();
        self.export_as::<T>(
            Operand::of_tensor::<T>(view, effect),
            Layout { shape, strides },
        )
    }

    fn export_as<T: Element>(&self, operand: Operand<'_>, layout: Layout) -> Result<Tensor> {
        no_cuda::check()?;
        let name = || "the memory".to_owned();
        let allocation = operand.allocation(self.device(), name)?;
        if allocation.is_pinned() {
            let reason = "it is pinned host memory. Copy it to a buffer".to_owned();
            return Err(InteropError::Export { reason }.into());
        }
        self.hand_over(allocation, operand)?;

        let loan: Box<dyn Send> = Box::new(Loan {
            memory: RetainedOperand::new(self.device(), operand, name)?,
            stream: self.share(),
        });
        Ok(Tensor {
            data: if operand.bytes == 0 {
                0
            } else {
                operand.address as usize
            },
            // As PyTorch and CuPy do, since not every consumer heeds an offset.
            byte_offset: 0,
            device: self.device().info().id.into(),
            dtype: DataType::of::<T>(),
            flags: match operand.effect {
                Effect::Reads => sys::FLAG_READ_ONLY,
                _ => 0,
            },
            layout,
            _keeper: loan.into(),
        })
    }
}

impl Loan {
    fn end(&self) -> Result<()> {
        let (operand, state) = (self.memory.operand(), &mut *self.stream.state()?);
        let mut operation = self.stream.begin(&mut state.clock);
        operation.claim_unborrowed(iter::once(operand), &mut state.lock_set)?;
        operation.submit_using([operand], |_| Ok(()))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.end().is_err() {
            // This fails only after a fault, which ends all work.
            _ = self.stream.progress.synchronize();
        }
    }
}

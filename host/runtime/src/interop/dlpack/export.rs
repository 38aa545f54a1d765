//! Our memory, as other libraries' tensors.

use std::sync::Arc;

use super::sys::{self, DataType};
use super::tensor::Layout;
use super::{Element, Tensor};
use crate::held::Held;
use crate::operand::{Effect, Operand};
use crate::{InteropError, Readable, Result, Stream, Writable, confined};

/// Keeps exported memory. Consumers delete a tensor while their work on it is still queued, so its
/// end counts as a use in their stream.
struct Loan {
    memory: Held,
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
        self.export_as::<T>(Operand::of::<T>(memory.region(), Effect::Reads), shape)
    }

    /// As [`export`](Self::export), for a consumer that may write.
    pub fn export_mut<T: Element>(
        &self,
        memory: &mut (impl Writable<T> + ?Sized),
        shape: &[usize],
    ) -> Result<Tensor> {
        self.export_as::<T>(Operand::of::<T>((*memory).region(), Effect::Updates), shape)
    }

    fn export_as<T: Element>(&self, operand: Operand<'_>, shape: &[usize]) -> Result<Tensor> {
        confined::check()?;
        let name = || "the memory".to_owned();
        let allocation = operand.allocation(self.device(), name)?;
        if allocation.is_pinned() {
            let reason = "it is pinned host memory. Copy it to a buffer".to_owned();
            return Err(InteropError::Export { reason }.into());
        }
        let len = operand.bytes / size_of::<T>();
        let extents = shape.iter().map(|&extent| extent.try_into().ok());
        let layout = extents.collect::<Option<_>>().and_then(Layout::contiguous);
        let Some(layout) = layout.filter(|layout| layout.len() == len) else {
            let reason = format!("its {len} elements do not make the shape {shape:?}");
            return Err(InteropError::Export { reason }.into());
        };
        self.hand_over(allocation, operand)?;

        let loan: Box<dyn Send> = Box::new(Loan {
            memory: Held::new(self.device(), operand, name)?,
            stream: self.share(),
        });
        Ok(Tensor {
            data: if len == 0 {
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
        let (allocation, operand) = (&self.memory.allocation, self.memory.operand());
        let clock = &mut self.stream.state()?.clock;
        let mut operation = self.stream.begin(clock);
        // Like a replay, this has no borrow.
        let want = (allocation.key(), operand.effect.access());
        operation.turn.take_all(Arc::new(vec![want]))?;
        operation.claim_in_turn(allocation, operand)?;
        operation.submit_using([operand], |_| Ok(()))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.end().is_err() {
            // This fails only after a fault, which ends all work.
            _ = self.stream.track.synchronize();
        }
    }
}

//! Other libraries' device memory, as buffers.

use std::any::type_name;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use bytemuck::Pod;

use crate::backend::no_cuda;
use crate::memory::{ALIGN, Allocation, Operand, Owner};
use crate::stream::transfer::written;
use crate::sync::Effect;
use crate::{Buffer, Device, DeviceId, InteropError, Readable, Result, Stream};

impl Stream {
    /// Another library's device memory as a buffer, whose `len` elements are ready at this point of
    /// the stream. It does not copy or wait.
    ///
    /// `owner` is whatever keeps the memory valid. It is dropped when the buffer and every graph that
    /// uses it are gone and their work has finished, if need be on another thread, or at once if this
    /// fails. The driver is asked whether the elements lie in one allocation of this GPU's. The
    /// emulator checks each access instead.
    ///
    /// # Safety
    ///
    /// The elements must be initialised, and valid until `owner` is dropped or
    /// [handed back](Self::hand_back). All earlier use of them must be ordered before this point of
    /// the stream. From now on other libraries must use them only in [`lend`](Self::lend) and the
    /// like, and no other buffer may hold them, unless neither writes.
    pub unsafe fn adopt<T: Pod>(
        &self,
        address: u64,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>> {
        let device = self.device();
        let owner = Owner::new(device, owner);
        no_cuda::check()?;
        let bytes = len as u128 * size_of::<T>() as u128;
        let address = match bytes {
            0 => align_of::<T>().max(ALIGN) as u64,
            _ => check_memory::<T>(device, address, bytes).map(|()| address)?,
        };
        let allocation = Allocation::adopted(device, address, bytes as usize, owner);
        let mut buffer = Buffer::new(allocation, len);
        self.transfer(&[written(&mut buffer)], |_| Ok(()))?;
        Ok(buffer)
    }

    /// Gives back the owner of an [adopted](Self::adopt) buffer, which is left empty. The memory is
    /// the owner's from this point of the stream on, which follows all its uses.
    ///
    /// It fails if a graph or a tensor still holds the memory, or a panic has spoiled it. It waits
    /// only if it must, to learn of that.
    ///
    /// # Safety
    ///
    /// The memory must be used, and freed, only after this point of the stream.
    pub unsafe fn hand_back<O: 'static>(&self, buffer: &mut Buffer<impl Pod>) -> Result<O> {
        let owner = self.take_owner(buffer)?;
        *buffer = Buffer::new(Allocation::empty(self.device()), 0);
        Ok(owner)
    }

    fn take_owner<T: Pod, O: 'static>(&self, buffer: &Buffer<T>) -> Result<O> {
        no_cuda::check()?;
        let refusal = |reason: &str| InteropError::HandBack {
            reason: reason.to_owned(),
        };
        let wrong_type = || refusal(&format!("its owner is not a `{}`", type_name::<O>()));
        let operand = Operand::of::<T>(buffer.region(), Effect::Updates);
        let allocation = operand.allocation(self.device(), || "the buffer".to_owned())?;
        let owner = (allocation.owner()).ok_or_else(|| refusal("it was not adopted"))?;
        if !owner.is::<O>() {
            return Err(wrong_type().into());
        }
        if Arc::strong_count(allocation) > 1 {
            return Err(refusal("a graph, a recording or a tensor still holds it").into());
        }
        // As in `Arc::get_mut`, so that the last of those has made all its claims.
        fence(Acquire);
        self.hand_over(allocation, operand)?;
        Ok(owner.take().ok_or_else(wrong_type)?)
    }
}

/// Fails if these bytes cannot be elements on this device, as far as can be known.
fn check_memory<T>(device: &Device, address: u64, bytes: u128) -> Result<()> {
    let refuse = |reason| Err(InteropError::Memory { address, reason }.into());
    let (align, end) = (align_of::<T>(), u128::from(address) + bytes);
    if !address.is_multiple_of(align as u64) {
        let element = type_name::<T>();
        return refuse(format!("`{element}` must be aligned to {align} bytes"));
    }
    let found = match device.backend().context() {
        Some(context) => context.memory_at(address)?,
        None if address != 0 && end <= u64::MAX.into() => return Ok(()),
        None => None,
    };
    let Some(found) = found else {
        return refuse("it is not device memory".to_owned());
    };
    let (its, ours) = (DeviceId::Gpu(found.gpu as usize), device.info().id);
    if its != ours {
        refuse(format!("it is on {its}, not on {ours}"))
    } else if found.is_in_another_context {
        refuse("it is not in the GPU's primary context".to_owned())
    } else if end > found.addresses.end.into() {
        let left = found.addresses.end.saturating_sub(address);
        refuse(format!(
            "its allocation ends after {left} bytes, and the elements take {bytes}"
        ))
    } else {
        Ok(())
    }
}

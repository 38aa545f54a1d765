//! Streams.

use std::ffi::c_void;
use std::hint;
use std::sync::{Arc, Mutex};

use warpsmith_driver as driver;
use warpsmith_emulator as emulator;

use super::code::Handle;
use super::{Event, Function, Memory, either, mismatch, output};
use crate::backend::no_cuda::{self, Deferred};
use crate::{LaunchConfig, Result, lock};

/// A host callback, which is told of any fault that came before it.
pub type Callback = Box<dyn FnOnce(Result<()>) + Send>;

pub enum Stream {
    Gpu(Deferred<driver::Stream>),
    Emulator(emulator::Stream),
}

impl Stream {
    pub fn raw(&self) -> Option<*mut c_void> {
        match self {
            Self::Gpu(stream) => Some(stream.raw()),
            Self::Emulator(_) => None,
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Stream::launch`].
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        function: &Function,
        config: LaunchConfig,
        params: &[u8],
        is_dependent: bool,
    ) -> Result<()> {
        match (self, &function.handle) {
            (Self::Gpu(stream), Handle::Gpu(function)) => {
                let config = &config;
                // SAFETY: passed on from the caller.
                Ok(unsafe {
                    stream.launch(
                        driver::Launch {
                            function,
                            config,
                            params,
                        },
                        is_dependent,
                    )
                }?)
            }
            (Self::Emulator(stream), Handle::Emulator(function)) => {
                hint::cold_path();
                Ok(stream.launch(function, config, params)?)
            }
            _ => Err(mismatch()),
        }
    }

    /// # Safety
    ///
    /// As for [`driver::Stream::copy`].
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { either!(self, copy(to, from, bytes)) }
    }

    /// # Safety
    ///
    /// As for [`driver::Stream::fill`].
    pub unsafe fn zero(&self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { either!(self, fill(to, 0, bytes)) }
    }

    /// Copies from the host, and waits: the driver may read pageable memory after it returns.
    ///
    /// # Safety
    ///
    /// The range on the device must be valid, and free of other use at this point of the stream.
    pub unsafe fn write(&self, to: u64, from: &[u8]) -> Result<()> {
        let address = from.as_ptr().expose_provenance() as u64;
        match self {
            // SAFETY: the slice stays borrowed until the copy has finished.
            Self::Gpu(stream) => unsafe { copy_and_wait(stream, to, address, from.len()) },
            Self::Emulator(stream) => Ok(stream.write(to, from)?),
        }
    }

    /// Copies to the host, and waits.
    ///
    /// # Safety
    ///
    /// The range on the device must be valid, and not being written at this point of the stream.
    pub unsafe fn read(&self, to: &mut [u8], from: u64) -> Result<()> {
        let address = to.as_mut_ptr().expose_provenance() as u64;
        match self {
            // SAFETY: the slice stays borrowed until the copy has finished.
            Self::Gpu(stream) => unsafe { copy_and_wait(stream, address, from, to.len()) },
            Self::Emulator(stream) => Ok(stream.read(from, to)?),
        }
    }

    /// # Safety
    ///
    /// Every use of the memory must be ordered before this point of the stream.
    pub unsafe fn free(&self, memory: Memory) -> Result<()> {
        match (self, memory) {
            // SAFETY: the address is from the pool, and the order is the caller's promise.
            (Self::Gpu(stream), Memory::Gpu(address)) => unsafe { stream.free(address)? },
            (Self::Emulator(stream), Memory::Emulator(allocation)) => stream.free(allocation),
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    /// Takes a callback, and queues it to run on another thread. One that the device refuses is put
    /// back, so that the caller chooses where it is dropped.
    ///
    /// # Safety
    ///
    /// As for [`driver::Stream::call`].
    pub unsafe fn call(&self, call: &mut Option<Callback>) -> Result<()> {
        // A device may keep what it has refused, and even call it.
        let slot = Arc::new(Mutex::new(call.take()));
        let theirs = Arc::clone(&slot);
        let enter = move |status| {
            let call = lock(&theirs).take();
            call.map_or((), |call| call(status))
        };
        // SAFETY: passed on from the caller.
        let queued = unsafe {
            either!(
                self,
                call(Box::new(move |status| enter(status.map_err(Into::into))))
            )
        };
        queued.inspect_err(|_| *call = lock(&slot).take())
    }

    pub fn record(&self, is_timed: bool) -> Result<Event> {
        Ok(match self {
            Self::Gpu(stream) => {
                let event = stream.event(is_timed)?;
                stream.record(&event)?;
                Event::Gpu(event.into())
            }
            Self::Emulator(stream) => Event::Emulator(stream.record()),
        })
    }

    /// The event must be for this stream's partition, or for the whole device if the stream is.
    pub fn record_into(&self, event: &Event) -> Result<()> {
        match (self, event) {
            (Self::Gpu(stream), Event::Gpu(event)) => stream.record(event)?,
            (Self::Emulator(stream), Event::Emulator(event)) => stream.record_into(event),
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    pub fn wait(&self, event: &Event) -> Result<()> {
        match (self, event) {
            (Self::Gpu(stream), Event::Gpu(event)) => stream.wait(event)?,
            (Self::Emulator(stream), Event::Emulator(event)) => stream.wait(event),
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    pub fn is_idle(&self) -> Result<bool> {
        no_cuda::check()?;
        either!(self, is_idle())
    }

    pub fn synchronize(&self) -> Result<()> {
        no_cuda::check()?;
        let result = either!(self, synchronize());
        output::flush();
        result
    }
}

/// # Safety
///
/// Both ranges must be valid, and free of conflicting use, until this returns.
unsafe fn copy_and_wait(stream: &driver::Stream, to: u64, from: u64, bytes: usize) -> Result<()> {
    // A copy of pageable memory would wait inside the driver, and keep other threads out meanwhile.
    stream.synchronize()?;
    // SAFETY: passed on from the caller. The wait fails only after a fault, which ends all work.
    unsafe { stream.copy(to, from, bytes)? };
    let result = stream.synchronize();
    output::flush();
    Ok(result?)
}

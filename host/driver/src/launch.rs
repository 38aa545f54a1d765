//! Launches of kernels.

use std::cell::Cell;
use std::ffi::c_void;
use std::hint;
use std::ptr::null_mut;

use warpsmith_abi::{Dim3, LaunchConfig};

use crate::sys::{self, Handle};
use crate::table::{Table, output};
use crate::{Code, Function, Result, Stream};

thread_local! {
    /// The context that our last launch left current. Another library may have changed that since.
    static LEFT_CURRENT: Cell<Handle> = const { Cell::new(null_mut()) };
}

/// A kernel with its configuration and its parameters.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "these are `cuLaunchKernelEx`'s arguments")]
pub struct Launch<'a> {
    pub function: &'a Function,
    pub config: &'a LaunchConfig,
    /// Each at its offset.
    pub params: &'a [u8],
}

impl Stream {
    /// Queues a kernel. One that `is_dependent` may start before the kernel ahead of it is over.
    ///
    /// # Safety
    ///
    /// The parameters must be the function's, and running it with them must be sound.
    /// Its module and all memory that it uses must last until it has finished. A dependent one must begin with `griddepcontrol.wait`.
    #[inline(always)]
    pub unsafe fn launch(&self, launch: Launch<'_>, is_dependent: bool) -> Result<()> {
        // Asking for the current context would add 3%. This call, unlike others, takes its context from
        // its stream, or else is refused. The legacy stream has none, so a redirected stream always asks.
        if LEFT_CURRENT.get() == self.current.0 && self.target.get().is_none() {
            // SAFETY: passed on from the caller.
            match unsafe {
                launch.submit(
                    self.table,
                    launch.function.raw(),
                    self.own.raw(),
                    is_dependent,
                )
            } {
                Ok(()) => return Ok(()),
                Err(error) if error.code().is_some_and(Code::may_blame_the_context) => {}
                Err(error) => return Err(error),
            }
        }
        // SAFETY: passed on from the caller.
        unsafe { self.launch_in_context(launch, is_dependent) }
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[cold]
    unsafe fn launch_in_context(&self, launch: Launch<'_>, is_dependent: bool) -> Result<()> {
        // A `CUfunction` is the primary context's, while a `CUkernel` takes its stream's context.
        let code = match self.own.green {
            None => launch.function.raw(),
            Some(_) => launch.function.kernel(),
        };
        // SAFETY: passed on from the caller.
        let outcome =
            self.with(|table, stream| unsafe { launch.submit(table, code, stream, is_dependent) });
        // SAFETY: the call only writes its output.
        let current = output(|context| unsafe { self.table.cuCtxGetCurrent(context) });
        LEFT_CURRENT.set(current.unwrap_or_default());
        outcome
    }
}

impl Launch<'_> {
    /// # Safety
    ///
    /// As for [`Stream::launch`], and the stream must be alive. `code` is a handle of the function's.
    #[inline(always)]
    unsafe fn submit(
        self,
        table: &Table,
        code: Handle,
        stream: Handle,
        is_dependent: bool,
    ) -> Result<()> {
        let ([gx, gy, gz], [bx, by, bz]) = (self.config.grid.into(), self.config.block.into());
        let shared = self.config.shared_bytes;
        if !self.config.has_attributes() && !is_dependent {
            let mut packed = Packed::new(self.params);
            let (each, all) = (null_mut(), packed.extra());
            // SAFETY: the driver copies the parameters before it returns. The rest is the caller's promise.
            return unsafe {
                table.cuLaunchKernel(code, gx, gy, gz, bx, by, bz, shared, stream, each, all)
            };
        }
        let (mut list, mut count) = ([sys::CUlaunchAttribute::default(); 3], 0);
        let dependent = is_dependent.then(|| {
            let mut attribute = zeroed(sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
            attribute.value.programmaticStreamSerializationAllowed = 1;
            attribute
        });
        for attribute in attributes(self.config).chain(dependent) {
            list[count] = attribute;
            count += 1;
        }
        let config = sys::CUlaunchConfig {
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: shared,
            hStream: stream.cast(),
            attrs: list.as_mut_ptr(),
            numAttrs: count as u32,
        };
        // SAFETY: the driver copies the attributes and parameters before it returns. The rest is the caller's promise.
        self.with_params(|each, all| unsafe { table.cuLaunchKernelEx(&config, code, each, all) })
    }

    /// Gives a call the driver's `kernelParams` and `extra`, of which one holds the parameters. A cooperative
    /// kernel must have the first.
    #[inline(always)]
    pub(crate) fn with_params(
        self,
        call: impl FnOnce(*mut *mut c_void, *mut usize) -> Result<()>,
    ) -> Result<()> {
        let (mut addresses, mut packed);
        let (each, all) = if self.config.is_cooperative && !self.params.is_empty() {
            addresses = self.function.addresses(self.params)?;
            (addresses.as_mut_ptr().cast(), null_mut())
        } else {
            packed = Packed::new(self.params);
            (null_mut(), packed.extra())
        };
        call(each, all)
    }
}

fn zeroed(id: sys::CUlaunchAttributeID_enum) -> sys::CUlaunchAttribute {
    sys::CUlaunchAttribute {
        id,
        ..Default::default()
    }
}

/// A configuration's attributes, as both a launch and a kernel node take them.
pub(crate) fn attributes(config: &LaunchConfig) -> impl Iterator<Item = sys::CUlaunchAttribute> {
    let cluster = config.cluster.map(|Dim3 { x, y, z }| {
        let mut attribute = zeroed(sys::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
        attribute.value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
        attribute
    });
    let cooperative = config.is_cooperative.then(|| {
        let mut attribute = zeroed(sys::CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
        attribute.value.cooperative = 1;
        attribute
    });
    cluster.into_iter().chain(cooperative)
}

/// Parameters in one buffer, which is a little quicker than a pointer to each.
struct Packed {
    size: usize,
    extra: [usize; 5],
}

impl Packed {
    #[inline]
    fn new(params: &[u8]) -> Self {
        Self {
            size: params.len(),
            extra: [
                sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize,
                params.as_ptr().expose_provenance(),
                sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize,
                0,
                sys::CU_LAUNCH_PARAM_END_AS_INT as usize,
            ],
        }
    }

    /// The driver's `extra`, which is valid until this moves.
    #[inline]
    fn extra(&mut self) -> *mut usize {
        if self.size == 0 {
            hint::cold_path();
            return null_mut();
        }
        self.extra[3] = (&raw const self.size).expose_provenance();
        self.extra.as_mut_ptr()
    }
}

//! What a node does, and the driver's structs for that.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use super::Graph;
use crate::sys::Handle;
use crate::{Event, Launch, Result, sys};

/// What a host node calls, on a thread of the driver's. It must not call CUDA, or panic.
pub type HostFn = Box<dyn Fn() + Send + Sync>;

/// What a node does.
#[allow(missing_docs, reason = "each is the driver's node of that name")]
pub enum Work<'a> {
    Empty,
    Kernel(Launch<'a>),
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    /// The node keeps this address.
    Host(&'a HostFn),
    Record(&'a Event),
    Wait(&'a Event),
    /// The node takes a copy.
    Child(&'a mut Graph),
}

/// A node in a `green` context names its `CUkernel`, since the driver ignores the context of one
/// that names a `CUfunction`.
#[inline(always)]
pub fn with_kernel(
    launch: Launch<'_>,
    green: Option<Handle>,
    call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> Result<()>,
) -> Result<()> {
    let (function, kernel, context) = match green {
        None => (launch.function.raw(), null_mut(), null_mut()),
        Some(context) => (null_mut(), launch.function.kernel(), context),
    };
    launch.with_params(
        #[inline(always)]
        |each, all| {
            call(&sys::CUDA_KERNEL_NODE_PARAMS {
                func: function.cast(),
                kern: kernel.cast(),
                ctx: context.cast(),
                gridDimX: launch.config.grid.x,
                gridDimY: launch.config.grid.y,
                gridDimZ: launch.config.grid.z,
                blockDimX: launch.config.block.x,
                blockDimY: launch.config.block.y,
                blockDimZ: launch.config.block.z,
                sharedMemBytes: launch.config.shared_bytes,
                kernelParams: each,
                extra: all.cast(),
            })
        },
    )
}

pub fn copy(to: u64, from: u64, bytes: usize) -> sys::CUDA_MEMCPY3D {
    sys::CUDA_MEMCPY3D {
        srcMemoryType: sys::CU_MEMORYTYPE_UNIFIED,
        srcDevice: from,
        dstMemoryType: sys::CU_MEMORYTYPE_UNIFIED,
        dstDevice: to,
        WidthInBytes: bytes,
        Height: 1,
        Depth: 1,
        ..Default::default()
    }
}

pub fn host(call: &HostFn) -> sys::CUDA_HOST_NODE_PARAMS {
    unsafe extern "C" fn enter(call: *mut c_void) {
        // SAFETY: whoever launched the graph keeps the function alive.
        unsafe { (*call.cast::<HostFn>())() }
    }
    sys::CUDA_HOST_NODE_PARAMS {
        fn_: Some(enter),
        userData: from_ref(call).cast_mut().cast(),
    }
}

//! What a node does, and the driver's structs for that.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use super::Graph;
use crate::launch::Packed;
use crate::sys::Handle;
use crate::{Event, Launch, sys};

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
pub fn with_kernel<T>(
    launch: Launch<'_>,
    green: Option<Handle>,
    call: impl FnOnce(&sys::KernelNodeParams) -> T,
) -> T {
    let mut packed = Packed::new(launch.params);
    let (function, kernel, context) = match green {
        None => (launch.function.raw(), null_mut(), null_mut()),
        Some(context) => (null_mut(), launch.function.kernel(), context),
    };
    call(&sys::KernelNodeParams {
        function,
        kernel,
        context,
        grid: launch.grid,
        block: launch.block,
        shared_bytes: launch.shared_bytes,
        extra: packed.extra(),
        ..Default::default()
    })
}

pub fn copy(to: u64, from: u64, bytes: usize) -> sys::Memcpy3d {
    let side = |address| sys::Memcpy3dSide {
        memory_type: sys::MEMORYTYPE_UNIFIED,
        address,
        ..Default::default()
    };
    sys::Memcpy3d {
        from: side(from),
        to: side(to),
        extent: [bytes, 1, 1],
    }
}

pub fn host(call: &HostFn) -> sys::HostNodeParams {
    unsafe extern "C" fn enter(call: *mut c_void) {
        // SAFETY: whoever launched the graph keeps the function alive.
        unsafe { (*call.cast::<HostFn>())() }
    }
    sys::HostNodeParams {
        function: enter,
        data: from_ref(call).cast_mut().cast(),
    }
}

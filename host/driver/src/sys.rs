//! The driver's constants and structs, with the values and layouts of CUDA 12.4.

#![allow(
    missing_docs,
    reason = "NVIDIA's Driver API reference describes each, under `CU_` and this name"
)]

use std::ffi::c_void;

/// Any of the driver's opaque handles.
pub type Handle = *mut c_void;

pub const DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub const DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;
pub const DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: u32 = 115;

pub const FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: u32 = 0;
pub const FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: u32 = 1;
pub const FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;

pub const LIMIT_STACK_SIZE: u32 = 0;
pub const LIMIT_PRINTF_FIFO_SIZE: u32 = 1;
pub const STREAM_NON_BLOCKING: u32 = 1;
pub const EVENT_DISABLE_TIMING: u32 = 2;
pub const MEMHOSTALLOC_PORTABLE: u32 = 1;
pub const MEMHOSTALLOC_DEVICEMAP: u32 = 2;
pub const MEM_ALLOCATION_TYPE_PINNED: u32 = 1;
pub const MEM_LOCATION_TYPE_DEVICE: u32 = 1;
pub const MEMPOOL_ATTR_RELEASE_THRESHOLD: u32 = 4;
pub const JIT_ERROR_LOG_BUFFER: u32 = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;

pub const DEV_RESOURCE_TYPE_SM: u32 = 1;
pub const GREEN_CTX_DEFAULT_STREAM: u32 = 1;

pub const POINTER_ATTRIBUTE_CONTEXT: u32 = 1;
pub const POINTER_ATTRIBUTE_MEMORY_TYPE: u32 = 2;
pub const POINTER_ATTRIBUTE_DEVICE_ORDINAL: u32 = 9;
pub const POINTER_ATTRIBUTE_RANGE_START_ADDR: u32 = 11;
pub const POINTER_ATTRIBUTE_RANGE_SIZE: u32 = 12;

pub const STREAM_LEGACY: Handle = std::ptr::without_provenance_mut(1);
pub const STREAM_PER_THREAD: Handle = std::ptr::without_provenance_mut(2);
pub const STREAM_CAPTURE_STATUS_NONE: u32 = 0;

pub const MEMORYTYPE_DEVICE: u32 = 2;
pub const MEMORYTYPE_UNIFIED: u32 = 4;
pub const STREAM_CAPTURE_MODE_THREAD_LOCAL: u32 = 1;

pub const GRAPH_NODE_TYPE_KERNEL: u32 = 0;
pub const GRAPH_NODE_TYPE_MEMCPY: u32 = 1;
pub const GRAPH_NODE_TYPE_MEMSET: u32 = 2;
pub const GRAPH_NODE_TYPE_GRAPH: u32 = 4;
pub const GRAPH_NODE_TYPE_EMPTY: u32 = 5;
pub const GRAPH_NODE_TYPE_MEM_ALLOC: u32 = 10;
pub const GRAPH_NODE_TYPE_MEM_FREE: u32 = 11;
pub const GRAPH_NODE_TYPE_CONDITIONAL: u32 = 13;
pub const GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC: u8 = 1;
pub const GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC: u8 = 1;
pub const GRAPH_COND_TYPE_IF: u32 = 0;
pub const GRAPH_COND_TYPE_WHILE: u32 = 1;
/// Since CUDA 12.8.
pub const GRAPH_COND_TYPE_SWITCH: u32 = 2;

pub const LAUNCH_PARAM_END: usize = 0;
pub const LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
pub const LAUNCH_PARAM_BUFFER_SIZE: usize = 2;

/// `CUmemPoolProps`.
#[repr(C)]
#[derive(Debug, Default)]
pub struct MemPoolProps {
    pub alloc_type: u32,
    pub handle_types: u32,
    pub location_type: u32,
    pub location_id: i32,
    pub win32_security_attributes: usize,
    pub max_size: usize,
    pub reserved: [u64; 7],
}

/// `CUdevResource`, with a `CUdevSmResource` in its union.
#[repr(C)]
#[derive(Clone, Debug, Default)]
pub struct DevResource {
    pub kind: u32,
    pub internal: [u32; 23],
    pub sm_count: u32,
    pub rest: [u32; 11],
}

/// `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
#[derive(Debug, Default)]
pub struct KernelNodeParams {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub params: *mut *mut c_void,
    pub extra: *mut usize,
    pub kernel: Handle,
    pub context: Handle,
}

/// `CUgraphEdgeData`.
#[repr(C)]
#[derive(Debug, Default)]
pub struct EdgeData {
    pub from_port: u8,
    pub to_port: u8,
    pub kind: u8,
    pub reserved: [u8; 5],
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
#[derive(Debug)]
pub struct Memcpy3d {
    pub from: Memcpy3dSide,
    pub to: Memcpy3dSide,
    pub extent: [usize; 3],
}

/// The fields that `CUDA_MEMCPY3D` has for both its source and its destination.
#[repr(C)]
#[derive(Debug, Default)]
pub struct Memcpy3dSide {
    pub origin: [usize; 3],
    pub level: usize,
    pub memory_type: u32,
    pub host: usize,
    pub address: u64,
    pub array: Handle,
    pub reserved: usize,
    pub pitch: usize,
    pub height: usize,
}

/// `CUDA_HOST_NODE_PARAMS`.
#[repr(C)]
#[derive(Debug)]
pub struct HostNodeParams {
    pub function: unsafe extern "C" fn(*mut c_void),
    pub data: *mut c_void,
}

/// `CUgraphNodeParams`, with a `CUDA_CONDITIONAL_NODE_PARAMS` in its union.
#[repr(C)]
#[derive(Debug, Default)]
pub struct ConditionalNodeParams {
    pub node_type: u32,
    pub reserved: [u32; 3],
    pub handle: u64,
    pub kind: u32,
    pub size: u32,
    pub bodies: *mut Handle,
    pub context: Handle,
    pub rest: [u64; 26],
}

//! Our constants and structs against cudarc's, which are generated from NVIDIA's headers.

use std::mem::offset_of;

use cudarc::driver::sys as theirs;
use warpsmith_driver::{Code, sys as ours};

macro_rules! assert_same {
    ($($ours:expr => $theirs:expr,)*) => {
        $(assert_eq!($ours as u64, $theirs as u64, stringify!($ours));)*
    };
}

#[test]
fn constants_match_the_headers() {
    use theirs::CUdevice_attribute::*;
    use theirs::CUfunction_attribute::*;
    use theirs::CUjit_option::*;
    use theirs::CUpointer_attribute::*;
    assert_same! {
        ours::DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        ours::DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        ours::DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        ours::DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        ours::DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
        ours::FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
        ours::FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
        ours::FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        ours::LIMIT_STACK_SIZE => theirs::CUlimit::CU_LIMIT_STACK_SIZE,
        ours::LIMIT_PRINTF_FIFO_SIZE => theirs::CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE,
        ours::STREAM_NON_BLOCKING => theirs::CUstream_flags::CU_STREAM_NON_BLOCKING,
        ours::EVENT_DISABLE_TIMING => theirs::CUevent_flags::CU_EVENT_DISABLE_TIMING,
        ours::MEMHOSTALLOC_PORTABLE => theirs::CU_MEMHOSTALLOC_PORTABLE,
        ours::MEMHOSTALLOC_DEVICEMAP => theirs::CU_MEMHOSTALLOC_DEVICEMAP,
        ours::MEM_ALLOCATION_TYPE_PINNED => theirs::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        ours::MEM_LOCATION_TYPE_DEVICE => theirs::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
        ours::MEMPOOL_ATTR_RELEASE_THRESHOLD => theirs::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
        ours::JIT_ERROR_LOG_BUFFER => CU_JIT_ERROR_LOG_BUFFER,
        ours::JIT_ERROR_LOG_BUFFER_SIZE_BYTES => CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ours::DEV_RESOURCE_TYPE_SM => theirs::CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM,
        ours::GREEN_CTX_DEFAULT_STREAM => theirs::CUgreenCtxCreate_flags::CU_GREEN_CTX_DEFAULT_STREAM,
        ours::POINTER_ATTRIBUTE_CONTEXT => CU_POINTER_ATTRIBUTE_CONTEXT,
        ours::POINTER_ATTRIBUTE_MEMORY_TYPE => CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        ours::POINTER_ATTRIBUTE_DEVICE_ORDINAL => CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        ours::POINTER_ATTRIBUTE_RANGE_START_ADDR => CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        ours::POINTER_ATTRIBUTE_RANGE_SIZE => CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ours::STREAM_CAPTURE_STATUS_NONE => theirs::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
        ours::MEMORYTYPE_DEVICE => theirs::CUmemorytype::CU_MEMORYTYPE_DEVICE,
        ours::MEMORYTYPE_UNIFIED => theirs::CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        ours::STREAM_CAPTURE_MODE_THREAD_LOCAL => theirs::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
        ours::GRAPH_NODE_TYPE_KERNEL => theirs::CUgraphNodeType::CU_GRAPH_NODE_TYPE_KERNEL,
        ours::GRAPH_NODE_TYPE_MEMCPY => theirs::CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMCPY,
        ours::GRAPH_NODE_TYPE_MEMSET => theirs::CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMSET,
        ours::GRAPH_NODE_TYPE_GRAPH => theirs::CUgraphNodeType::CU_GRAPH_NODE_TYPE_GRAPH,
        ours::GRAPH_NODE_TYPE_EMPTY => theirs::CUgraphNodeType::CU_GRAPH_NODE_TYPE_EMPTY,
        ours::GRAPH_NODE_TYPE_MEM_ALLOC => theirs::CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        ours::GRAPH_NODE_TYPE_MEM_FREE => theirs::CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_FREE,
        ours::GRAPH_NODE_TYPE_CONDITIONAL => theirs::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL,
        ours::GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC => theirs::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
        ours::GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC => theirs::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
        ours::GRAPH_COND_TYPE_IF => theirs::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_IF,
        ours::GRAPH_COND_TYPE_WHILE => theirs::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE,
        ours::GRAPH_COND_TYPE_SWITCH => theirs::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_SWITCH,
        ours::LAUNCH_PARAM_END => theirs::CU_LAUNCH_PARAM_END_AS_INT,
        ours::LAUNCH_PARAM_BUFFER_POINTER => theirs::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT,
        ours::LAUNCH_PARAM_BUFFER_SIZE => theirs::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT,
    }
}

#[test]
fn result_codes_match_the_headers() {
    use theirs::CUresult::*;
    assert_same! {
        Code::SUCCESS.0 => CUDA_SUCCESS,
        Code::OUT_OF_MEMORY.0 => CUDA_ERROR_OUT_OF_MEMORY,
        Code::STUB_LIBRARY.0 => CUDA_ERROR_STUB_LIBRARY,
        Code::NO_DEVICE.0 => CUDA_ERROR_NO_DEVICE,
        Code::INVALID_CONTEXT.0 => CUDA_ERROR_INVALID_CONTEXT,
        Code::INVALID_HANDLE.0 => CUDA_ERROR_INVALID_HANDLE,
        Code::CONTEXT_IS_DESTROYED.0 => CUDA_ERROR_CONTEXT_IS_DESTROYED,
        Code::INVALID_RESOURCE_CONFIGURATION.0 => CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
        Code::NOT_SUPPORTED.0 => CUDA_ERROR_NOT_SUPPORTED,
        Code::NOT_READY.0 => CUDA_ERROR_NOT_READY,
    }
    for fault in [
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_LAUNCH_FAILED,
    ] {
        assert!(Code(fault as u32).is_sticky(), "{fault:?}");
    }
    for refusal in [
        CUDA_ERROR_OUT_OF_MEMORY,
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
        CUDA_ERROR_INVALID_PTX,
    ] {
        assert!(!Code(refusal as u32).is_sticky(), "{refusal:?}");
    }
}

#[test]
fn pool_properties_have_the_headers_layout() {
    type Ours = ours::MemPoolProps;
    type Theirs = theirs::CUmemPoolProps;
    assert_same! {
        size_of::<Ours>() => size_of::<Theirs>(),
        align_of::<Ours>() => align_of::<Theirs>(),
        offset_of!(Ours, alloc_type) => offset_of!(Theirs, allocType),
        offset_of!(Ours, handle_types) => offset_of!(Theirs, handleTypes),
        offset_of!(Ours, location_type) => offset_of!(Theirs, location.type_),
        offset_of!(Ours, location_id) => offset_of!(Theirs, location.id),
        offset_of!(Ours, win32_security_attributes) => offset_of!(Theirs, win32SecurityAttributes),
        offset_of!(Ours, max_size) => offset_of!(Theirs, maxSize),
    }
}

#[test]
fn a_resource_has_the_headers_layout() {
    type Ours = ours::DevResource;
    type Theirs = theirs::CUdevResource;
    assert_same! {
        size_of::<Ours>() => size_of::<Theirs>(),
        align_of::<Ours>() => align_of::<Theirs>(),
        offset_of!(Ours, kind) => offset_of!(Theirs, type_),
        offset_of!(Ours, sm_count) => offset_of!(Theirs, __bindgen_anon_1.sm.smCount),
    }
}

#[test]
fn node_parameters_have_the_headers_layout() {
    macro_rules! assert_layout {
        ($ours:ty => $theirs:ty { $($($our:ident).+ => $($their:ident).+,)* }) => {
            assert_same! {
                size_of::<$ours>() => size_of::<$theirs>(),
                $(offset_of!($ours, $($our).+) => offset_of!($theirs, $($their).+),)*
            }
        };
    }
    assert_layout!(ours::KernelNodeParams => theirs::CUDA_KERNEL_NODE_PARAMS {
        function => func,
        grid => gridDimX,
        block => blockDimX,
        shared_bytes => sharedMemBytes,
        params => kernelParams,
        extra => extra,
        context => ctx,
    });
    assert_layout!(ours::EdgeData => theirs::CUgraphEdgeData {
        from_port => from_port,
        to_port => to_port,
        kind => type_,
    });
    assert_layout!(ours::Memcpy3d => theirs::CUDA_MEMCPY3D {
        from.memory_type => srcMemoryType,
        from.address => srcDevice,
        to.memory_type => dstMemoryType,
        to.address => dstDevice,
        extent => WidthInBytes,
    });
    assert_layout!(ours::HostNodeParams => theirs::CUDA_HOST_NODE_PARAMS {
        function => fn_,
        data => userData,
    });
    assert_layout!(ours::ConditionalNodeParams => theirs::CUgraphNodeParams {
        node_type => type_,
        handle => __bindgen_anon_1.conditional.handle,
        kind => __bindgen_anon_1.conditional.type_,
        size => __bindgen_anon_1.conditional.size,
        bodies => __bindgen_anon_1.conditional.phGraph_out,
        context => __bindgen_anon_1.conditional.ctx,
    });
}

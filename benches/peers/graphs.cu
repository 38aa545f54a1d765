// Graphs. Where the host's work is timed, the chain is of warpsmith's own `increment` or `look_up`.

#include <cstdint>

#include <cuda.h>

#include "peer.cuh"

namespace {

// The kernel that `load` loaded last.
CUfunction loaded;
// The last graph that was made, which its nodes' handles need, and its executable.
CUgraph graph;
CUgraphExec executable;
CUgraphNode chosen;

// What `increment` is launched with. It points into itself.
struct Step {
    float *data;
    uint64_t len;
    float offset;
    void *args[3] = {&data, &len, &offset};
    CUDA_KERNEL_NODE_PARAMS params = {loaded, unsigned(blocks_for(len, 4 * 256)), 1, 1, 256, 1, 1, 0, args};
};

int begin_graph() {
    if (executable) TRY(cuGraphExecDestroy(executable));
    if (graph) TRY(cuGraphDestroy(graph));
    executable = nullptr;
    return cuGraphCreate(&graph, 0);
}

__global__ void count_turn(unsigned *turns, unsigned limit, cudaGraphConditionalHandle go_on) {
    cudaGraphSetConditional(go_on, ++*turns < limit);
}

template <bool IS_DEPENDENT> __global__ void add_one(float4 *data, int packets) {
#if __CUDA_ARCH__ >= 900
    if (IS_DEPENDENT) {
        cudaGridDependencySynchronize();
        cudaTriggerProgrammaticLaunchCompletion();
    }
#endif
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= packets) return;
    float4 x = data[i];
    data[i] = {x.x + 1, x.y + 1, x.z + 1, x.w + 1};
}

} // namespace

PEER load(CUstream, const char *ptx, const char *name) {
    CUmodule module;
    TRY(cuModuleLoadData(&module, ptx));
    return cuModuleGetFunction(&loaded, module, name);
}

// Each node adds 1.
PEER make_chain(CUstream, float *data, int len, int nodes, int to_set) {
    TRY(begin_graph());
    Step step{data, uint64_t(len), 1.0f};
    CUgraphNode last = nullptr;
    for (int i = 0; i < nodes; ++i) {
        CUgraphNode before = last;
        TRY(cuGraphAddKernelNode(&last, graph, i ? &before : nullptr, i ? 1 : 0, &step.params));
        if (i == to_set) chosen = last;
    }
    return cuGraphInstantiate(&executable, graph, 0);
}

// Each node looks up the last one's results in a table of `len` entries. They go from `even` to `odd` and back.
PEER make_look_ups(CUstream, const unsigned *table, unsigned *even, unsigned *odd, int len, int nodes) {
    TRY(begin_graph());
    uint64_t length = len;
    CUgraphNode last = nullptr;
    for (int i = 0; i < nodes; ++i) {
        void *args[] = {&table, &length, i % 2 ? &odd : &even, &length, i % 2 ? &even : &odd, &length};
        CUDA_KERNEL_NODE_PARAMS params = {loaded, unsigned(blocks_for(len, 4 * 256)), 1, 1, 256, 1, 1, 0, args};
        CUgraphNode before = last;
        TRY(cuGraphAddKernelNode(&last, graph, i ? &before : nullptr, i ? 1 : 0, &params));
    }
    return cuGraphInstantiate(&executable, graph, 0);
}

// The chain that adds 1, in C++ throughout. `len` is a multiple of 4.
PEER capture_chain(CUstream stream, float4 *data, int len, int nodes, int is_dependent) {
    TRY(begin_graph());
    cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {dim3(blocks_for(len, 4 * 256)), dim3(256), 0, stream, &overlap, unsigned(is_dependent)};
    TRY(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeThreadLocal));
    cudaError_t launched = cudaSuccess;
    for (int node = 0; node < nodes && !launched; ++node) {
        launched = cudaLaunchKernelEx(&config, is_dependent ? add_one<true> : add_one<false>, data, len / 4);
    }
    TRY(cudaStreamEndCapture(stream, &graph));
    TRY(launched);
    return cuGraphInstantiate(&executable, graph, 0);
}

PEER replay(CUstream stream, int times) {
    for (int i = 0; i < times; ++i) TRY(cuGraphLaunch(executable, stream));
    return 0;
}

// The chosen node adds 1, then 2, and at last `times`.
PEER set(CUstream, float *data, int len, int times) {
    Step step{data, uint64_t(len)};
    for (int i = 1; i <= times; ++i) {
        step.offset = i;
        TRY(cuGraphExecKernelNodeSetParams(executable, chosen, &step.params));
    }
    return 0;
}

// The same for every node.
PEER update(CUstream stream, float *data, int len, int nodes, int times) {
    Step step{data, uint64_t(len)};
    for (int i = 1; i <= times; ++i) {
        step.offset = i;
        TRY(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        CUresult launched = CUDA_SUCCESS;
        for (int node = 0; node < nodes && !launched; ++node) {
            launched = cuLaunchKernel(loaded, step.params.gridDimX, 1, 1, 256, 1, 1, 0, stream, step.args, nullptr);
        }
        // Also after an error, since the other cases use this stream.
        CUgraph captured;
        TRY(cuStreamEndCapture(stream, &captured));
        TRY(launched);
        CUgraphExecUpdateResultInfo result;
        TRY(cuGraphExecUpdate(executable, captured, &result));
        TRY(cuGraphDestroy(captured));
    }
    return 0;
}

// Clears `turns`, and counts to `limit` in a WHILE node, whose one kernel also decides it.
PEER make_loop(CUstream, unsigned *turns, int limit) {
    TRY(begin_graph());
    cudaGraphNode_t clear, loop, count;
    cudaMemsetParams zero = {turns, 0, 0, sizeof *turns, 1, 1};
    TRY(cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &zero));

    cudaGraphConditionalHandle go_on;
    TRY(cudaGraphConditionalHandleCreate(&go_on, graph, 1, cudaGraphCondAssignDefault));
    cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
    params.conditional.handle = go_on;
    params.conditional.type = cudaGraphCondTypeWhile;
    params.conditional.size = 1;
#if CUDART_VERSION >= 13000
    TRY(cudaGraphAddNode(&loop, graph, &clear, nullptr, 1, &params));
#else
    TRY(cudaGraphAddNode(&loop, graph, &clear, 1, &params));
#endif

    void *args[] = {&turns, &limit, &go_on};
    cudaKernelNodeParams kernel = {reinterpret_cast<void *>(count_turn), dim3(1), dim3(1), 0, args};
    TRY(cudaGraphAddKernelNode(&count, params.conditional.phGraph_out[0], nullptr, 0, &kernel));
    return cuGraphInstantiate(&executable, graph, 0);
}

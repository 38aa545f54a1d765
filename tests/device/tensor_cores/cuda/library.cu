// The same stream of floats through libcu++'s barriers and pipelines, and cooperative groups' clusters.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>

namespace cg = cooperative_groups;

constexpr int STEPS = 6, THREADS = 128;

#pragma nv_diag_suppress static_var_with_dynamic_init

extern "C" __global__ void with_a_barrier(float* in, float* out, int) {
    __shared__ alignas(16) float buffer[STEPS * THREADS];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    const auto block = cg::this_thread_block();
    if (threadIdx.x == 0) init(&barrier, THREADS);
    block.sync();
    cuda::memcpy_async(block, buffer, in, cuda::aligned_size_t<16>(sizeof buffer), barrier);
    barrier.arrive_and_wait();
    for (int i = THREADS - 1 - threadIdx.x; i < STEPS * THREADS; i += THREADS) out[i] = buffer[i] + 1;
}

extern "C" __global__ void with_a_pipeline(float* in, float* out, int) {
    __shared__ float buffer[2][THREADS];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state);
    const int t = threadIdx.x, mate = THREADS - 1 - t;
#pragma unroll 1
    for (int step = 0; step <= STEPS; step++) {
        if (step < STEPS) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&buffer[step % 2][t], in + step * THREADS + t, cuda::aligned_size_t<4>(4), pipeline);
            pipeline.producer_commit();
        }
        if (step > 0) {
            pipeline.consumer_wait();
            out[(step - 1) * THREADS + mate] = buffer[(step - 1) % 2][mate] + 1;
            pipeline.consumer_release();
        }
    }
}

extern "C" __global__ void __cluster_dims__(2) with_a_cluster(float* in, float* out, int) {
    constexpr int HALF = STEPS * THREADS / 2;
    __shared__ float ones[HALF];
    const auto cluster = cg::this_cluster();
    const int rank = cluster.block_rank();
    for (int i = threadIdx.x; i < HALF; i += THREADS) ones[i] = 1;
    cluster.sync();
    float* theirs = cluster.map_shared_rank(ones, rank ^ 1);
    for (int i = threadIdx.x; i < HALF; i += THREADS) atomicAdd(theirs + i, in[(rank ^ 1) * HALF + i]);
    cluster.sync();
    for (int i = threadIdx.x; i < HALF; i += THREADS) out[rank * HALF + i] = ones[i];
}

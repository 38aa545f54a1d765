// Atomics, cache hints and asynchronous copies.
#include <cuda/annotated_ptr>
#include <cuda/atomic>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include "common.cuh"

struct Totals {
    unsigned long long wide, least;
    double real;
    float single;
    __half2 pair;
    int most;
    unsigned wrapped, bits, locked, lock;
};

__device__ Totals totals[2];

__device__ void gather(Totals& all, unsigned x, Row& row) {
    if (threadIdx.x == 0) all = Totals{0, ~0ull, 0, 0, __float2half2_rn(0), INT_MIN, 0, 0, 0, 0};
    __syncthreads();
    atomicAdd(&all.wide, x);
    atomicMin(&all.least, (unsigned long long)x << 8);
    atomicAdd(&all.real, x);
    atomicAdd_block(&all.single, x % 100);
    atomicAdd(&all.pair, __floats2half2_rn(x % 8, 1));
    atomicInc(&all.wrapped, 9);
    cuda::atomic_ref<int, cuda::thread_scope_device>(all.most).fetch_max(x, cuda::memory_order_relaxed);
    cuda::atomic_ref<unsigned, cuda::thread_scope_system>(all.bits).fetch_xor(x);

    cuda::atomic_ref<unsigned, cuda::thread_scope_block> lock(all.lock);
    for (int tries = 0; tries < 1 << 20; ++tries) {
        unsigned open = 0;
        if (lock.compare_exchange_strong(open, 1, cuda::memory_order_acquire)) {
            all.locked += x;
            lock.store(0, cuda::memory_order_release);
            break;
        }
        __nanosleep(20);
    }
    __syncthreads();
    row.wide(all.wide), row.wide(all.least), row.wide(all.real), row.word(all.single);
    row.word(__low2float(all.pair)), row.word(all.wrapped), row.word(all.most), row.word(all.bits), row.word(all.locked);
}

KERNEL(atomics) {
    __shared__ Totals shared;
    Row row(out);
    gather(totals[blockIdx.x], in[thread()], row);
    gather(shared, in[thread()], row);
}

KERNEL(hints) {
    Row row(out);
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    const unsigned* own = in + 4 * thread();
    const uint4 four = __ldg(reinterpret_cast<const uint4*>(own));
    const cuda::annotated_ptr<const unsigned, cuda::access_property::streaming> streaming(own);
    const cuda::annotated_ptr<const unsigned, cuda::access_property> half(own, cuda::access_property(cuda::access_property::persisting(), 0.5f));
    __stcs(row.next++, four.w);
    __stwt(row.next++, __ldcg(own));
    __stcg(row.next++, __ldcv(own + 1));
    row.word(streaming[2]), row.word(half[3]);
    __threadfence();
}

KERNEL(pipeline) {
    __shared__ uint4 first[BLOCK];
    __shared__ uint2 second[BLOCK];
    Row row(out);
    __pipeline_memcpy_async(&first[threadIdx.x], in + 4 * thread(), 16);
    __pipeline_commit();
    __pipeline_memcpy_async(&second[threadIdx.x], in + 2 * thread(), 8, 4);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    row.word(first[BLOCK - 1 - threadIdx.x].z);
    __pipeline_wait_prior(0);
    row.word(second[threadIdx.x].x), row.word(second[threadIdx.x].y);
}

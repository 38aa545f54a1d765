// Pipelines that are right when `bug` is 0. Any other number plants one mistake.
//
// A comment `at N` marks the line that the report of bug N must blame, and `other N` its second line.
// The products are of A, 64 x 96, and the transpose of B, 8 x 96. The streams add 1 to each of 6 x 128 floats.
#include <cuda_fp16.h>

#include "instructions.cuh"

constexpr int M = 64, N = 8, K = 96, STEP = 16, STEPS = K / STEP, THREADS = 128;

// A thread's four elements of the product.
DEVICE void put(float* c, const float (&d)[4]) {
    float* own = c + (threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4) * N + threadIdx.x % 4 * 2;
    own[0] = d[0], own[1] = d[1], own[8 * N] = d[2], own[8 * N + 1] = d[3];
}

struct alignas(256) Stage {
    half a[M][STEP], b[N][STEP];
};

// Two stages, by `cp.async` and `mma`.
extern "C" __global__ void staged(const half* a, const half* b, float* c, int bug) {
    __shared__ Stage stages[2];
    const int t = threadIdx.x, lane = t % 32;
    auto fill = [&](int step) {
        Stage& stage = stages[step % 2];
        const int k = step % STEPS * STEP + t % 2 * 8;
        copy16(&stage.a[t / 2][t % 2 * 8], a + t / 2 * K + k);
        if (t < 2 * N) copy16(&stage.b[t / 2][t % 2 * 8], b + t / 2 * K + k);
    };
    float d[4] = {};
    fill(0);  // other 1, other 2, other 3
    commit_copies();
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        if (step + 1 < STEPS || bug == 6) fill(step + 1);  // at 4, at 6
        commit_copies();
        if (bug == 2) wait_for_copies<2>();
        else if (bug != 1) wait_for_copies<1>();
        if (bug != 3) __syncthreads();
        uint32_t own_a[4], own_b[2];
        Stage& stage = stages[step % 2];
        load_a(own_a, &stage.a[t / 32 * 16 + lane % 16][lane / 16 * 8]);  // at 1, at 2, at 3, other 4
        load_b(own_b, &stage.b[lane % 8][lane / 8 % 2 * 8]);              // at 3, other 4
        if (bug != 5 || lane < 16) multiply(d, own_a, own_b);             // at 5
        if (bug != 4) __syncthreads();                                    // other 5
    }
    put(c, d);
}  // other 6

// A producer warp fills a ring by TMA. A warpgroup keeps one `wgmma` in flight, and stores the result twice by TMA.
extern "C" __global__ void specialised(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                                       const __grid_constant__ CUtensorMap c, int bug) {
    __shared__ Stage stages[2];
    __shared__ alignas(128) float tile[M * N];
    __shared__ uint64_t full[2], empty[2];
    const int t = threadIdx.x;
    for (int i = 0; i < 2 && t == 0; i++) initialise(&full[i], 1), initialise(&empty[i], 1 + (bug == 19));
    __syncthreads();
    if (t >= THREADS) {
#pragma unroll 1
        for (int step = 0; step < STEPS && t == THREADS; step++) {
            const int i = step % 2;
            if (bug != 14) wait(&empty[i], step / 2 % 2 ^ 1);                                  // at 19
            expect(&full[i], bug == 8 ? sizeof(Stage::a) : sizeof(Stage) + 16 * (bug == 9));   // at 8, at 9, at 14
            load_tile(stages[i].a, a, step * STEP, 0, &full[i]);  // other 10, at 13, other 12, at 14, other 14
            load_tile(stages[i].b, b, step * STEP, 0, &full[i]);  // other 8, other 9, other 14
        }
        return;
    }
    float d[4] = {};
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        const int i = step % 2;
        if (bug != 10) wait(&full[bug == 12 ? 0 : i], bug == 11 ? 0 : step / 2 % 2);  // other 11
        if (bug != 20 || t < 96) start_product(d, stages[i].a, stages[i].b);  // at 10, at 11, at 12, other 13, other 14, other 15, at 20
        if (bug == 13 && t == 0) arrive(&empty[i]);
        wait_for_products<1>(d);                                              // other 20
        if (bug != 13 && t == 0 && step > 0) arrive(&empty[i ^ 1]);           // other 19
    }
    if (bug != 15) wait_for_products<0>(d);
#pragma unroll 1
    for (int copy = 0; copy < 2; copy++) {
        put(tile, d);  // at 15, other 16, at 18
        if (bug != 16) fence_shared();
        sync_warpgroup();
        if (t == 0) store_tile(c, 0, copy * M, tile);  // at 16, at 17, other 18
        if (bug != 18 - copy) wait_for_stores_to_read();
        sync_warpgroup();
    }
}  // other 17

// `wgmma` on what ordinary stores and `cp.async` wrote, with A in registers.
extern "C" __global__ void from_registers(const half* a, const half* b, float* c, int bug) {
    __shared__ Stage stages[STEPS];
    const int t = threadIdx.x, lane = t % 32;
    if (t < 2 * N * STEPS) {
        const int step = t / (2 * N), row = t / 2 % N;
        void* to = &stages[step].b[row][(t % 2 ^ row / 4) * 8];
        const half* from = b + row * K + step * STEP + t % 2 * 8;
        if (bug == 21) *(int4*)to = *(const int4*)from;  // other 21
        else copy16(to, from);                           // other 22
    }
    commit_copies();
    if (bug == 22) fence_shared();
    wait_for_copies<0>();
    if (bug != 21 && bug != 22) fence_shared();
    __syncthreads();
    float d[4] = {};
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        const uint32_t* row = (const uint32_t*)(a + (t / 32 * 16 + lane / 4) * K + step * STEP) + lane % 4;
        const uint32_t own_a[4] = {row[0], row[4 * K], row[4], row[4 * K + 4]};  // at 23
        start_product(d, own_a, stages[step].b);                                 // at 21, at 22, other 23
        if (bug != 23) wait_for_products<0>(d);
        // One thread's wait frees the tile.
        if (bug != 23 && t == 0) *(int4*)stages[step].b = {};
    }
    put(c, d);
}

// Bulk copies through one buffer that threads read in the ordinary way. The result then goes round global memory.
extern "C" __global__ void streamed(float* in, float* out, int bug) {
    __shared__ alignas(16) float buffer[THREADS];
    __shared__ uint64_t full;
    const int t = threadIdx.x;
    if (t == 0) initialise(&full, 1);
    __syncthreads();
#pragma unroll 1
    for (int step = 0; step <= STEPS; step++) {
        const float* from = step < STEPS ? in + step * THREADS : out;
        if (t == 0) expect(&full, sizeof buffer), load_bytes(buffer, from, sizeof buffer, &full);  // at 24, at 25, other 27
        if (bug == 27 && t == 0) in[0] = 0;                                                        // at 27
        wait(&full, step % 2);
        if (step < STEPS) out[step * THREADS + t] = buffer[t] + 1;  // other 24, other 25
        if (bug != 24) fence_shared();
        if (bug != 25) fence_global();
        __syncthreads();
    }
    if (t != 0) return;
    store_bytes(in, buffer, sizeof buffer);  // other 26
    if (bug == 26) wait_for_stores_to_read();
    else wait_for_stores();
    out[0] = in[0];  // at 26
}

// A sum in place: the source is overwritten once its copy is over, and bulk reductions then add to it.
extern "C" __global__ void in_place(float* in, float* out, int bug) {
    __shared__ alignas(16) float buffer[STEPS * THREADS];
    __shared__ uint64_t full;
    const int t = threadIdx.x;
    if (t == 0) initialise(&full, 1);
    __syncthreads();
    if (t == 0) expect(&full, sizeof buffer), load_bytes(buffer, in, sizeof buffer, &full);
    wait(&full, 0);
    for (int i = t; i < STEPS * THREADS; i += THREADS) in[i] = 1, buffer[i] /= 2;
    fence_shared(), fence_global();
    __syncthreads();
    if (t % 64 == 0) add_floats(in, buffer, sizeof buffer);  // other 31
    if (bug == 31) wait_for_stores_to_read();
    else wait_for_stores();
    __syncthreads();
    for (int i = t; i < STEPS * THREADS; i += THREADS) out[i] = in[i];  // at 31
}

// One thread's copies arrive at two mbarriers, and each half of the block waits at one.
extern "C" __global__ void two_barriers(float* in, float* out, int) {
    __shared__ alignas(16) float buffer[STEPS * THREADS];
    __shared__ uint64_t full[2];
    const int t = threadIdx.x;
    if (t < 2) initialise(&full[t], 1);
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < STEPS * THREADS && t == 0; i += 4) copy16(buffer + i, in + i);
    if (t == 0) arrive_after_copies(&full[0]), arrive_after_copies(&full[1]);
    wait(&full[t / 64], 0);
    for (int i = t; i < STEPS * THREADS; i += THREADS) out[i] = buffer[i] + 1, in[i] = 0;
}

// Two blocks. The first loads each row into both, and each works on half of it. At the end each reads the other's sum.
extern "C" __global__ void __cluster_dims__(2) paired(float* in, float* out, int bug) {
    __shared__ alignas(16) float buffer[THREADS];
    __shared__ uint64_t full, empty;
    __shared__ float result[STEPS][THREADS / 2];
    const int t = threadIdx.x, rank = __clusterRelativeBlockRank();
    if (t == 0) initialise(&full, 1), initialise(&empty, bug == 28 ? 1 : 2);  // other 7
    if (t == 0 && bug != 7) fence_barriers();
    __syncthreads();
    meet_in_cluster();
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        if (t == 0) expect(&full, sizeof buffer);
        if (t == 0 && rank == 0) load_bytes_in_both(buffer, in + step * THREADS, sizeof buffer, &full);  // at 7, at 28, other 28
        wait(&full, step % 2);
        if (t < THREADS / 2) result[step][t] = buffer[rank * THREADS / 2 + t] + 1;  // other 28, other 29
        fence_shared();
        __syncthreads();
        if (t == 0 && (bug != 28 || rank == 0)) arrive_in(&empty, 0);
        if (t == 0 && rank == 0) wait(&empty, step % 2);
    }
    if (bug != 29) sync_cluster();
    const float* theirs = (const float*)__cluster_map_shared_rank(result, rank ^ 1);
#pragma unroll 1
    for (int step = 0; step < STEPS && t < THREADS / 2; step++)
        out[step * THREADS + (rank ^ 1) * THREADS / 2 + t] = theirs[step * THREADS / 2 + t];  // at 29, at 30
    if (bug != 30) sync_cluster();
}  // other 30

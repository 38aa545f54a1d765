// A bare launch of warpsmith's own kernel, so that only the host's work differs.

#include <cstdint>

#include <cuda.h>

#include "peer.cuh"

static CUfunction loaded;

PEER load(CUstream, const char *ptx, const char *name) {
    CUmodule module;
    TRY(cuModuleLoadData(&module, ptx));
    return cuModuleGetFunction(&loaded, module, name);
}

PEER launch(CUstream stream, const float *a, const float *b, float *sum, int len, int times) {
    constexpr int block = 256;
    uint64_t length = len;
    void *params[] = {&a, &length, &b, &length, &sum, &length};
    unsigned grid = blocks_for(len, 4 * block);
    for (int i = 0; i < times; ++i) {
        TRY(cuLaunchKernel(loaded, grid, 1, 1, block, 1, 1, 0, stream, params, nullptr));
    }
    return 0;
}

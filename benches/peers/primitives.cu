// CUB's reduction, scan and histogram.

#include <cstdint>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "peer.cuh"

// The temporary storage is kept, so only the first call allocates, and that one is not timed.
template <class Algorithm> static int with_storage(Algorithm algorithm) {
    static void *storage;
    static size_t capacity;
    size_t bytes = 0;
    TRY(algorithm(nullptr, bytes));
    if (bytes > capacity) {
        TRY(cudaFree(storage));
        storage = nullptr;
        capacity = 0;
        TRY(cudaMalloc(&storage, bytes));
        capacity = bytes;
    }
    return algorithm(storage, bytes);
}

PEER sum(cudaStream_t stream, const float *x, float *total, int len) {
    return with_storage([=](void *storage, size_t &bytes) {
        return cub::DeviceReduce::Sum(storage, bytes, x, total, len, stream);
    });
}

PEER scan(cudaStream_t stream, const float *x, float *out, int len) {
    return with_storage([=](void *storage, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(storage, bytes, x, out, len, stream);
    });
}

// The counts have 32 bits, which is CUB's quickest form. Ours have 64.
PEER histogram(cudaStream_t stream, const uint8_t *samples, uint32_t *counts, int len) {
    return with_storage([=](void *storage, size_t &bytes) {
        return cub::DeviceHistogram::HistogramEven(storage, bytes, samples, counts, 257, 0, 256, len, stream);
    });
}

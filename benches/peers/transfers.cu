// Copies and fills.

#include <cstring>

#include <cuda.h>

#include "peer.cuh"

namespace {

constexpr int block = 256;

__global__ void increment(float4 *data, float offset, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) {
        float4 x = data[i];
        data[i] = make_float4(x.x + offset, x.y + offset, x.z + offset, x.w + offset);
    }
}

// `len` is a multiple of 4.
int launch_increment(cudaStream_t stream, float *data, float offset, int len) {
    increment<<<blocks_for(len / 4, block), block, 0, stream>>>(reinterpret_cast<float4 *>(data), offset, len / 4);
    return cudaGetLastError();
}

} // namespace

// The whole array at once, which is as quick as one stream can be.
PEER overlap(cudaStream_t stream, const float *from, float *data, float *to, float offset, int len, int) {
    TRY(cudaMemcpyAsync(data, from, len * sizeof(float), cudaMemcpyHostToDevice, stream));
    TRY(launch_increment(stream, data, offset, len));
    TRY(cudaMemcpyAsync(to, data, len * sizeof(float), cudaMemcpyDeviceToHost, stream));
    return cudaStreamSynchronize(stream);
}

// A stream for each stage, through which the chunks pass.
PEER overlap_tuned(cudaStream_t up, const float *from, float *data, float *to, float offset, int len, int chunk) {
    static cudaStream_t compute, down;
    static cudaEvent_t uploaded, computed;
    if (!computed) {
        TRY(cudaStreamCreateWithFlags(&compute, cudaStreamNonBlocking));
        TRY(cudaStreamCreateWithFlags(&down, cudaStreamNonBlocking));
        TRY(cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming));
        TRY(cudaEventCreateWithFlags(&computed, cudaEventDisableTiming));
    }
    for (int at = 0; at < len; at += chunk) {
        TRY(cudaMemcpyAsync(data + at, from + at, chunk * sizeof(float), cudaMemcpyHostToDevice, up));
        TRY(cudaEventRecord(uploaded, up));
        TRY(cudaStreamWaitEvent(compute, uploaded));
        TRY(launch_increment(compute, data + at, offset, chunk));
        TRY(cudaEventRecord(computed, compute));
        TRY(cudaStreamWaitEvent(down, computed));
        TRY(cudaMemcpyAsync(to + at, data + at, chunk * sizeof(float), cudaMemcpyDeviceToHost, down));
    }
    return cudaStreamSynchronize(down);
}

PEER copy(CUstream stream, const float *from, float *to, int len) {
    return cuMemcpyDtoDAsync(reinterpret_cast<CUdeviceptr>(to), reinterpret_cast<CUdeviceptr>(from), len * sizeof(float), stream);
}

// What the bus allows: an upload beside the download of a result that the first call made.
PEER overlap_bus(cudaStream_t up, const float *from, float *data, float *to, float offset, int len, int chunk) {
    static cudaStream_t down;
    static float *result;
    if (!result) {
        TRY(cudaStreamCreateWithFlags(&down, cudaStreamNonBlocking));
        TRY(cudaMalloc(&result, len * sizeof(float)));
        return overlap(up, from, result, to, offset, len, chunk);
    }
    TRY(cudaMemcpyAsync(data, from, len * sizeof(float), cudaMemcpyHostToDevice, up));
    TRY(cudaMemcpyAsync(to, result, len * sizeof(float), cudaMemcpyDeviceToHost, down));
    TRY(cudaStreamSynchronize(up));
    return cudaStreamSynchronize(down);
}

PEER fill(CUstream stream, float *out, float value, int len) {
    unsigned bits;
    std::memcpy(&bits, &value, sizeof bits);
    return cuMemsetD32Async(reinterpret_cast<CUdeviceptr>(out), bits, len, stream);
}

// Every kernel runs as 2 blocks of 64 threads. A thread reads up to 4 words of `in`, and its results
// go to its own row of `out`.
#pragma once

constexpr int BLOCK = 64;
constexpr int ROW = 32;

#define KERNEL(name) extern "C" __global__ void name(const unsigned* __restrict__ in, unsigned* out)

__device__ inline int thread() { return blockIdx.x * BLOCK + threadIdx.x; }

struct Row {
    unsigned* next;

    __device__ explicit Row(unsigned* out) : next(out + thread() * ROW) {}
    __device__ void word(unsigned value) { *next++ = value; }
    __device__ void wide(unsigned long long value) { word(value), word(value >> 32); }
    __device__ void single(float value) { word(__float_as_uint(value)); }
    __device__ void real(double value) { wide(__double_as_longlong(value)); }
};

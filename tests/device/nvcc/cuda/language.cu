// C++ itself: kinds of storage, structs, calls, `printf` and `assert`.
#include <cassert>
#include <cstdio>

#include "common.cuh"

__constant__ short PRIMES[5] = {2, 3, -5, 7, 11};
__device__ const char* NAMES[2] = {"even", "odd"};

KERNEL(storage) {
    extern __shared__ unsigned dynamic[];
    Row row(out);
    const unsigned x = in[thread()];
    unsigned local[9];
    for (int i = 0; i < 9; ++i) local[(i + x % 9) % 9] = i;
    dynamic[threadIdx.x] = x;
    __syncthreads();
    row.word(PRIMES[x % 5]), row.word(NAMES[x % 2][1]), row.word(local[x % 7]), row.word(dynamic[BLOCK - 1 - threadIdx.x]);
    row.word(__isShared(dynamic) + 2 * __isGlobal(dynamic) + 4 * __isLocal(local));
}

struct Mixed {
    signed char small;
    double scale;
    unsigned short table[4];
};

__device__ __noinline__ Mixed shifted(Mixed mixed, unsigned by) {
    mixed.table[by % 4] += mixed.small;
    return mixed;
}

__device__ __noinline__ unsigned entry(const Mixed& mixed, unsigned index) { return mixed.table[index % 4]; }

extern "C" __global__ void structs(const unsigned* in, unsigned* out, Mixed copied, const __grid_constant__ Mixed fixed) {
    Row row(out);
    const unsigned x = in[thread()];
    row.word(shifted(copied, x).table[1]), row.word(copied.scale * (x % 100)), row.word(entry(fixed, x));
}

struct Shape {
    __device__ virtual unsigned area(unsigned side) const { return side * side; }
};

struct Triangle : Shape {
    __device__ unsigned area(unsigned side) const override { return side * side / 2; }
};

__device__ __noinline__ unsigned area(const Shape& shape, unsigned side) { return shape.area(side); }
__device__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL(calls) {
    Row row(out);
    const unsigned x = in[thread()];
    row.word(x & 1 ? area(Triangle(), x % 100) : area(Shape(), x % 100));
    row.word(fibonacci(x % 7));
}

KERNEL(printing) { Row(out).word(thread() == 70 ? printf("thread %d has %.2f, %s\n", thread(), 0.5, NAMES[1]) : 0); }

KERNEL(asserting) { assert(thread() != 70); }

// What every peer's library has. Peers work on the benchmark's own buffers and stream.

#pragma once

#include <cuda_runtime.h>

// A function that the benchmark calls. It takes the stream first, and returns a CUDA error code.
#define PEER extern "C" __attribute__((visibility("default"))) int

// Returns a call's error, of the runtime's or the driver's, if it has one.
#define TRY(call) do { if (int error = (call)) return error; } while (0)

// Makes the GPU's primary context current.
PEER start(cudaStream_t, int gpu) { return cudaSetDevice(gpu); }

constexpr int blocks_for(int len, int per_block) { return (len + per_block - 1) / per_block; }

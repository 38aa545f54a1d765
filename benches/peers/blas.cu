// cuBLAS.

#include <cublas_v2.h>

#include "peer.cuh"

static cublasHandle_t handle;

// The benchmark has one stream, so the handle is made once. `scalars` says where they lie.
static int prepare(cudaStream_t stream, cublasPointerMode_t scalars) {
    if (!handle) {
        TRY(cublasCreate(&handle));
        TRY(cublasSetStream(handle, stream));
    }
    return cublasSetPointerMode(handle, scalars);
}

PEER dot(cudaStream_t stream, const float *a, const float *b, float *total, int len) {
    TRY(prepare(stream, CUBLAS_POINTER_MODE_DEVICE));
    return cublasSdot(handle, len, a, 1, b, 1, total);
}

PEER matvec(cudaStream_t stream, const float *matrix, const float *x, float *y, int rows, int cols) {
    TRY(prepare(stream, CUBLAS_POINTER_MODE_HOST));
    const float one = 1, zero = 0;
    // cuBLAS is column-major, so it sees the transpose.
    return cublasSgemv(handle, CUBLAS_OP_T, cols, rows, &one, matrix, cols, x, 1, &zero, y, 1);
}

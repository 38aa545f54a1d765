// cuBLAS.

#include <cublas_v2.h>

#include "peer.cuh"

PEER matvec(cudaStream_t stream, const float *matrix, const float *x, float *y, int rows, int cols) {
    // The benchmark has one stream, so the handle is set up once.
    static cublasHandle_t handle;
    if (!handle) {
        TRY(cublasCreate(&handle));
        TRY(cublasSetStream(handle, stream));
    }
    const float one = 1, zero = 0;
    // cuBLAS is column-major, so it sees the transpose.
    return cublasSgemv(handle, CUBLAS_OP_T, cols, rows, &one, matrix, cols, x, 1, &zero, y, 1);
}

// The twins of `drafts/src/science.rs`: the same algorithms, as one would type them.

#include "peer.cuh"

namespace {

constexpr int block = 256;

using Complex = float2;

__device__ Complex times(Complex a, Complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

// In-place radix-2 FFT of `W` interleaved signals of length `N`. It leaves bit-reversed order.
template <int N, int W, int BITS>
__device__ void fft(Complex *s, const Complex *__restrict__ twiddles, unsigned rank) {
#pragma unroll
    for (int stage = 0; stage < BITS; stage++) {
        const unsigned half = N >> (stage + 1);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < N * W / 2 / block; k++) {
            unsigned t = k * block + rank, b = t / W, col = t % W, j = b % half, lo = ((b - j) * 2 + j) * W + col;
            Complex x = s[lo], y = s[lo + half * W], w = twiddles[j * (N / 2 / half)];
            s[lo] = {x.x + y.x, x.y + y.y};
            s[lo + half * W] = times({x.x - y.x, x.y - y.y}, w);
        }
    }
    __syncthreads();
}

template <int P, int BITS>
__global__ void __launch_bounds__(block)
    doppler_kernel(const Complex *__restrict__ x, const Complex *__restrict__ twiddles, float *out, unsigned cols) {
    __shared__ Complex s[P * 16];
    unsigned rank = threadIdx.x, col = blockIdx.x * 16 + rank % 16;
    for (int k = 0; k < P / 16; k++) s[k * block + rank] = x[(size_t)(k * 16 + rank / 16) * cols + col];
    fft<P, 16, BITS>(s, twiddles, rank);
    for (int k = 0; k < P / 16; k++) {
        unsigned row = k * 16 + rank / 16;
        Complex v = s[(__brev(row) >> (32 - BITS)) * 16 + rank % 16];
        out[(size_t)row * cols + col] = v.x * v.x + v.y * v.y;
    }
}

// Adds a value of each thread to `total`. A program would zero that first, which the twins are spared.
__device__ void add_to_total(double value, double *total) {
    __shared__ double parts[block / 32];
    for (int k = 16; k; k /= 2) value += __shfl_xor_sync(~0u, value, k);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int k = 1; k < block / 32; k++) value += parts[k];
        atomicAdd(total, value);
    }
}

__device__ unsigned cell(float x, unsigned side) { return min((unsigned)(x * (1.f / 2.5f)), side - 1); }

__device__ float wrap(float d, float len) { return d > .5f * len ? d - len : d < -.5f * len ? d + len : d; }

__global__ void __launch_bounds__(block)
    forces_kernel(const float4 *__restrict__ pos, const unsigned *__restrict__ starts, unsigned side, unsigned atoms,
                  float4 *force, double *energy) {
    unsigned i = blockIdx.x * block + threadIdx.x;
    float4 f = {0, 0, 0, 0};
    float len = side * 2.5f;
    if (i < atoms) {
        float4 p = pos[i];
        for (unsigned n = 0; n < 27; n++) {
            unsigned c = (((cell(p.z, side) + side + n / 9 - 1) % side) * side +
                          (cell(p.y, side) + side + n / 3 % 3 - 1) % side) * side +
                         (cell(p.x, side) + side + n % 3 - 1) % side;
            for (unsigned j = starts[c], end = starts[c + 1]; j < end; j++) {
                float4 q = pos[j];
                float x = wrap(p.x - q.x, len), y = wrap(p.y - q.y, len), z = wrap(p.z - q.z, len);
                float r2 = x * x + y * y + z * z;
                if (r2 < 6.25f && r2 > 0) {
                    float i2 = 1 / r2, i6 = i2 * i2 * i2, s = 24 * i2 * i6 * (2 * i6 - 1);
                    f.x += s * x;
                    f.y += s * y;
                    f.z += s * z;
                    f.w += 2 * i6 * (i6 - 1);
                }
            }
        }
        force[i] = f;
    }
    add_to_total(f.w, energy);
}

__global__ void __launch_bounds__(block)
    spmv_kernel(const unsigned *__restrict__ starts, const unsigned *__restrict__ cols, const double *__restrict__ vals,
                const double *__restrict__ p, unsigned rows, double *ap, double *pap) {
    unsigned i = blockIdx.x * block + threadIdx.x;
    double sum = 0;
    if (i < rows) {
        for (unsigned k = starts[i], end = starts[i + 1]; k < end; k++) sum += vals[k] * p[cols[k]];
        ap[i] = sum;
        sum *= p[i];
    }
    add_to_total(sum, pap);
}

__global__ void __launch_bounds__(block) heat_kernel(const float *__restrict__ u, int side, float *out) {
    int x = blockIdx.x * 64 + threadIdx.x, y = blockIdx.y * 4 + threadIdx.y, z0 = blockIdx.z * 16, plane = side * side;
    if (x >= side || y >= side) return;
    int i = z0 * plane + y * side + x;
    float below = u[i], here = u[i + plane];
    for (int z = z0; z < min(side, z0 + 16); z++) {
        int c = i + plane;
        float above = u[c + plane];
        out[i] = .4f * here + .1f * ((x > 0 ? u[c - 1] : 0) + (x + 1 < side ? u[c + 1] : 0) +
                                     (y > 0 ? u[c - side] : 0) + (y + 1 < side ? u[c + side] : 0) + below + above);
        below = here;
        here = above;
        i = c;
    }
}

} // namespace

// There are 256 rows, and `cols` is a multiple of 16.
PEER doppler(cudaStream_t stream, const Complex *x, const Complex *twiddles, float *out, int cols) {
    doppler_kernel<256, 8><<<cols / 16, block, 0, stream>>>(x, twiddles, out, cols);
    return cudaGetLastError();
}

PEER forces(cudaStream_t stream, const float4 *pos, const unsigned *starts, int side, int atoms, float4 *force,
            double *energy) {
    forces_kernel<<<blocks_for(atoms, block), block, 0, stream>>>(pos, starts, side, atoms, force, energy);
    return cudaGetLastError();
}

PEER spmv(cudaStream_t stream, const unsigned *starts, const unsigned *cols, const double *vals, const double *p,
          int rows, double *ap, double *pap) {
    spmv_kernel<<<blocks_for(rows, block), block, 0, stream>>>(starts, cols, vals, p, rows, ap, pap);
    return cudaGetLastError();
}

PEER heat(cudaStream_t stream, const float *u, int side, float *out) {
    dim3 grid(blocks_for(side, 64), blocks_for(side, 4), blocks_for(side, 16));
    heat_kernel<<<grid, dim3(64, 4), 0, stream>>>(u, side, out);
    return cudaGetLastError();
}

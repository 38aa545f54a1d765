// The twins of `drafts/src/assorted.rs`: the same algorithms, as one would type them. Rust rounds
// a product before it adds to it, so these must too.
//
// nvcc: -fmad=false

#include "peer.cuh"

namespace {

constexpr int block = 256;
const dim3 tile(32, 8);

dim3 tiles_for(int rows, int cols) { return dim3(blocks_for(cols, tile.x), blocks_for(rows, tile.y)); }

__global__ void mandelbrot_kernel(float left, float top, float step, unsigned limit, unsigned *out, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= rows || col >= cols) return;
    float cx = left + col * step, cy = top + row * step, x = 0, y = 0;
    unsigned n = 0;
    while (n < limit && x * x + y * y <= 4) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
        n++;
    }
    out[row * cols + col] = n;
}

__device__ float normal_cdf(float x) { return .5f * (1 + erff(x * .70710678f)); }

__global__ void black_scholes_kernel(const float *__restrict__ spot, const float *__restrict__ strike,
                                     const float *__restrict__ years, float rate, float volatility, float *call,
                                     float *put, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    float s = spot[i], k = strike[i], t = years[i];
    float spread = volatility * sqrtf(t);
    float d1 = (logf(s / k) + (rate + .5f * volatility * volatility) * t) / spread;
    float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - spread);
    float discounted = k * expf(-rate * t);
    call[i] = s * n1 - discounted * n2;
    put[i] = discounted * (1 - n2) - s * (1 - n1);
}

__device__ float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }

__device__ float3 operator*(float3 a, float k) { return {a.x * k, a.y * k, a.z * k}; }

__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

// A body's `w` is its mass.
__global__ void nbody_kernel(const float4 *__restrict__ bodies, float softening, float3 *accelerations, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    float4 body = bodies[i];
    float3 a = {0, 0, 0};
    for (int j = 0; j < len; j++) {
        float4 other = bodies[j];
        float3 d = {other.x - body.x, other.y - body.y, other.z - body.z};
        float inverse = 1 / sqrtf(dot(d, d) + softening);
        float pull = other.w * inverse * inverse * inverse;
        a.x += pull * d.x;
        a.y += pull * d.y;
        a.z += pull * d.z;
    }
    accelerations[i] = a;
}

struct Affine {
    float m[2][3];
};

__device__ uchar4 pixel(const uchar4 *__restrict__ image, int rows, int cols, int y, int x) {
    return x >= 0 && y >= 0 && x < cols && y < rows ? image[y * cols + x] : uchar4{0, 0, 0, 0};
}

__device__ float mix(float a, float b, float t) { return a + (b - a) * t; }

__device__ unsigned char blend(float a, float b, float c, float d, float fx, float fy) {
    return mix(mix(a, b, fx), mix(c, d, fx), fy) + .5f;
}

__global__ void affine_warp_kernel(const uchar4 *__restrict__ image, Affine map, uchar4 *out, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= rows || col >= cols) return;
    float x = map.m[0][0] * col + map.m[0][1] * row + map.m[0][2];
    float y = map.m[1][0] * col + map.m[1][1] * row + map.m[1][2];
    float fx = x - floorf(x), fy = y - floorf(y);
    int x0 = floorf(x), y0 = floorf(y);
    uchar4 a = pixel(image, rows, cols, y0, x0), b = pixel(image, rows, cols, y0, x0 + 1);
    uchar4 c = pixel(image, rows, cols, y0 + 1, x0), d = pixel(image, rows, cols, y0 + 1, x0 + 1);
    out[row * cols + col] = {blend(a.x, b.x, c.x, d.x, fx, fy), blend(a.y, b.y, c.y, d.y, fx, fy),
                             blend(a.z, b.z, c.z, d.z, fx, fy), blend(a.w, b.w, c.w, d.w, fx, fy)};
}

constexpr int dimensions = 16;

struct Point {
    float x[dimensions];
};

__global__ void kmeans_kernel(const Point *__restrict__ points, const Point *__restrict__ centroids, int clusters,
                              unsigned *labels, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    Point point = points[i];
    unsigned best = 0;
    float least = INFINITY;
    for (int k = 0; k < clusters; k++) {
        float distance = 0;
        for (int j = 0; j < dimensions; j++) {
            float d = point.x[j] - centroids[k].x[j];
            distance += d * d;
        }
        if (distance < least) {
            best = k;
            least = distance;
        }
    }
    labels[i] = best;
}

__global__ void fir_kernel(const float *__restrict__ signal, const float *__restrict__ taps, int tap_count, float *out,
                           int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    float sum = 0;
    for (int k = 0; k < tap_count; k++) sum += taps[k] * signal[i + k];
    out[i] = sum;
}

// A block for each token.
__global__ void embedding_kernel(const unsigned *__restrict__ tokens, const float *__restrict__ table, float scale,
                                 float *out, int cols) {
    size_t row = blockIdx.x, token = tokens[row];
    for (int col = threadIdx.x; col < cols; col += blockDim.x) out[row * cols + col] = table[token * cols + col] * scale;
}

struct Sphere {
    float3 centre;
    float radius;
    float3 colour;
};

__device__ bool hit(const Sphere &sphere, float3 origin, float3 direction, float &distance) {
    float3 to_centre = sphere.centre - origin;
    float along = dot(to_centre, direction);
    float discriminant = along * along - dot(to_centre, to_centre) + sphere.radius * sphere.radius;
    if (discriminant < 0) return false;
    distance = along - sqrtf(discriminant);
    return distance > .001f;
}

__global__ void ray_tracer_kernel(const Sphere *__restrict__ spheres, int count, float3 light, float3 *image, int rows,
                                  int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= rows || col >= cols) return;
    float3 ray = {col - .5f * cols, row - .5f * rows, (float)rows};
    float length = sqrtf(dot(ray, ray));
    ray = {ray.x / length, ray.y / length, ray.z / length};

    int nearest = -1;
    float least = INFINITY, distance;
    for (int k = 0; k < count; k++) {
        if (hit(spheres[k], {0, 0, 0}, ray, distance) && distance < least) {
            nearest = k;
            least = distance;
        }
    }
    if (nearest < 0) {
        image[row * cols + col] = {0, 0, 0};
        return;
    }
    const Sphere &sphere = spheres[nearest];
    float3 point = ray * least;
    float facing = dot(point - sphere.centre, light) / sphere.radius;
    bool is_lit = facing > 0;
    for (int k = 0; is_lit && k < count; k++) is_lit = !hit(spheres[k], point, light, distance);
    image[row * cols + col] = sphere.colour * (is_lit ? .1f + .9f * facing : .1f);
}

struct CrcTable {
    unsigned of[256] = {};

    constexpr CrcTable() {
        for (unsigned byte = 0; byte < 256; byte++) {
            unsigned crc = byte;
            for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0xEDB88320 : crc >> 1;
            of[byte] = crc;
        }
    }
};

// Not `__constant__`, which would serve a warp's different indices one at a time.
__device__ const CrcTable crc_table;

__global__ void crc32_kernel(const unsigned char *__restrict__ bytes, const unsigned *__restrict__ offsets, unsigned *out,
                             int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    unsigned crc = ~0u;
    for (unsigned k = offsets[i], end = offsets[i + 1]; k < end; k++) {
        crc = crc_table.of[(crc ^ bytes[k]) & 255] ^ (crc >> 8);
    }
    out[i] = ~crc;
}

struct Adam {
    float rate, beta1, beta2, epsilon;
};

// By repeated squaring, as Rust's `powi` is.
__device__ float power(float x, int n) {
    float result = 1;
    for (; n; n /= 2, x *= x) {
        if (n % 2) result *= x;
    }
    return result;
}

__global__ void adam_kernel(float *__restrict__ weights, float *__restrict__ first, float *__restrict__ second,
                            const float *__restrict__ gradients, Adam adam, int step, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    float w = weights[i], m = first[i], v = second[i], g = gradients[i];
    float bias1 = 1 - power(adam.beta1, step), bias2 = 1 - power(adam.beta2, step);
    m = adam.beta1 * m + (1 - adam.beta1) * g;
    v = adam.beta2 * v + (1 - adam.beta2) * g * g;
    weights[i] = w - adam.rate * (m / bias1) / (sqrtf(v / bias2) + adam.epsilon);
    first[i] = m;
    second[i] = v;
}

} // namespace

PEER mandelbrot(cudaStream_t stream, float left, float top, float step, int limit, unsigned *out, int rows, int cols) {
    mandelbrot_kernel<<<tiles_for(rows, cols), tile, 0, stream>>>(left, top, step, limit, out, rows, cols);
    return cudaGetLastError();
}

// `prices` has the calls, and then the puts.
PEER black_scholes(cudaStream_t stream, const float *spot, const float *strike, const float *years, float rate,
                   float volatility, float *prices, int len) {
    black_scholes_kernel<<<blocks_for(len, block), block, 0, stream>>>(spot, strike, years, rate, volatility, prices,
                                                                       prices + len, len);
    return cudaGetLastError();
}

PEER nbody(cudaStream_t stream, const float4 *bodies, float softening, float3 *accelerations, int len) {
    nbody_kernel<<<blocks_for(len, block), block, 0, stream>>>(bodies, softening, accelerations, len);
    return cudaGetLastError();
}

// `map` is in the host's memory.
PEER affine_warp(cudaStream_t stream, const uchar4 *image, const float *map, uchar4 *out, int rows, int cols) {
    Affine affine = {{{map[0], map[1], map[2]}, {map[3], map[4], map[5]}}};
    affine_warp_kernel<<<tiles_for(rows, cols), tile, 0, stream>>>(image, affine, out, rows, cols);
    return cudaGetLastError();
}

PEER kmeans(cudaStream_t stream, const Point *points, const Point *centroids, int clusters, unsigned *labels, int len) {
    kmeans_kernel<<<blocks_for(len, block), block, 0, stream>>>(points, centroids, clusters, labels, len);
    return cudaGetLastError();
}

PEER fir(cudaStream_t stream, const float *signal, const float *taps, int tap_count, float *out, int len) {
    fir_kernel<<<blocks_for(len, block), block, 0, stream>>>(signal, taps, tap_count, out, len);
    return cudaGetLastError();
}

PEER embedding(cudaStream_t stream, const unsigned *tokens, const float *table, float scale, float *out, int rows,
               int cols) {
    embedding_kernel<<<rows, block, 0, stream>>>(tokens, table, scale, out, cols);
    return cudaGetLastError();
}

// `light` is in the host's memory.
PEER ray_tracer(cudaStream_t stream, const Sphere *spheres, int count, const float *light, float3 *image, int rows,
                int cols) {
    float3 to_sun = {light[0], light[1], light[2]};
    ray_tracer_kernel<<<tiles_for(rows, cols), tile, 0, stream>>>(spheres, count, to_sun, image, rows, cols);
    return cudaGetLastError();
}

PEER crc32(cudaStream_t stream, const unsigned char *bytes, const unsigned *offsets, unsigned *out, int len) {
    crc32_kernel<<<blocks_for(len, block), block, 0, stream>>>(bytes, offsets, out, len);
    return cudaGetLastError();
}

// `state` has the weights, and then each moment. `settings` is in the host's memory.
PEER adam(cudaStream_t stream, float *state, const float *gradients, const float *settings, int step, int len) {
    Adam adam = {settings[0], settings[1], settings[2], settings[3]};
    adam_kernel<<<blocks_for(len, block), block, 0, stream>>>(state, state + len, state + 2 * len, gradients, adam, step,
                                                              len);
    return cudaGetLastError();
}

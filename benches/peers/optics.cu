// The adaptive-optics loop from host to host, as a graph: a kernel for the centroids, cuBLAS, and a
// kernel for the integrator. The first reads pinned memory in place, and the last writes it.

#include <cublas_v2.h>

#include <chrono>
#include <cstdint>
#include <cstring>

#include "peer.cuh"

namespace {

// As in `cases/optics.rs`.
constexpr int ACROSS = 64, ACTUATORS = 3368, IMAGES = 4;
constexpr float GAIN = 0.5f;

constexpr int PIXELS = 4, WIDTH = ACROSS / 2, PAIRS = ACROSS * WIDTH, STRIPS = PIXELS * PAIRS;
constexpr size_t WORKSPACE = 32 << 20;

// Adjacent pixels of one line, which cross two sub-apertures.
struct alignas(16) Strip {
    uint16_t counts[2 * PIXELS];
};

struct alignas(16) Calibration {
    float dark[2 * PIXELS], flat[2 * PIXELS];
};

__global__ void __launch_bounds__(32, 1)
    centroids(const uint4 *__restrict__ image, const Calibration *__restrict__ calibration, float4 *__restrict__ slopes) {
    unsigned pair = blockIdx.x * 32 + threadIdx.x, first = pair / WIDTH * PIXELS * WIDTH + pair % WIDTH;
    uint4 strips[PIXELS];
#pragma unroll
    for (int y = 0; y < PIXELS; ++y) strips[y] = image[first + y * WIDTH];
    float total[2] = {}, along_x[2] = {}, along_y[2] = {};
#pragma unroll
    for (int y = 0; y < PIXELS; ++y) {
        const uint32_t words[] = {strips[y].x, strips[y].y, strips[y].z, strips[y].w};
        const Calibration levels = calibration[first + y * WIDTH];
#pragma unroll
        for (int x = 0; x < 2 * PIXELS; ++x) {
            float count = uint16_t(words[x / 2] >> (x % 2 * 16));
            float light = fmaxf((count - levels.dark[x]) * levels.flat[x], 0);
            total[x / PIXELS] += light;
            along_x[x / PIXELS] += light * (x % PIXELS - 1.5f);
            along_y[x / PIXELS] += light * (y - 1.5f);
        }
    }
    float left = total[0] > 0 ? 1 / total[0] : 0, right = total[1] > 0 ? 1 / total[1] : 0;
    slopes[pair] = {along_x[0] * left, along_y[0] * left, along_x[1] * right, along_y[1] * right};
}

__global__ void integrate(const float4 *__restrict__ errors, float gain, float limit, float4 *__restrict__ held,
                          float4 *__restrict__ commands) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= ACTUATORS / 4) return;
    auto next = [=](float previous, float error) { return fminf(fmaxf(previous - gain * error, -limit), limit); };
    float4 p = held[i], e = errors[i];
    float4 command = {next(p.x, e.x), next(p.y, e.y), next(p.z, e.z), next(p.w, e.w)};
    held[i] = command;
    commands[i] = command;
}

Strip *image;
float4 *commands, *slopes, *errors, *held;
cudaStream_t urgent;
cublasHandle_t blas;
cudaGraphExec_t frame;

int submit(const Calibration *calibration, const float *matrix, float limit) {
    static const float one = 1, zero = 0;
    centroids<<<PAIRS / 32, 32, 0, urgent>>>(reinterpret_cast<uint4 *>(image), calibration, slopes);
    // cuBLAS is column-major, so it sees the transpose.
    TRY(cublasSgemv(blas, CUBLAS_OP_T, 4 * PAIRS, ACTUATORS, &one, matrix, 4 * PAIRS, &slopes->x, 1, &zero, &errors->x, 1));
    integrate<<<blocks_for(ACTUATORS / 4, 128), 128, 0, urgent>>>(errors, GAIN, limit, held, commands);
    return cudaPeekAtLastError();
}

} // namespace

// Makes the graph. It is called once.
PEER prepare(cudaStream_t, const Calibration *calibration, const float *matrix, float limit) {
    int lowest, highest;
    void *workspace;
    TRY(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    TRY(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, highest));
    TRY(cudaHostAlloc(&image, STRIPS * sizeof(Strip), cudaHostAllocMapped));
    TRY(cudaHostAlloc(&commands, ACTUATORS * sizeof(float), cudaHostAllocMapped));
    TRY(cudaMalloc(&slopes, PAIRS * sizeof(float4)));
    TRY(cudaMalloc(&errors, ACTUATORS * sizeof(float)));
    TRY(cudaMalloc(&held, ACTUATORS * sizeof(float)));
    TRY(cudaMalloc(&workspace, WORKSPACE));
    TRY(cublasCreate(&blas));
    TRY(cublasSetStream(blas, urgent));
    TRY(cublasSetWorkspace(blas, workspace, WORKSPACE));

    // Everything is loaded before the capture.
    std::memset(image, 0, STRIPS * sizeof(Strip));
    TRY(cudaMemsetAsync(held, 0, ACTUATORS * sizeof(float), urgent));
    TRY(submit(calibration, matrix, limit));
    TRY(cudaStreamSynchronize(urgent));

    cudaGraph_t graph;
    TRY(cudaStreamBeginCapture(urgent, cudaStreamCaptureModeThreadLocal));
    int submitted = submit(calibration, matrix, limit), ended = cudaStreamEndCapture(urgent, &graph);
    TRY(submitted ? submitted : ended);
    TRY(cudaGraphInstantiateWithFlags(&frame, graph, 0));
    TRY(cudaGraphDestroy(graph));
    TRY(cudaGraphUpload(frame, urgent));
    return cudaStreamSynchronize(urgent);
}

// Runs `count` frames from commands of 0, and writes each one's commands and microseconds.
PEER run(cudaStream_t, const Strip *images, int count, float *log, float *times) {
    using Clock = std::chrono::steady_clock;
    TRY(cudaMemsetAsync(held, 0, ACTUATORS * sizeof(float), urgent));
    TRY(cudaStreamSynchronize(urgent));
    for (int number = 0; number < count; ++number) {
        auto start = Clock::now();
        std::memcpy(image, images + number % IMAGES * STRIPS, STRIPS * sizeof(Strip));
        TRY(cudaGraphLaunch(frame, urgent));
        TRY(cudaStreamSynchronize(urgent));
        times[number] = std::chrono::duration<float, std::micro>(Clock::now() - start).count();
        std::memcpy(log + size_t(number) * ACTUATORS, commands, ACTUATORS * sizeof(float));
    }
    return 0;
}

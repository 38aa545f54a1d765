// Frames of 4 KiB from host to host, each of which is multiplied by a gain of its own.
//
// Each function runs `count` frames in the stream `on`, checks them, and writes their microseconds.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "peer.cuh"

namespace {

constexpr int LEN = 1024, PACKETS = LEN / 4, WORDS = LEN / 2, SLOTS = 4;
constexpr uint64_t BLANK = 0xfff7a5c3ffb1b4d2;
// Every wait, on either side, gives up after this.
constexpr uint64_t PATIENCE_NS = 5'000'000'000;
constexpr int WRONG = -1, SILENT = -2;

using Clock = std::chrono::steady_clock;

// A frame's data, and then its gain and its number. The words are blank until they are written.
struct alignas(128) Message {
    uint64_t words[WORDS];
    uint64_t gain, number;
};

struct Pinned {
    alignas(128) float input[LEN], output[LEN];
    Message requests[SLOTS], replies[SLOTS];
};

Pinned *pinned;
float4 *on_device;

int prepare() {
    if (pinned) return 0;
    TRY(cudaMalloc(&on_device, 2 * sizeof pinned->input));
    return cudaHostAlloc(&pinned, sizeof *pinned, cudaHostAllocMapped);
}

struct Patience {
    Clock::time_point end = Clock::now() + std::chrono::nanoseconds(PATIENCE_NS);
    unsigned spins = 0;

    bool is_out() { return ++spins % 65536 == 0 && Clock::now() > end; }
};

// Times `frame(number, gain)`, which must fill `output` from `input`.
template <class Frame> int run(int count, float *times, float *input, const float *output, Frame frame) {
    for (int number = 1; number <= count; ++number) {
        float gain = 1 + number % 16;
        for (int i = 0; i < LEN; ++i) input[i] = (number * 31 + i) & 4095;
        auto start = Clock::now();
        TRY(frame(number, gain));
        times[number - 1] = std::chrono::duration<float, std::micro>(Clock::now() - start).count();
        int wrong = 0;
        for (int i = 0; output && i < LEN; ++i) wrong |= output[i] != input[i] * gain;
        if (wrong) return WRONG;
    }
    return 0;
}

__device__ float4 times_gain(float4 x, float gain) { return {x.x * gain, x.y * gain, x.z * gain, x.w * gain}; }

__global__ void scale(const float4 *input, float gain, float4 *output) {
    output[threadIdx.x] = times_gain(input[threadIdx.x], gain);
}

__device__ uint64_t now() {
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__global__ void ring_back(volatile uint64_t *in, volatile uint64_t *out, int count) {
    uint64_t end = now() + PATIENCE_NS;
    for (int number = 1; number <= count; ++number) {
        while (*in != number) {
            if (now() > end) return;
        }
        *out = number;
    }
}

// Each thread polls 16 bytes until they are no longer blank. No frame here has the blank among its
// data, so this needs no second way for that, and no way to be stopped.
__global__ void serve(Message *requests, Message *replies, int count) {
    __shared__ float gain;
    uint64_t end = now() + PATIENCE_NS;
    for (int number = 1; number <= count; ++number) {
        union { uint64_t words[2]; float4 values; } packet;
        const uint64_t *from = requests[number % SLOTS].words + 2 * threadIdx.x;
        do {
            asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
                         : "=l"(packet.words[0]), "=l"(packet.words[1]) : "l"(from) : "memory");
            if (now() > end) return;
        } while (packet.words[0] == BLANK || packet.words[1] == BLANK);
        if (threadIdx.x == PACKETS) gain = packet.values.x;
        __syncthreads();
        if (threadIdx.x < PACKETS) {
            packet.values = times_gain(packet.values, gain);
            asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};"
                         :: "l"(replies[number % SLOTS].words + 2 * threadIdx.x), "l"(packet.words[0]), "l"(packet.words[1]) : "memory");
        }
        __syncthreads();
    }
}

void blank(int number) {
    for (Message *message : {&pinned->requests[number % SLOTS], &pinned->replies[number % SLOTS]}) {
        for (uint64_t &word : message->words) word = BLANK;
        message->gain = message->number = BLANK;
    }
}

// Copies the reply's lines whose bits are set, and returns the bits of those that are still blank.
#ifdef __x86_64__
__attribute__((target("avx2")))
#endif
uint64_t gather(float *output, const uint64_t *reply, uint64_t wanted) {
    typedef uint64_t Half __attribute__((vector_size(32), may_alias));
    uint64_t missing = 0;
    for (uint64_t bits = wanted; bits; bits &= bits - 1) __builtin_prefetch(reply + 8 * __builtin_ctzll(bits));
    for (uint64_t bits = wanted; bits; bits &= bits - 1) {
        int line = __builtin_ctzll(bits);
        auto *from = reinterpret_cast<const volatile Half *>(reply) + 2 * line;
        Half low = from[0], high = from[1], *to = reinterpret_cast<Half *>(output) + 2 * line;
        to[0] = low, to[1] = high;
        auto equal = (low == BLANK) | (high == BLANK);
#ifdef __x86_64__
        missing |= uint64_t(_mm256_movemask_epi8(__m256i(equal)) != 0) << line;
#else
        missing |= uint64_t((equal[0] | equal[1] | equal[2] | equal[3]) != 0) << line;
#endif
    }
    return missing;
}

} // namespace

// The input is already in pinned memory, and the output stays there.
PEER copied(cudaStream_t, cudaStream_t on, int count, float *times) {
    TRY(prepare());
    return run(count, times, pinned->input, pinned->output, [&](int, float gain) -> int {
        TRY(cudaMemcpyAsync(on_device, pinned->input, sizeof pinned->input, cudaMemcpyHostToDevice, on));
        scale<<<1, PACKETS, 0, on>>>(on_device, gain, on_device + PACKETS);
        TRY(cudaMemcpyAsync(pinned->output, on_device + PACKETS, sizeof pinned->output, cudaMemcpyDeviceToHost, on));
        return cudaStreamSynchronize(on);
    });
}

PEER zero_copy(cudaStream_t, cudaStream_t on, int count, float *times) {
    TRY(prepare());
    return run(count, times, pinned->input, pinned->output, [&](int, float gain) -> int {
        scale<<<1, PACKETS, 0, on>>>(reinterpret_cast<float4 *>(pinned->input), gain, reinterpret_cast<float4 *>(pinned->output));
        return cudaStreamSynchronize(on);
    });
}

// One word each way, and no data.
PEER doorbell(cudaStream_t, cudaStream_t on, int count, float *times) {
    TRY(prepare());
    volatile uint64_t *in = &pinned->requests[0].number, *out = &pinned->replies[0].number;
    *in = *out = 0;
    ring_back<<<1, 1, 0, on>>>(in, out, count);
    Patience patience;
    int error = run(count, times, pinned->input, nullptr, [&](int number, float) {
        *in = number;
        while (*out != number) {
            if (patience.is_out()) return SILENT;
        }
        return 0;
    });
    TRY(cudaStreamSynchronize(on));
    return error;
}

PEER resident(cudaStream_t, cudaStream_t on, int count, float *times) {
    TRY(prepare());
    for (int slot = 0; slot < SLOTS; ++slot) blank(slot);
    serve<<<1, PACKETS + 1, 0, on>>>(pinned->requests, pinned->replies, count);
    alignas(64) float input[LEN], output[LEN];
    Patience patience;
    int error = run(count, times, input, output, [&](int number, float gain) {
        Message &request = pinned->requests[number % SLOTS];
        uint64_t word = 0;
        std::memcpy(&word, &gain, sizeof gain);
        std::memcpy(request.words, input, sizeof input);
        request.gain = word, request.number = number;
        std::atomic_signal_fence(std::memory_order_seq_cst);
#ifdef __x86_64__
        for (int i = 0; i <= WORDS; i += 8) asm volatile("cldemote (%0)" :: "r"(request.words + i) : "memory");
#endif
        blank(number + 2);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        const uint64_t *reply = pinned->replies[number % SLOTS].words;
        for (uint64_t missing = ~0ull; missing;) {
            if (static_cast<const volatile uint64_t *>(reply)[8 * __builtin_ctzll(missing)] != BLANK) {
                missing = gather(output, reply, missing);
            }
            if (patience.is_out()) return SILENT;
        }
        return 0;
    });
    TRY(cudaStreamSynchronize(on));
    return error;
}

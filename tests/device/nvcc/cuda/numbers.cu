// The math library, narrow floats and integer intrinsics.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "common.cuh"

// From 1/64 to 4, in steps that every format of 16 bits or more holds.
__device__ inline float argument(unsigned word) { return (word % 256 + 1) / 64.0f; }

KERNEL(singles) {
    Row row(out);
    const float x = argument(in[2 * thread()]), y = argument(in[2 * thread() + 1]);
    for (float result : {sinf(x), expf(x), logf(x), powf(x, y), tanhf(x), atan2f(x, y), erff(x), cbrtf(x), sqrtf(x),
                         rsqrtf(x), x / y, hypotf(x, y), __sinf(x), __expf(x), __fdividef(x, y), roundf(x)})
        row.single(result);
}

KERNEL(doubles) {
    Row row(out);
    const double x = argument(in[2 * thread()]), y = argument(in[2 * thread() + 1]);
    for (double result : {sin(x), cos(x * 1e22), exp(x), log(x), pow(x, y), sqrt(x), rsqrt(x), x / y, fmod(x, y), atan(x)})
        row.real(result);
}

template <class Half, class Pair> __device__ void arithmetic(Row& row, Half x, Half y, Pair xy, Pair yx) {
    const Pair product = __hmul2(xy, xy + yx), most = __hmax2(xy, __hneg2(yx));
    for (Half result : {x + y, x * y, x / y, hsqrt(x), hexp(x), product.x, product.y, most.y, x < y ? x : y})
        row.single(result);
}

KERNEL(halves) {
    Row row(out);
    const float x = argument(in[2 * thread()]), y = argument(in[2 * thread() + 1]);
    arithmetic<__half>(row, x, y, __floats2half2_rn(x, y), __floats2half2_rn(y, x));
    arithmetic<__nv_bfloat16>(row, x, y, __floats2bfloat162_rn(x, y), __floats2bfloat162_rn(y, x));
    row.single(float(__nv_fp8_e4m3(x)));
    row.single(float(__nv_fp8_e5m2(x)));
}

KERNEL(integers) {
    Row row(out);
    const unsigned a = in[2 * thread()], b = in[2 * thread() + 1];
    const unsigned long long wide = (unsigned long long)a << 32 | b;
    for (unsigned result : {unsigned(__popcll(wide)), unsigned(__ffs(a << 5)), __brev(a), __umulhi(a, b),
                            __byte_perm(a, b, 0x5140), __funnelshift_l(a, b, 7), __dp4a(a, b, 1u), __vadd2(a, b),
                            __vaddus4(a, b), __vabsdiffu4(a, b), __vsadu4(a, b), __vmaxs2(a, b), __vcmpltu4(a, b),
                            __vimax3_u16x2(a, b, 0x80008000)})
        row.word(result);
    row.wide(wide / (b % 1000 + 1));
    row.wide(((unsigned __int128)wide * wide) >> 40);
}

// CUB's warp and block primitives, and cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "common.cuh"

namespace cg = cooperative_groups;

// A primitive with shared memory of its own.
template <class Primitive> __device__ Primitive make() {
    __shared__ typename Primitive::TempStorage storage;
    return Primitive(storage);
}

template <class Primitive, int Lanes> __device__ Primitive make_for_warp() {
    __shared__ typename Primitive::TempStorage storage[BLOCK / Lanes];
    return Primitive(storage[threadIdx.x / Lanes]);
}

KERNEL(cub_warps) {
    Row row(out);
    const unsigned x = in[thread()], lane = threadIdx.x % 32;
    const unsigned sum = make_for_warp<cub::WarpReduce<unsigned>, 32>().Sum(x);
    const float small = make_for_warp<cub::WarpReduce<float, 8>, 8>().Sum(x % 100);
    const auto wide = make_for_warp<cub::WarpReduce<unsigned long long>, 32>().Sum(x, 20);
    const int segment = make_for_warp<cub::WarpReduce<int>, 32>().HeadSegmentedSum(x % 100, lane % 5 == 0);
    row.word(lane == 0 ? sum : 0);
    row.word(lane % 8 == 0 ? small : 0);
    row.wide(lane == 0 ? wide : 0);
    row.word(lane % 5 == 0 ? segment : 0);

    unsigned before;
    double through;
    make_for_warp<cub::WarpScan<unsigned>, 32>().ExclusiveSum(x, before);
    make_for_warp<cub::WarpScan<double, 16>, 16>().InclusiveSum(x, through);
    row.word(before);
    row.wide(through);
}

KERNEL(cub_blocks) {
    Row row(out);
    const unsigned x = in[thread()];
    const unsigned sum = make<cub::BlockReduce<unsigned, BLOCK>>().Sum(x);
    const int most = make<cub::BlockReduce<int, BLOCK, cub::BLOCK_REDUCE_RAKING>>().Reduce(int(x), cuda::maximum<>());
    row.word(threadIdx.x == 0 ? sum : 0);
    row.word(threadIdx.x == 0 ? most : 0);

    unsigned before, total, through;
    make<cub::BlockScan<unsigned, BLOCK>>().ExclusiveSum(x, before, total);
    make<cub::BlockScan<unsigned, BLOCK, cub::BLOCK_SCAN_WARP_SCANS>>().InclusiveSum(x, through);
    row.word(before), row.word(total), row.word(through);

    unsigned bit[1] = {x & 1}, head[1];
    make<cub::BlockDiscontinuity<unsigned, BLOCK>>().FlagHeads(head, bit, cuda::std::not_equal_to<>());
    row.word(head[0]);
}

KERNEL(cub_tiles) {
    Row row(out);
    __shared__ unsigned stored[2 * BLOCK], counts[BLOCK];
    const unsigned* tile = in + blockIdx.x * 2 * BLOCK;
    unsigned items[2], wide[2];
    make<cub::BlockLoad<unsigned, BLOCK, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>>().Load(tile, items, 100, 7);
    make<cub::BlockLoad<unsigned, BLOCK, 2, cub::BLOCK_LOAD_VECTORIZE>>().Load(tile, wide);
    row.word(items[0]), row.word(items[1]);

    // The store transposes the items that it is given.
    unsigned copy[2] = {wide[0], wide[1]};
    make<cub::BlockStore<unsigned, BLOCK, 2, cub::BLOCK_STORE_TRANSPOSE>>().Store(stored, copy);
    __syncthreads();
    row.word(stored[2 * BLOCK - 1 - threadIdx.x]);

    make<cub::BlockExchange<unsigned, BLOCK, 2>>().BlockedToStriped(wide, items);
    row.word(items[0]), row.word(items[1]);

    unsigned char bins[2] = {(unsigned char)(wide[0] % BLOCK), (unsigned char)(wide[1] % BLOCK)};
    make<cub::BlockHistogram<unsigned char, BLOCK, 2, BLOCK, cub::BLOCK_HISTO_ATOMIC>>().Histogram(bins, counts);
    __syncthreads();
    row.word(counts[threadIdx.x]);

    int keys[2] = {int(wide[0]), int(wide[1])};
    unsigned short places[2] = {(unsigned short)(2 * threadIdx.x), (unsigned short)(2 * threadIdx.x + 1)};
    make<cub::BlockRadixSort<int, BLOCK, 2, unsigned short>>().Sort(keys, places);
    row.word(keys[0]), row.word(keys[1]), row.word(places[0]), row.word(places[1]);
}

KERNEL(groups) {
    Row row(out);
    const unsigned x = in[thread()];
    __shared__ cg::block_tile_memory<BLOCK> scratch;
    const auto block = cg::this_thread_block(scratch);
    const auto warp = cg::tiled_partition<32>(block);
    const auto eight = cg::tiled_partition<8>(warp);
    row.word(cg::reduce(warp, x, cg::plus<unsigned>()));
    row.word(cg::reduce(eight, float(x % 100), cg::greater<float>()));
    row.word(cg::inclusive_scan(eight, x));
    row.word(eight.shfl(x, 3));
    row.word(eight.ballot(x & 1));
    row.word(warp.match_any(x % 3));
    const auto alike = cg::labeled_partition(warp, x % 3);
    row.word(alike.thread_rank());
    row.word(cg::reduce(alike, x, cg::bit_xor<unsigned>()));
    row.word(cg::reduce(cg::tiled_partition<BLOCK>(block), x, cg::plus<unsigned>()));
    row.word(__syncthreads_count(x & 1));
    unsigned calls = 0;
    cg::invoke_one(eight, [&] { calls = 1; });
    row.word(cg::reduce(warp, calls, cg::plus<unsigned>()));
}

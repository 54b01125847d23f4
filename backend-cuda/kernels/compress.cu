// Copies the values where an expression is true.
//
// A block owns one tile, and each warp a stretch of that, which it takes 32 at a time. A thread keeps only one bit for
// each of its elements, so tiles are large and many fit a multiprocessor while they wait for the chain to bring the
// count of what precedes them.
#include "expression.cuh"
#include "chain.cuh"

static_assert(RANK == 1 && WIDTH == 1 && OWN <= 64 && OWN % DEPTH == 0);

KERNEL(THREADS) compress(const Expression keep, const Operand<1> values, const i64 tiles, u64* books, T* out,
                         const i64 capacity) {
    const Chain<fold::Sum<i64>, THREADS> chain(books, tiles);
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const i64 first = chain.tile * THREADS * OWN + warp * 32 * OWN + lane;
    const int left = smaller<i64>(32 * OWN, keep.length - first);

    u64 kept = 0;
    _Pragma("unroll 1") for (int start = 0; start < OWN; start += DEPTH) {
        Loaded loaded[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            loaded[k] = keep.load({first + 32 * (start + k)}, 32 * (start + k) < left);
        u32 bits = 0;
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (32 * (start + k) < left && keep.compute(loaded[k], {first + 32 * (start + k)}).at[0]) bits |= 1 << k;
        kept |= u64(bits) << start;
    }
    u32 count = __popcll(kept);
    UNROLLED for (int step = 1; step < 32; step *= 2) count += __shfl_xor_sync(WHOLE_WARP, count, step);

    const i64 before = chain.before_warp(count);
    const int room = smaller<i64>(32 * OWN, capacity - before);
    out += before;
    int next = 0;
    _Pragma("unroll 1") for (int start = 0; start < OWN; start += DEPTH, kept >>= DEPTH) {
        T own[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (u32(kept) >> k & 1) own[k] = *values.locate<const T>({first + 32 * (start + k)});
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const u32 votes = __ballot_sync(WHOLE_WARP, u32(kept) >> k & 1);
            const int place = next + __popc(votes & ((1u << lane) - 1));
            if (u32(kept) >> k & 1 && place < room) out[place] = own[k];
            next += __popc(votes);
        }
    }
}

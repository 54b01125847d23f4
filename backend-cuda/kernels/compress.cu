// Stream compaction: copies the values at which the expression `keep` is true, in order, up to `capacity` of them.
// Without values, it writes the positions, as `i64`.
//
// A block owns one tile, and each warp a segment of that, which it takes 32 elements at a time. A thread keeps only one
// bit for each of its elements, so tiles are large, and many fit a multiprocessor while they wait for the chained scan
// to bring the count of the earlier tiles.
#include "expression.cuh"
#include "chain.cuh"

static_assert(RANK == 1 && WIDTH == 1 && PER_THREAD <= 64 && PER_THREAD % DEPTH == 0);

template <class V> DEVICE V value_at(const StridedArray<1>& values, i64 position) {
    if constexpr (is_same<V, i64>)
        if (!values.data) return position;
    return *values.locate<const V>(Point<1>{position});
}

KERNEL(THREADS) compress(const Expression keep, const StridedArray<1> values, const i64 tiles, u64* chain_state,
                         T* out, const i64 capacity) {
    const Chain<fold::Sum<i64>, THREADS> chain(chain_state, tiles);
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const i64 first = chain.tile * THREADS * PER_THREAD + warp * 32 * PER_THREAD + lane;
    const int left = smaller<i64>(32 * PER_THREAD, keep.length - first);

    u64 kept = 0;
    _Pragma("unroll 1") for (int start = 0; start < PER_THREAD; start += DEPTH) {
        const auto point = [&](int k) { return Position{Index(first + 32 * (start + k))}; };
        Loaded loaded[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) loaded[k] = keep.load(point(k), 32 * (start + k) < left);
        u32 bits = 0;
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (32 * (start + k) < left && keep.compute(loaded[k], point(k)).at[0]) bits |= 1 << k;
        kept |= u64(bits) << start;
    }
    u32 count = __popcll(kept);
    UNROLLED for (int step = 1; step < 32; step *= 2) count += __shfl_xor_sync(WHOLE_WARP, count, step);

    const i64 before = chain.before_warp(count);
    const int room = smaller<i64>(32 * PER_THREAD, capacity - before);
    out += before;
    int next = 0;
    _Pragma("unroll 1") for (int start = 0; start < PER_THREAD; start += DEPTH, kept >>= DEPTH) {
        T selected[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (u32(kept) >> k & 1) selected[k] = value_at<T>(values, first + 32 * (start + k));
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const u32 votes = __ballot_sync(WHOLE_WARP, u32(kept) >> k & 1);
            const int place = next + __popc(votes & ((1u << lane) - 1));
            if (u32(kept) >> k & 1 && place < room) out[place] = selected[k];
            next += __popc(votes);
        }
    }
}

// Starts and prunes the candidate lists of `lists.cuh`, and filters dot products that cuBLAS has written to memory.
//
// The host alternates between filtering a growing range of rows and pruning, so that the thresholds fall early.
#include "layout.cuh"
#include "lists.cuh"
#include "select.cuh"

KERNEL(THREADS) start_lists(const Lists lists, const i64 queries, const f32* ceilings) {
    const i64 query = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (query >= queries) return;
    lists.counts[query] = 0;
    lists.thresholds[query] = ceilings ? ceilings[query] : highest<f32>();
}

using Halves = Pack<f16, WIDTH>;

// `products` is [queries][packs], for the rows from `first_row` on. A thread owns a pack's rows, and a block QUERIES
// queries.
KERNEL(THREADS) filter_products(const Halves* products, const i64 packs, const i64 first_row, const Scoring scoring,
                                const Lists lists) {
    constexpr int LOADS = 8;
    __shared__ Query queries[QUERIES];
    const i64 pack = i64(blockIdx.x) * THREADS + threadIdx.x, first_query = i64(blockIdx.y) * QUERIES;
    if (threadIdx.x < QUERIES) queries[threadIdx.x] = scoring.query(first_query + threadIdx.x, lists);
    __syncthreads();
    if (pack >= packs) return;

    const i64 row = first_row + pack * WIDTH;
    f32 offsets[WIDTH], lengths[WIDTH];
    UNROLLED for (int i = 0; i < WIDTH; ++i) offsets[i] = scoring.offsets[row + i];
    UNROLLED for (int i = 0; i < WIDTH; ++i) lengths[i] = scoring.row_lengths[row + i];
    products += first_query * packs + pack;
    const int count = smaller<i64>(QUERIES, scoring.queries - first_query);
    _Pragma("unroll 1") for (int first = 0; first < count; first += LOADS) {
        Halves loaded[LOADS];
        UNROLLED for (int k = 0; k < LOADS; ++k) loaded[k] = products[smaller(first + k, count - 1) * packs];
        UNROLLED for (int k = 0; k < LOADS; ++k) {
            Query query = queries[first + k];
            f32 scores[WIDTH];
            UNROLLED for (int i = 0; i < WIDTH; ++i)
                scores[i] = query.score(loaded[k].at[i].widened(), lengths[i], offsets[i]);
            const auto score_at = [&](int i) { return scores[i]; };
            lists.offer<WIDTH>(first_query + first + k, query.threshold, score_at, [&](int i) { return row + i; });
        }
    }
}

// A block owns a query, and moves the `wanted` best entries of its list to `kept`. The last launch also fills
// `indices`.
KERNEL(THREADS) prune_lists(const Lists lists, const Entries kept, const i64 wanted, i32* indices) {
    const i64 query = blockIdx.x, start = query * lists.capacity;
    const bool has_overflowed = lists.counts[query] > lists.capacity;
    const u32 count = has_overflowed ? 0 : lists.counts[query], kept_count = smaller<u32>(count, wanted);
    const Row list = {lists.entries.scores + start, int(count), false};
    f32 worst = lowest<f32>();
    const Cut best = count > wanted ? list.find_cut(wanted) : Cut{0, LAST_KEY, count};
    list.collect(best, kept_count, [&](u32 number, int place) {
        worst = fmax(worst, kept.scores[start + number] = list.values[place]);
        kept.rows[start + number] = lists.entries.rows[start + place];
        if (indices) indices[query * wanted + number] = lists.entries.rows[start + place];
    });
    for (i64 number = kept_count + threadIdx.x; indices && number < wanted; number += THREADS)
        indices[query * wanted + number] = -1;

    __shared__ f32 warp_worsts[WARPS];
    UNROLLED for (int step = 1; step < 32; step *= 2) worst = fmax(worst, __shfl_xor_sync(WHOLE_WARP, worst, step));
    if (threadIdx.x % 32 == 0) warp_worsts[threadIdx.x / 32] = worst;
    __syncthreads();
    if (threadIdx.x != 0) return;
    UNROLLED for (const f32 other : warp_worsts) worst = fmax(worst, other);
    lists.counts[query] = kept_count;
    if (kept_count == wanted) lists.thresholds[query] = fmin(lists.thresholds[query], worst);
}

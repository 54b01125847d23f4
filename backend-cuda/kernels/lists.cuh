// Candidate lists for nearest neighbours: for each query, the rows that score lowest so far, and a threshold that no
// other row is below.
//
// A filter kernel appends the rows that score below the threshold. `prune_lists` cuts a list to its best rows, and
// lowers the threshold to the worst of those. A list that overflows has lost rows, and gets a threshold of −∞, which
// proves nothing. The order within a list depends on the order of atomics, but that affects only which of equal scores
// are kept.
#pragma once
#include "prelude.cuh"

// Each array is [queries][capacity].
struct Entries {
    f32* scores;
    u32* rows;
};

struct Lists {
    u32* counts;
    f32* thresholds;
    i64 capacity;
    Entries entries;

    // Appends those of `scores` that are below `threshold`. `row_at` gives the row for each.
    template <int N, class RowAt>
    DEVICE void offer(i64 query, const f32 (&scores)[N], f32 threshold, RowAt row_at) const {
        f32 best = threshold;
        UNROLLED for (const f32 score : scores) best = fmin(best, score);
        if (!(best < threshold)) return;
        u32 passing = 0;
        UNROLLED for (const f32 score : scores) passing += score < threshold;
        const u32 first = atomicAdd(&counts[query], passing);
        if (first + passing > capacity) return;
        i64 place = query * capacity + first;
        UNROLLED for (int i = 0; i < N; ++i) {
            if (!(scores[i] < threshold)) continue;
            entries.scores[place] = scores[i];
            entries.rows[place++] = row_at(i);
        }
    }
};

// A query's coefficients in the score, and its threshold.
struct alignas(16) Query {
    f32 factor, term, threshold;

    DEVICE f32 score(f32 product, f32 row_length, f32 offset) const {
        return fma(fma(product, factor, term), row_length, offset);
    }
};

struct Scoring {
    const f32 *offsets, *row_lengths, *query_lengths;
    i64 queries;
    // A cosine is at most this much above the product of two directions, which are 2^7 long.
    f64 slack;

    // A query past the last accepts no row.
    DEVICE Query query(i64 number, const Lists& lists) const {
        if (number >= queries) return {0, 0, lowest<f32>()};
        return {-query_lengths[number] * 0x1p-14f, -query_lengths[number] * f32(slack), lists.thresholds[number]};
    }
};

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

    // Appends those of N scores that are below `threshold`. `score_at` and `row_at` give each score and its row.
    template <int N, class ScoreAt, class RowAt>
    DEVICE void offer(i64 query, f32& threshold, ScoreAt score_at, RowAt row_at) const {
        f32 best = threshold;
        UNROLLED for (int i = 0; i < N; ++i) best = fmin(best, score_at(i));
        if (!(best < threshold)) return;
        u32 passing = 0;
        UNROLLED for (int i = 0; i < N; ++i) passing += score_at(i) < threshold;
        const u32 first = atomicAdd(&counts[query], passing);
        if (first + passing > capacity) {
            threshold = thresholds[query] = lowest<f32>();
            return;
        }
        f32* scores = entries.scores + query * capacity + first;
        u32* rows = entries.rows + query * capacity + first;
        u32 place = 0;
        UNROLLED for (int i = 0; i < N; ++i) {
            if (!(score_at(i) < threshold)) continue;
            scores[place] = score_at(i);
            rows[place++] = row_at(i);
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

// Balances an N × N matrix by an exact similarity transform, in the steps of ndkeel's `Balance`, which explains them.
//
// Lane i owns row and column i. Scales are held as exponents, or levels, and applied only at the end.
#pragma once
#include "team.cuh"

static_assert(TEAM >= N);

// A matrix in shared memory. The odd stride spreads a column over the banks.
struct Square {
    T cells[N][N | 1];
    DEVICE T& operator()(int row, int column) { return cells[row][column]; }
};

// The level of zero. Sums of levels that include it stay below half of it, and all others above.
constexpr int NO_LEVEL = -(1 << 22);

template <class V> DEVICE int level_of(V x) { return larger_part(x) == 0 ? NO_LEVEL : ilogb(larger_part(x)); }

struct Balance {
    // Element [i, j] of the result is a[origin of i, origin of j] 2^(level of j − level of i − exponent).
    int level = 0, exponent = 0;

    // Writes the balanced copy of `given` to `a`, and each row's origin to `origins`.
    DEVICE Balance(Square& given, Square& a, int* origins) : a(a) {
        const int place = isolate(given);
        if (lane < N) origins[place] = lane;
        Team::sync();
        OUTER_LOOP for (int i = 0; i < N && lane < N; ++i) a(i, lane) = given(origins[i], origins[lane]);
        Team::sync();
        follow_strongest_pairs();
        OUTER_LOOP for (int sweeps = 0; sweeps < MAX_SWEEPS && sweep(); ++sweeps) {}
        scale_down_border();
        exponent = peak([](int) { return true; });
        if (exponent < NO_LEVEL / 2) exponent = 0;
        OUTER_LOOP for (int i = 0; i < N; ++i) {
            const int shift = level - Team::broadcast(level, i) - exponent;
            if (lane < N) a(i, lane) = times_power_of_two(a(i, lane), shift);
        }
        Team::sync();
    }

private:
    // A few sweeps nearly always suffice, and one that is left out costs only some balance.
    enum { MAX_SWEEPS = 200, MAX_EXCESS = 20, HEADROOM = 32 };

    Square& a;
    const int lane = Team::lane();
    // The inner block, outside which the matrix is triangular.
    int first = 0, end = N;

    DEVICE bool is_inner(int index) const { return first <= index && index < end; }

    // The size of an element of the inner block times 2^shift, with room for sums. This lane must be one of i and j.
    DEVICE Real size(int i, int j, int shift) const {
        return is_inner(lane) ? scalbn(larger_part(a(i, j)), shift - HEADROOM) : 0;
    }

    // The highest level, as scaled so far, among the rows that `counts` picks in each lane's column.
    template <class Counts> DEVICE int peak(Counts counts) const {
        int highest = NO_LEVEL;
        OUTER_LOOP for (int i = 0; i < N; ++i) {
            const int shift = level - Team::broadcast(level, i);
            if (lane < N && counts(i)) highest = max(highest, level_of(a(i, lane)) + shift);
        }
        return Team::largest(highest);
    }

    // Finds the inner block, and returns the place to which this lane's row and column go.
    DEVICE int isolate(Square& given) {
        u32 in_row = 0, in_column = 0, inner = ~0u >> (32 - N);
        OUTER_LOOP for (int j = 0; j < N && lane < N; ++j) {
            in_row |= u32(j != lane && larger_part(given(lane, j)) != 0) << j;
            in_column |= u32(j != lane && larger_part(given(j, lane)) != 0) << j;
        }
        int place = 0;
        while (first < end) {
            const u32 rows = Team::where(!(in_row & inner)) & inner;
            const u32 columns = Team::where(!(in_column & inner)) & inner;
            if (!(rows | columns)) break;
            const int isolated = rows ? 31 - __clz(rows) : __ffs(columns) - 1, target = rows ? --end : first++;
            if (lane == isolated) place = target;
            inner ^= 1u << isolated;
        }
        return inner >> lane & 1 ? first + __popc(inner & ((1u << lane) - 1)) : place;
    }

    DEVICE void follow_strongest_pairs() {
        bool is_outside = is_inner(lane);
        int strength = NO_LEVEL / 2;
        Real even_level = 0;
        OUTER_LOOP for (int joined = first; joined < end; ++joined) {
            const int next = Team::largest((is_outside ? strength : NO_LEVEL) * 32 + lane) & 31;
            const Real parent = Team::broadcast(even_level, next);
            is_outside &= lane != next;
            if (!is_outside) continue;
            const Real to = larger_part(a(lane, next)), from = larger_part(a(next, lane));
            const int link = level_of(to) + level_of(from);
            if (link > strength) strength = link, even_level = parent + (log2(to) - log2(from)) / 2;
        }
        const int tried = rint(even_level);
        Real gain = 0;
        OUTER_LOOP for (int i = first; i < end; ++i)
            gain += size(i, lane, 0) / 2 - size(i, lane, tried - Team::broadcast(tried, i));
        if (Team::sum(gain) > 0) level = tried;
    }

    DEVICE bool sweep() {
        bool has_changed = false;
        OUTER_LOOP for (int i = first; i < end; ++i) {
            const int shift = level - Team::broadcast(level, i);
            const Real row = Team::sum(size(i, lane, shift)), column = Team::sum(size(lane, i, -shift));
            const Real imbalance = log2(row) - log2(column);
            const int step = isfinite(imbalance) ? rint(imbalance / 2) : 0;
            if (!(scalbn(column, step) + scalbn(row, -step) < 0.95 * (column + row))) continue;
            if (lane == i) level += step;
            has_changed = true;
        }
        return has_changed;
    }

    DEVICE void scale_down_border() {
        const int allowed = MAX_EXCESS + peak([&](int i) { return i == lane || (is_inner(i) && is_inner(lane)); });
        if (allowed < NO_LEVEL / 2) return;
        OUTER_LOOP for (int j = end; j < N; ++j) {
            const int highest = Team::largest(first <= lane && lane < j ? level_of(a(lane, j)) - level : NO_LEVEL);
            if (lane == j) level -= max(highest - allowed, 0);
        }
        OUTER_LOOP for (int i = first - 1; i >= 0; --i) {
            const int highest = Team::largest(i < lane && lane < N ? level_of(a(i, lane)) + level : NO_LEVEL);
            if (lane == i) level += max(highest - allowed, 0);
        }
    }
};

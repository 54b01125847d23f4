// TEAM threads of one warp that work on one matrix, or one column. The instance defines TEAM, which may be 1,
// and IS_LONG.
#pragma once
#include "field.cuh"

// A lone thread gains from straight-line code; for a team it would only be long, unless its columns are (IS_LONG).
constexpr int UNROLL = TEAM == 1 ? 32 : IS_LONG ? 4 : 1;
#define STEPS _Pragma("unroll UNROLL")
// The innermost loops are short enough to unroll in either case.
constexpr int INNER_UNROLL = TEAM == 1 ? 32 : 8;
#define INNER _Pragma("unroll INNER_UNROLL")
// The indices in first..end that fall to this thread.
#define SHARE(i, first, end) STEPS for (int i = (first) + Team::lane(); i < (end); i += TEAM)

template <class V> DEVICE void swap(V& a, V& b) {
    const V kept = a;
    a = b;
    b = kept;
}

struct Team {
    DEVICE static int member() { return threadIdx.x / TEAM; }
    DEVICE static int lane() { return TEAM == 1 ? 0 : threadIdx.x % TEAM; }
    DEVICE static u32 mask() { return ~0u >> (32 - TEAM) << (threadIdx.x % 32 - lane()); }

    DEVICE static void sync() {
        if constexpr (TEAM > 1) __syncwarp(mask());
    }

    // These give every lane the same bits, so that all take the same branches.
    DEVICE static Real sum(Real x) {
        UNROLLED for (int step = TEAM / 2; step > 0; step /= 2) x += __shfl_xor_sync(mask(), x, step);
        return x;
    }

    DEVICE static Complex<Real> sum(Complex<Real> z) { return {sum(z.re), sum(z.im)}; }

    // Leaves the largest value, and the lowest index that has it. `value` must not be NaN.
    DEVICE static void find_largest(Real& value, int& index) {
        UNROLLED for (int step = TEAM / 2; step > 0; step /= 2) {
            const Real other = __shfl_xor_sync(mask(), value, step);
            const int other_index = __shfl_xor_sync(mask(), index, step);
            if (other > value || (other == value && other_index < index)) value = other, index = other_index;
        }
    }

    // Scales a matrix by a power of two so that its peak is near 1, and returns the exponent taken out.
    template <class M> DEVICE static int normalise(M& a) {
        Real peak = 0;
        int unused = 0;
        SHARE(i, 0, a.rows) STEPS for (int j = 0; j < a.columns; ++j) peak = fmax(peak, larger_part(a(i, j)));
        find_largest(peak, unused);
        const int exponent = exponent_of(peak);
        SHARE(i, 0, a.rows) STEPS for (int j = 0; j < a.columns; ++j) a(i, j) = times_power_of_two(a(i, j), -exponent);
        sync();
        return exponent;
    }
};

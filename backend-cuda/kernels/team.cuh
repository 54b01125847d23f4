// A team: TEAM threads of one warp that work on one matrix, or on one column. `instance.cuh` defines TEAM,
// LONG_COLUMNS, and ONE_THREAD, which is true for a TEAM of 1.
#pragma once
#include "field.cuh"

// How far loops are unrolled. A single thread gains from straight-line code. For a team that would only be long, except
// in the innermost loops and down long columns.
#if ONE_THREAD
#define OUTER_LOOP UNROLLED
#define INNER_LOOP UNROLLED
#else
constexpr int UNROLL = LONG_COLUMNS ? 4 : 1;
#define OUTER_LOOP _Pragma("unroll UNROLL")
#define INNER_LOOP _Pragma("unroll 4")
#endif
// A loop over first..end whose iterations are dealt out to the team's lanes.
#define FOR_TEAM(i, first, end) OUTER_LOOP for (int i = (first) + Team::lane(); i < (end); i += TEAM)

template <class V> DEVICE void swap(V& a, V& b) {
    const V kept = a;
    a = b;
    b = kept;
}

template <class V> DEVICE void swap_if(bool condition, V& a, V& b) {
    const V kept = a;
    a = condition ? b : a;
    b = condition ? kept : b;
}

DEVICE u32 leading_bits(f32 x) { return __float_as_uint(x); }
DEVICE u32 leading_bits(f64 x) { return __double2hiint(x); }

// WIDTH adjacent threads of one warp.
template <int WIDTH> struct Lanes {
    DEVICE static int index() { return threadIdx.x / WIDTH; }
    DEVICE static int lane() { return WIDTH == 1 ? 0 : threadIdx.x % WIDTH; }
    DEVICE static u32 mask() { return ~0u >> (32 - WIDTH) << (threadIdx.x % 32 - lane()); }

    DEVICE static void sync() {
        if constexpr (WIDTH > 1) __syncwarp(mask());
    }

    // The reductions give every lane the same bits, so that all take the same branches.
    DEVICE static Real sum(Real x) {
        UNROLLED for (int step = WIDTH / 2; step > 0; step /= 2) x += __shfl_xor_sync(mask(), x, step);
        return x;
    }

    DEVICE static Complex<Real> sum(Complex<Real> z) { return {sum(z.re), sum(z.im)}; }

    DEVICE static int largest(int x) {
        UNROLLED for (int step = WIDTH / 2; step > 0; step /= 2) x = max(x, __shfl_xor_sync(mask(), x, step));
        return x;
    }

    // A bit for each lane whose `condition` holds.
    DEVICE static u32 where(bool condition) {
        return (__ballot_sync(mask(), condition) & mask()) >> (threadIdx.x % 32 - lane());
    }

    DEVICE static int broadcast(int x, int from) { return __shfl_sync(mask(), x, from, WIDTH); }
    DEVICE static Real broadcast(Real x, int from) { return __shfl_sync(mask(), x, from, WIDTH); }
    DEVICE static Complex<Real> broadcast(Complex<Real> z, int from) {
        return {broadcast(z.re, from), broadcast(z.im, from)};
    }

    // Among the lanes for which `counts` holds, the first whose size is the largest to 15 bits, which is all that a
    // pivot needs. Size and lane then fit one word. Only an exact zero is taken for zero.
    template <class R> DEVICE static int lane_of_largest(R size, bool counts) {
        const u32 leading = leading_bits(size);
        u32 key = (counts ? (leading | 31) + (size == 0 ? 32 : 64) : 31) - lane();
#if __CUDA_ARCH__ >= 800
        if constexpr (WIDTH == 32) return 31 - __reduce_max_sync(~0u, key) % 32;
#endif
        UNROLLED for (int step = WIDTH / 2; step > 0; step /= 2) key = max(key, __shfl_xor_sync(mask(), key, step));
        return 31 - key % 32;
    }

    // Gives every lane the largest value, and the lowest index that has it. `value` must not be NaN.
    DEVICE static void find_largest(Real& value, int& index) {
        UNROLLED for (int step = WIDTH / 2; step > 0; step /= 2) {
            const Real other = __shfl_xor_sync(mask(), value, step);
            const int other_index = __shfl_xor_sync(mask(), index, step);
            if (other > value || (other == value && other_index < index)) value = other, index = other_index;
        }
    }
};

struct Team : Lanes<TEAM> {
    // Scales a matrix by a power of two so that its largest element is near 1, and returns the exponent removed.
    template <class M> DEVICE static int scale_to_unit(M& a) {
        Real max_abs = 0;
        int unused = 0;
        FOR_TEAM(i, 0, a.rows) OUTER_LOOP for (int j = 0; j < a.columns; ++j)
            max_abs = fmax(max_abs, larger_part(a(i, j)));
        find_largest(max_abs, unused);
        const int exponent = exponent_of(max_abs);
        FOR_TEAM(i, 0, a.rows) OUTER_LOOP for (int j = 0; j < a.columns; ++j)
            a(i, j) = times_power_of_two(a(i, j), -exponent);
        sync();
        return exponent;
    }
};

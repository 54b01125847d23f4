// What sorting and selection share: unsigned keys in the order wanted, and a block-wide prefix sum.
#pragma once
#include "prelude.cuh"
#include "instance.cuh"

using Key = Either<sizeof(T) == 8, u64, u32>;
constexpr int KEY_BITS = 8 * sizeof(T);
constexpr Key LAST_KEY = ~Key(0) >> (8 * sizeof(Key) - KEY_BITS);
constexpr u32 WHOLE_WARP = ~0u;

// Both zeros share a key, and all NaNs have the last one in either direction.
// Keys are made afresh at each use and never stored as results, so values keep their bits.
template <class V> DEVICE Key key_of(V value, bool descending) {
    constexpr Key SIGN = Key(1) << (KEY_BITS - 1);
    Key key;
    if constexpr (is_real_float<V>) {
        if (value != value) return LAST_KEY;
        key = value == 0 ? 0 : bit_cast<Key>(value);
        key = key & SIGN ? ~key : key | SIGN;
    } else {
        key = is_signed_integer<V> ? Key(value) ^ SIGN : Key(value);
    }
    return descending ? key ^ LAST_KEY : key;
}

// The sum of `count` over the threads before this one. Every thread of the block calls it.
template <class Count> DEVICE Count sum_before(Count count, Count* total = nullptr) {
    __shared__ Count warp_totals[THREADS / 32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    Count sum = count;
    UNROLLED for (int step = 1; step < 32; step *= 2) {
        const Count below = __shfl_up_sync(WHOLE_WARP, sum, step);
        if (lane >= step) sum += below;
    }
    __syncthreads();
    if (lane == 31) warp_totals[warp] = sum;
    __syncthreads();
    Count all = 0;
    UNROLLED for (int other = 0; other < THREADS / 32; ++other) {
        if (other == warp) sum += all;
        all += warp_totals[other];
    }
    if (total) *total = all;
    return sum - count;
}

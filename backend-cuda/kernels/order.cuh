// Shared by sorting and selection: the map from values to unsigned keys of the same order, and a block-wide prefix sum.
#pragma once
#include "prelude.cuh"
#include "instance.cuh"

using Key = Unsigned<T>;
constexpr int KEY_BITS = 8 * sizeof(T), WARPS = THREADS / 32;
constexpr Key LAST_KEY = ~Key(0) >> (8 * sizeof(Key) - KEY_BITS);

// Both zeros share a key, and all NaNs have the last one in either direction.
// Keys are never stored as results, so values keep their bits.
template <class V> DEVICE Key key_of(V value, bool descending) {
    constexpr Key SIGN = Key(1) << (KEY_BITS - 1);
    if constexpr (is_real_float<V>) {
        // Adding +0 turns −0 into +0.
        const auto bits = bit_cast<typename FloatFormat<V>::SignedBits>(fma(value, V(descending ? -1 : 1), V(0)));
        return value != value ? LAST_KEY : bits ^ (bits >> (KEY_BITS - 1) | SIGN);
    } else if constexpr (is_half<V>) {
        const Key size = value.bits & (SIGN - 1);
        return size > V::INFINITY_BITS ? LAST_KEY : (value.bits >= SIGN) == descending ? SIGN + size : SIGN - size;
    } else {
        // The mask drops the sign extension of an integer that is narrower than a Key.
        return (is_signed_integer<V> ? (Key(value) & LAST_KEY) ^ SIGN : Key(value)) ^ (descending ? LAST_KEY : 0);
    }
}

// A value that sorts last, and so stays behind a row that it pads.
template <class V = T> DEVICE V padding(bool descending) {
    if constexpr (is_real_float<V>) return not_a_number<V>();
    else if constexpr (is_half<V>) return {V::INFINITY_BITS + 1};
    else return descending ? lowest<V>() : highest<V>();
}

// An exclusive prefix sum of `count` over the block's threads, all of which must call this.
template <class Count> DEVICE Count block_prefix_sum(Count count, Count* total = nullptr) {
    __shared__ Count warp_totals[WARPS];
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
    UNROLLED for (int other = 0; other < WARPS; ++other) {
        if (other == warp) sum += all;
        all += warp_totals[other];
    }
    if (total) *total = all;
    return sum - count;
}

// Ranks a tile of keys stably by one of their bytes.
//
// A warp owns a segment of the tile and takes it 32 keys at a time, so ranks follow the input's order. Thread d handles
// the counts of digit d.
#pragma once
#include "order.cuh"

constexpr int DIGITS = 256, PASSES = sizeof(T), TILE = THREADS * DEPTH;
static_assert(THREADS == DIGITS && TILE <= 1 << 16);

DEVICE u32 digit_of(Key key, int pass) {
    const u32 word = sizeof(Key) == 8 && pass >= 4 ? u64(key) >> 32 : key;
    return __byte_perm(word, 0, 0x4440 | pass % 4);
}

// Where in the tile this thread's k-th key lies.
DEVICE int place_in_tile(int k) { return threadIdx.x / 32 * 32 * DEPTH + threadIdx.x % 32 + 32 * k; }

// The lanes of this warp that hold the same digit. Eight votes are quicker than one `match` instruction.
DEVICE u32 peers_of(u32 digit) {
    u32 peers = WHOLE_WARP;
    UNROLLED for (int bit = 0; bit < 8; ++bit) {
        u32 alike;
        asm volatile("{ .reg .pred is_set;"
                     "  setp.ne.u32 is_set, %1, 0;"
                     "  vote.sync.ballot.b32 %0, is_set, 0xffffffff;"
                     "  @!is_set not.b32 %0, %0; }"
                     : "=r"(alike)
                     : "r"(digit & 1 << bit));
        peers &= alike;
    }
    return peers;
}

// Counters in shared memory, for each warp and digit: first a count of keys, and after `accumulate` their first rank.
template <class Count> struct DigitCounts {
    Count of[WARPS][DIGITS];

    DEVICE Count& own(u32 digit) { return of[threadIdx.x / 32][digit]; }

    DEVICE void clear() {
        UNROLLED for (int digit = 0; digit < DIGITS; digit += 32) own(digit + threadIdx.x % 32) = 0;
        __syncwarp();
    }

    // Counts one key for each lane, in the order of the lanes, and returns the count before this lane's key.
    DEVICE u32 take(u32 digit) {
        const u32 lane = threadIdx.x % 32, peers = peers_of(digit);
        const u32 rank = own(digit) + __popc(peers & ((1u << lane) - 1));
        __syncwarp();
        if ((peers & ~1u << lane) == 0) own(digit) = rank + 1;
        __syncwarp();
        return rank;
    }

    // How many keys have this thread's digit.
    DEVICE u32 count() const {
        u32 count = 0;
        UNROLLED for (int warp = 0; warp < WARPS; ++warp) count += of[warp][threadIdx.x];
        return count;
    }

    // Turns the counts into first ranks. Every thread passes its digit's `count`, and gets that digit's first rank.
    DEVICE u32 accumulate(u32 count) {
        const u32 first = block_prefix_sum(count);
        u32 next = first;
        UNROLLED for (int warp = 0; warp < WARPS; ++warp) {
            const u32 warp_count = of[warp][threadIdx.x];
            of[warp][threadIdx.x] = next;
            next += warp_count;
        }
        __syncthreads();
        return first;
    }
};

// Sorts short rows in registers, by a bitonic network on (key, position), which makes it stable.
//
// A row belongs to a team of lanes, a power of two, that hold DEPTH entries each; it is padded with keys that sort
// last. Lanes sort their own entries, and then merge with ever more distant lanes through shuffles.
#include "order.cuh"

struct Entry {
    Key key;
    u32 position;

    DEVICE bool precedes(const Entry& other) const {
        if constexpr (sizeof(Key) == 4) return (u64(key) << 32 | position) < (u64(other.key) << 32 | other.position);
        else return key < other.key | (key == other.key & position < other.position);
    }

    DEVICE Entry across(int lane_mask) const {
        return {__shfl_xor_sync(WHOLE_WARP, key, lane_mask), __shfl_xor_sync(WHOLE_WARP, position, lane_mask)};
    }
};

// Orders each pair of a lane's own entries whose places differ by the bits of `mask`.
DEVICE void exchange_within(Entry (&own)[DEPTH], int mask) {
    UNROLLED for (int low = 0; low < DEPTH; ++low) {
        const int high = low ^ mask;
        if (high < low) continue;
        const Entry a = own[low], b = own[high];
        const bool swaps = b.precedes(a);
        own[low] = swaps ? b : a;
        own[high] = swaps ? a : b;
    }
}

// Orders each of a lane's entries with one of another lane's, which are taken backwards if MIRRORED.
template <bool MIRRORED> DEVICE void exchange_across(Entry (&own)[DEPTH], int lane_mask) {
    const bool keeps_later = (threadIdx.x ^ lane_mask) < threadIdx.x;
    Entry theirs[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) theirs[k] = own[MIRRORED ? DEPTH - 1 - k : k].across(lane_mask);
    UNROLLED for (int k = 0; k < DEPTH; ++k)
        if (theirs[k].precedes(own[k]) != keeps_later) own[k] = theirs[k];
}

// The last steps of a merge: those with gaps below SPAN.
template <int SPAN> DEVICE void finish_merge(Entry (&own)[DEPTH]) {
    if constexpr (SPAN > 1) {
        exchange_within(own, SPAN / 2);
        finish_merge<SPAN / 2>(own);
    }
}

// A merge starts by comparing mirror images, so that every exchange has the same direction.
template <int RUN> DEVICE void sort_runs(Entry (&own)[DEPTH]) {
    if constexpr (RUN > 1) {
        sort_runs<RUN / 2>(own);
        exchange_within(own, RUN - 1);
        finish_merge<RUN / 2>(own);
    }
}

KERNEL(THREADS) sort_warp(const T* input, const i64 rows, const i64 row_length, const i64 log_lanes,
                          const i64 descending, T* values, i64* indices) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, length = row_length;
    const int lanes = 1 << log_lanes, teams = 32 >> log_lanes;
    const int team = lane >> log_lanes, team_lane = lane & (lanes - 1);
    const i64 first_row = (i64(blockIdx.x) * WARPS + warp) * teams;
    if (first_row >= rows) return;
    // A warp's rows are contiguous in memory.
    const i64 start = first_row * length;
    const int size = smaller<i64>(teams, rows - first_row) * length, row_start = team * length;
    const int own_length = row_start < size ? length : 0;
    input += start;

    Entry own[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        const int position = team_lane + k * lanes;
        const T value = position < own_length ? input[row_start + position] : padding(descending);
        own[k] = {key_of(value, descending), u32(position)};
    }
    sort_runs<DEPTH>(own);
    _Pragma("unroll 1") for (int run = 2; run <= lanes; run *= 2) {
        exchange_across<true>(own, run - 1);
        _Pragma("unroll 1") for (int gap = run / 4; gap > 0; gap /= 2) exchange_across<false>(own, gap);
        finish_merge<DEPTH>(own);
    }

    // Results go through shared memory, so that adjacent lanes write adjacent elements. A gap after every 32 words
    // spreads a warp's runs over the banks.
    __shared__ u32 staged[WARPS][33 * DEPTH];
    const auto at = [&](int place) -> u32& { return staged[warp][place + (place >> 5)]; };
    UNROLLED for (int k = 0; k < DEPTH; ++k)
        if (team_lane * DEPTH + k < own_length)
            at(row_start + team_lane * DEPTH + k) = row_start << 16 | own[k].position;
    __syncwarp();
    _Pragma("unroll 4") for (int place = lane; place < size; place += 32) {
        const u32 word = at(place), position = word & 0xffff;
        if (values) values[start + place] = input[(word >> 16) + position];
        if (indices) indices[start + place] = position;
    }
}

// Sorts long rows by their bytes, lowest first: Onesweep (Adinets and Merrill, arXiv 2206.01784).
//
// `count_digits` makes each row's histograms for all passes. In a pass, a block owns one tile. It ranks the tile's
// keys stably, learns how many of each digit the row's earlier tiles hold by looking back at what they publish, and
// writes its keys out through shared memory, so that equal digits go out together. Tiles are handed out by a ticket
// counter: a block only ever waits for blocks that are already running.
//
// Index is the type of positions between passes, or void if they are not wanted.
#include "order.cuh"

constexpr int DIGITS = 256, PASSES = sizeof(T), WARPS = THREADS / 32, TILE = THREADS * DEPTH;
static_assert(THREADS == DIGITS, "thread d keeps the books for digit d");

DEVICE u32 digit_of(Key key, int pass) { return u32(key >> 8 * pass) % DIGITS; }

// `histograms` is [rows][PASSES][DIGITS], zeroed. A row has `parts` blocks.
KERNEL(THREADS) count_digits(const T* input, const i64 length, const i64 parts, const i64 descending, u64* histograms) {
    __shared__ u32 counts[PASSES][DIGITS];
    UNROLLED for (int pass = 0; pass < PASSES; ++pass) counts[pass][threadIdx.x] = 0;
    __syncthreads();

    const i64 row = blockIdx.x / parts;
    input += row * length;
    for (i64 first = blockIdx.x % parts * TILE + threadIdx.x; first < length; first += parts * TILE) {
        T values[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (first + k * THREADS < length) values[k] = input[first + k * THREADS];
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            if (first + k * THREADS >= length) break;
            const Key key = key_of(values[k], descending);
            UNROLLED for (int pass = 0; pass < PASSES; ++pass) atomicAdd(&counts[pass][digit_of(key, pass)], 1);
        }
    }
    __syncthreads();
    UNROLLED for (int pass = 0; pass < PASSES; ++pass)
        atomicAdd(&histograms[(row * PASSES + pass) * DIGITS + threadIdx.x], u64(counts[pass][threadIdx.x]));
}

// What a tile publishes for one digit: a count under a tag, in one word so that no fence is needed. Tags grow from
// pass to pass, so the words are zeroed only once.
struct Report {
    static constexpr int COUNT_BITS = 56;
    DEVICE static u64 own(int pass, u64 count) { return u64(2 * pass + 1) << COUNT_BITS | count; }
    DEVICE static u64 cumulative(int pass, u64 count) { return u64(2 * pass + 2) << COUNT_BITS | count; }
    DEVICE static u64 count(u64 word) { return word & ((1ull << COUNT_BITS) - 1); }
};

// How many keys with this thread's digit lie in the row's earlier tiles. `mine` is this tile's word for that digit.
DEVICE u64 look_back(volatile u64* mine, int pass, u64 count) {
    u64 earlier = 0, word;
    volatile u64* theirs = mine;
    do {
        theirs -= DIGITS;
        do word = *theirs;
        while (word < Report::own(pass, 0));
        earlier += Report::count(word);
    } while (word < Report::cumulative(pass, 0));
    *mine = Report::cumulative(pass, earlier + count);
    return earlier;
}

// The lanes of this warp that hold the same digit.
DEVICE u32 peers_of(u32 digit) {
    u32 peers = WHOLE_WARP;
    UNROLLED for (int bit = 0; bit < 8; ++bit) {
        const bool is_set = digit >> bit & 1;
        const u32 set = __ballot_sync(WHOLE_WARP, is_set);
        peers &= is_set ? set : ~set;
    }
    return peers;
}

constexpr bool WITH_INDICES = !is_same<Index, void>;
using Position = Either<WITH_INDICES, Index, u32>;

// The first pass has no `origins`; the last writes them as i64, and may have no `sorted`.
KERNEL(THREADS) sort_pass(const T* input, const Position* origins, T* sorted, void* sorted_origins, const i64 length,
                          const i64 row_tiles, const i64 pass, const i64 descending, const u64* histograms,
                          u64* reports, u64* tickets) {
    __shared__ u32 warp_counts[WARPS][DIGITS];
    __shared__ i64 digit_offsets[DIGITS];
    __shared__ u64 ticket;
    __shared__ union {
        T values[TILE];
        Position origins[WITH_INDICES ? TILE : 1];
    } staged;

    if (threadIdx.x == 0) ticket = atomicAdd(&tickets[pass], 1ull);
    UNROLLED for (int warp = 0; warp < WARPS; ++warp) warp_counts[warp][threadIdx.x] = 0;
    __syncthreads();
    const u32 tile = ticket, row = tile / u32(row_tiles);
    const i64 row_start = row * length, tile_start = i64(tile % u32(row_tiles)) * TILE;
    const int size = smaller<i64>(TILE, length - tile_start);

    // A warp owns a stretch of the tile and takes it 32 at a time, so ranks follow the input's order.
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first = warp * 32 * DEPTH + lane;
    T values[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k)
        values[k] = first + 32 * k < size ? input[row_start + tile_start + first + 32 * k] : T();
    // Slots past the row's end get the last digit, and so the last ranks.
    const auto digit_at = [&](int k) {
        return first + 32 * k < size ? digit_of(key_of(values[k], descending), pass) : DIGITS - 1;
    };
    u32 ranks[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        const u32 digit = digit_at(k), peers = peers_of(digit);
        const int leader = __ffs(peers) - 1;
        u32 before = 0;
        if (lane == leader) before = atomicAdd(&warp_counts[warp][digit], __popc(peers));
        ranks[k] = __shfl_sync(WHOLE_WARP, before, leader) + __popc(peers & ((1u << lane) - 1));
    }
    __syncthreads();

    u32 count = 0;
    UNROLLED for (int other = 0; other < WARPS; ++other) count += warp_counts[other][threadIdx.x];
    volatile u64* report = reports + i64(tile) * DIGITS + threadIdx.x;
    // A row's first tile also adds the keys with smaller digits, so that all later tiles inherit them.
    u64 earlier = 0;
    if (tile_start == 0) earlier = sum_before(histograms[(i64(row) * PASSES + pass) * DIGITS + threadIdx.x]);
    *report = tile_start == 0 ? Report::cumulative(pass, earlier + count) : Report::own(pass, count);

    const u32 digit_start = sum_before(count);
    u32 warp_start = digit_start;
    UNROLLED for (int other = 0; other < WARPS; ++other) {
        const u32 warp_count = warp_counts[other][threadIdx.x];
        warp_counts[other][threadIdx.x] = warp_start;
        warp_start += warp_count;
    }
    __syncthreads();
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        ranks[k] += warp_counts[warp][digit_at(k)];
        staged.values[ranks[k]] = values[k];
    }
    if (tile_start != 0) earlier = look_back(report, pass, count);
    digit_offsets[threadIdx.x] = row_start + earlier - digit_start;
    __syncthreads();

    u8 digits[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        const int slot = k * THREADS + threadIdx.x;
        const T value = staged.values[slot];
        digits[k] = digit_of(key_of(value, descending), pass);
        if (sorted && slot < size) sorted[digit_offsets[digits[k]] + slot] = value;
    }
    if constexpr (WITH_INDICES) {
        __syncthreads();
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const i64 position = tile_start + first + 32 * k;
            if (first + 32 * k < size) staged.origins[ranks[k]] = origins ? origins[row_start + position] : position;
        }
        __syncthreads();
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const int slot = k * THREADS + threadIdx.x;
            if (slot >= size) break;
            const i64 place = digit_offsets[digits[k]] + slot;
            if (pass == PASSES - 1) static_cast<i64*>(sorted_origins)[place] = staged.origins[slot];
            else static_cast<Position*>(sorted_origins)[place] = staged.origins[slot];
        }
    }
}

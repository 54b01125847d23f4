// Sorts long rows by their bytes, lowest first: Onesweep (Adinets and Merrill, arXiv 2206.01784).
//
// `count_digits` makes each row's histograms for all passes. In a pass, a block owns one tile. It ranks the tile's
// keys, learns how many of each digit the row's earlier tiles hold by looking back at what they publish, and writes
// its keys out through shared memory, so that equal digits go out together. Tiles are handed out by a ticket counter:
// a block only ever waits for blocks that are already running.
//
// Position is an unsigned type that holds any position in the whole input.
#include "radix.cuh"

// `histograms` is [rows][PASSES][DIGITS], zeroed. A row has `parts` blocks.
KERNEL(THREADS) count_digits(const T* input, const i64 length, const i64 parts, const i64 descending, u64* histograms) {
    __shared__ u32 counts[PASSES * DIGITS];
    for (int bin = threadIdx.x; bin < PASSES * DIGITS; bin += THREADS) counts[bin] = 0;
    __syncthreads();

    constexpr int LOADS = 8, STRETCH = LOADS * THREADS;
    const i64 row = blockIdx.x / parts;
    input += row * length;
    for (i64 first = blockIdx.x % parts * STRETCH + threadIdx.x; first < length; first += parts * STRETCH) {
        const int left = smaller<i64>(STRETCH, length - first);
        T values[LOADS];
        UNROLLED for (int k = 0; k < LOADS; ++k)
            if (k * THREADS < left) values[k] = input[first + k * THREADS];
        UNROLLED for (int k = 0; k < LOADS; ++k) {
            if (k * THREADS >= left) break;
            const Key key = key_of(values[k], descending);
            UNROLLED for (int pass = 0; pass < PASSES; ++pass)
                atomicAdd(&counts[pass * DIGITS + digit_of(key, pass)], 1);
        }
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < PASSES * DIGITS; bin += THREADS)
        atomicAdd(&histograms[row * PASSES * DIGITS + bin], u64(counts[bin]));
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
// Tens of tiles start during one trip to memory, so each trip reads several. The row's first report is cumulative.
DEVICE u64 look_back(const volatile u64* mine, int tiles_before, int pass) {
    constexpr int LOOK = 4;
    u64 earlier = 0;
    for (int back = 1;; back += LOOK) {
        u64 words[LOOK];
        UNROLLED for (int i = 0; i < LOOK; ++i) words[i] = *(mine - DIGITS * smaller(back + i, tiles_before));
        UNROLLED for (int i = 0; i < LOOK; ++i) {
            while (words[i] < Report::own(pass, 0)) words[i] = *(mine - DIGITS * (back + i));
            earlier += Report::count(words[i]);
            if (words[i] >= Report::cumulative(pass, 0)) return earlier;
        }
    }
}

// Whole tiles skip the checks here and below, which would cost as much as the accesses.
template <class V> DEVICE void load_own(V (&own)[DEPTH], const V* tile, int size, V filler) {
    const int left = size - place_in_tile(0);
    tile += place_in_tile(0);
    if (size == TILE) UNROLLED for (int k = 0; k < DEPTH; ++k) own[k] = tile[32 * k];
    else UNROLLED for (int k = 0; k < DEPTH; ++k) own[k] = 32 * k < left ? tile[32 * k] : filler;
}

// `own` is this thread's share of a sorted tile: every THREADS-th slot.
template <class Out, class V>
DEVICE void store_own(Out* out, const Position (&places)[DEPTH], const V (&own)[DEPTH], int size) {
    const int left = size - threadIdx.x;
    if (size == TILE) UNROLLED for (int k = 0; k < DEPTH; ++k) out[places[k]] = own[k];
    else UNROLLED for (int k = 0; k < DEPTH; ++k)
        if (k * THREADS < left) out[places[k]] = own[k];
}

// The first pass has no `origins`; the last writes them as i64, and may have no `sorted`.
KERNEL_SHARING(THREADS, BLOCKS) sort_pass(const T* input, const Position* origins, T* sorted, void* sorted_origins,
                                          const i64 length, const i64 row_tiles, const i64 pass, const i64 descending,
                                          const u64* histograms, u64* reports, u64* tickets) {
    __shared__ Tally<u32> tally;
    __shared__ Position digit_offsets[DIGITS];
    __shared__ u32 ticket;
    __shared__ union {
        T values[TILE];
        Position origins[WITH_INDICES ? TILE : 1];
    } staged;

    if (threadIdx.x == 0) ticket = atomicAdd(&tickets[pass], 1ull);
    tally.clear();
    __syncthreads();
    const u32 row = ticket / u32(row_tiles), tiles_before = ticket % u32(row_tiles);
    const i64 row_start = row * length, tile_start = i64(tiles_before) * TILE;
    const int size = smaller<i64>(TILE, length - tile_start);

    // Padding gets the last ranks, and no later tile reads its count.
    T values[DEPTH];
    load_own(values, input + row_start + tile_start, size, padding(descending));

    // Counting comes before ranking, so that later tiles can have this one's report early.
    u32 digits[DEPTH], ranks[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        digits[k] = digit_of(key_of(values[k], descending), pass);
        atomicAdd(&tally.own(digits[k]), 1);
    }
    __syncthreads();

    // A row's first tile also adds the keys with smaller digits, so that all later tiles inherit them.
    const u32 count = tally.count();
    volatile u64* report = reports + i64(ticket) * DIGITS + threadIdx.x;
    u64 earlier = 0;
    if (tiles_before == 0) earlier = sum_before(histograms[(i64(row) * PASSES + pass) * DIGITS + threadIdx.x]);
    *report = tiles_before == 0 ? Report::cumulative(pass, earlier + count) : Report::own(pass, count);

    const u32 first_rank = tally.accumulate(count);
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        ranks[k] = tally.take(digits[k]);
        staged.values[ranks[k]] = values[k];
    }
    Position own_origins[DEPTH];
    if constexpr (WITH_INDICES) {
        if (origins) load_own(own_origins, origins + row_start + tile_start, size, Position(0));
        else UNROLLED for (int k = 0; k < DEPTH; ++k) own_origins[k] = tile_start + place_in_tile(k);
    }
    if (tiles_before > 0) {
        earlier = look_back(report, tiles_before, pass);
        *report = Report::cumulative(pass, earlier + count);
    }
    digit_offsets[threadIdx.x] = row_start + earlier - first_rank;
    __syncthreads();

    Position places[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        const u32 slot = k * THREADS + threadIdx.x;
        values[k] = staged.values[slot];
        places[k] = digit_offsets[digit_of(key_of(values[k], descending), pass)] + slot;
    }
    if (sorted) store_own(sorted, places, values, size);
    if constexpr (WITH_INDICES) {
        __syncthreads();
        UNROLLED for (int k = 0; k < DEPTH; ++k) staged.origins[ranks[k]] = own_origins[k];
        __syncthreads();
        UNROLLED for (int k = 0; k < DEPTH; ++k) own_origins[k] = staged.origins[k * THREADS + threadIdx.x];
        if (pass == PASSES - 1) store_own(static_cast<i64*>(sorted_origins), places, own_origins, size);
        else store_own(static_cast<Position*>(sorted_origins), places, own_origins, size);
    }
}

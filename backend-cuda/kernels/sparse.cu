// The product of a CSR matrix and a dense vector or matrix, along the merge path (Merrill and Garland).
//
// The path lists each row's entries and then its end. A block takes one tile of it, so all blocks have as much to do,
// however long the rows are. It writes the rows that end in its tile, and leaves the sum of the entries after those as
// a carry, which `add_carries` brings to its row. There are no atomics, so the order of the sums is fixed.
//
// No index or offset is followed out of its array, whatever the host has checked.
#include "prelude.cuh"
#include "instance.cuh"

constexpr int DEPTH = TILE / THREADS, WARPS = THREADS / 32;
static_assert(DEPTH * THREADS == TILE && DEPTH % 2 == 1, "runs of an odd length start in different banks");
static_assert(LANES < 32);

using Column = Unsigned<Index>;
using Sums = Pack<T, WIDTH>;

DEVICE Sums operator+(Sums a, const Sums& b) {
    UNROLLED for (int i = 0; i < WIDTH; ++i) a.at[i] = a.at[i] + b.at[i];
    return a;
}

struct Csr {
    const T* values;
    const Index* indices;
    const i64* offsets;
    const i64* tile_rows;
    i64 rows, columns, entries;

    DEVICE i64 rows_before(i64 tile) const { return smaller<u64>(tile_rows[tile], rows); }
};

// Consecutive entries of a tile.
struct Span {
    int start, end;
};

// The part of the matrix that this block has. Its rows are those that end in it.
struct Tile {
    i64 first_row, first_entry;
    int rows, entries;
    const i64* offsets;

    DEVICE Tile(const Csr& a) : first_row(a.rows_before(blockIdx.x)), offsets(a.offsets + first_row) {
        first_entry = smaller<u64>(i64(blockIdx.x) * TILE - first_row, a.entries);
        rows = smaller<u64>(smaller<u64>(a.rows_before(blockIdx.x + 1) - first_row, a.rows - first_row), TILE);
        entries = smaller<i64>(TILE - rows, a.entries - first_entry);
    }

    // The entries after the last row count as one more row, and later rows are empty.
    DEVICE Span span(int row) const {
        const auto start = [&](int row) -> int { return smaller<u32>(offsets[row] - first_entry, entries); };
        return {0 < row && row <= rows ? start(row) : 0, row < rows ? start(row + 1) : row == rows ? entries : 0};
    }
};

// Reads what is needed only once, so that it leaves the cache before the dense operand does.
template <class V> DEVICE V load_once(const V* address) {
    using Bits = Conditional<sizeof(V) == 16, ulonglong2, Unsigned<V>>;
    return bit_cast<V>(__ldcs(reinterpret_cast<const Bits*>(address)));
}

// A thread's share of a tile's entries, a block's width apart. Those past the end repeat an entry.
struct Entries {
    T values[DEPTH];
    Column columns[DEPTH];

    DEVICE Entries(const Csr& a, const Tile& tile) {
        const i64 first = smaller(tile.first_entry, a.entries - 1);
        const T* first_value = a.values + first;
        const Index* first_index = a.indices + first;
        // Otherwise the compiler adds `first` anew for each load.
        asm("" : "+l"(first_value), "+l"(first_index));
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const u32 entry = smaller<u32>(k * THREADS + threadIdx.x, max(tile.entries - 1, 0));
            columns[k] = load_once(first_index + entry), values[k] = load_once(first_value + entry);
        }
        UNROLLED for (Column& column : columns) column = smaller<Column>(column, a.columns - 1);
    }
};

// The sum of a `span`, by teams of so many `lanes`. The whole warp must call this.
DEVICE T team_sum(const T* terms, Span span, int lanes) {
    T sum = {};
    _Pragma("unroll 4") for (int entry = span.start + (threadIdx.x & (lanes - 1)); entry < span.end; entry += lanes)
        sum = sum + terms[entry];
    for (int step = lanes / 2; step > 0; step /= 2) sum = sum + from_lane(sum, threadIdx.x ^ step);
    return sum;
}

// As many blocks as leave a thread the registers to have all its loads in flight.
constexpr int VECTOR_BLOCKS = sizeof(T) + sizeof(Index) <= 8 ? 8 : sizeof(T) + sizeof(Index) <= 12 ? 6 : 3;

// The block leaves its entries' products in shared memory. Teams then add up a row each, and are as large as the number
// of rows allows. A row that is too long for its team goes to the whole warp.
KERNEL_MIN_BLOCKS(THREADS, VECTOR_BLOCKS) times_vector(const Csr a, const T* dense, T* out, T* carries) {
    __shared__ T products[TILE];
    const Tile tile(a);
    const int log_lanes = max(0, min(5, __clz(tile.rows) - __clz(THREADS - 1))), lanes = 1 << log_lanes;
    int row = threadIdx.x >> log_lanes;
    Span span = tile.span(row);

    const Entries own(a, tile);
    T factors[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) factors[k] = dense[own.columns[k]];
    UNROLLED for (int k = 0; k < DEPTH; ++k) products[k * THREADS + threadIdx.x] = own.values[k] * factors[k];
    __syncthreads();

    _Pragma("unroll 1") for (; __any_sync(WHOLE_WARP, row <= tile.rows); row += THREADS >> log_lanes) {
        const Span next = tile.span(row + (THREADS >> log_lanes));
        const bool is_long = span.end - span.start > 32 * lanes, leads = (threadIdx.x & (lanes - 1)) == 0;
        T sum = team_sum(products, is_long ? Span{} : span, lanes);
        for (u32 owners = __ballot_sync(WHOLE_WARP, is_long && leads); owners != 0; owners &= owners - 1) {
            const int owner = __ffs(owners) - 1;
            const T total = team_sum(products, from_lane(span, owner), 32);
            if (threadIdx.x % 32 == owner) sum = total;
        }
        if (leads && row <= tile.rows) *(row < tile.rows ? out + tile.first_row + row : carries + blockIdx.x) = sum;
        span = next;
    }
}

// The sum of the `tail`s since the last row's end before this team. `through` gets the same with this team included.
DEVICE Sums carried_to_team(Sums tail, bool ends_row, Sums& through) {
    __shared__ Sums warp_tails[WARPS][LANES];
    __shared__ bool warp_ends_row[WARPS];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, team_start = lane / LANES * LANES;
    const u32 enders = __ballot_sync(WHOLE_WARP, ends_row), so_far = enders & WHOLE_WARP >> (32 - LANES - team_start);
    // The first lane of the latest team that ends a row, or else 0.
    const int row_start = (31 - __clz(so_far | 1)) / LANES * LANES;
    UNROLLED for (int step = LANES; step < 32; step *= 2) {
        const Sums earlier = from_lane(tail, lane - step);
        if (lane - step >= row_start) tail = earlier + tail;
    }
    if (lane >= 32 - LANES) warp_tails[warp][lane % LANES] = tail;
    if (lane == 0) warp_ends_row[warp] = enders != 0;
    __syncthreads();

    Sums before_warp = {};
    for (int other = warp - 1; other >= 0; --other) {
        before_warp = warp_tails[other][lane % LANES] + before_warp;
        if (warp_ends_row[other]) break;
    }
    through = so_far != 0 ? tail : before_warp + tail;
    const Sums previous = from_lane(through, lane - LANES);
    return team_start == 0 ? before_warp : previous;
}

// The block copies its entries to shared memory, and marks those that end a row. Each team of LANES threads then adds
// up an equal run of them, a thread for each pack of WIDTH columns. A segmented scan brings a team the part of its
// first row that earlier teams have. The rows of `dense`, `out` and `carries` have so many `packs`.
KERNEL(THREADS) times_matrix(const Csr a, const Sums* dense, const i64 packs, const i64 first_pack, Sums* out,
                             Sums* carries) {
    __shared__ T values[TILE];
    __shared__ Column columns[TILE];
    // For an entry that ends a row, one more than that row's number in the tile. Otherwise 0.
    __shared__ unsigned short marks[TILE];
    const Tile tile(a);
    const int team = threadIdx.x / LANES;
    const i64 pack = first_pack + blockIdx.y * LANES + threadIdx.x % LANES;
    out += tile.first_row * packs + pack, dense += pack;

    Span span = tile.span(threadIdx.x);
    const Entries own(a, tile);
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        const int entry = k * THREADS + threadIdx.x;
        values[entry] = own.values[k], columns[entry] = own.columns[k], marks[entry] = 0;
    }
    __syncthreads();
    _Pragma("unroll 1") for (int first = 0; first < tile.rows; first += THREADS) {
        const int row = first + threadIdx.x;
        if (row < tile.rows && span.start < span.end) marks[span.end - 1] = row + 1;
        // A team zeroes those of its threads' rows that have no entry in the tile.
        const u32 empty = __ballot_sync(WHOLE_WARP, row < tile.rows && span.start >= span.end) >> team * LANES % 32;
        span = tile.span(row + THREADS);
        _Pragma("unroll 1") for (u32 rest = empty & ((1u << LANES) - 1); rest != 0; rest &= rest - 1)
            if (pack < packs) out[(first + team * LANES + __ffs(rest) - 1) * packs] = {};
    }
    __syncthreads();

    Sums sums = {}, head = {};
    int head_mark = 0;
    const int end = pack < packs ? smaller((team + 1) * LANES * DEPTH, tile.entries) : 0;
    _Pragma("unroll 1") for (int first = team * LANES * DEPTH; first < end; first += DEPTH) {
        Sums factors[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) factors[k] = dense[columns[first + k] * packs];
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            if (first + k >= end) break;
            UNROLLED for (int i = 0; i < WIDTH; ++i) sums.at[i] = sums.at[i] + values[first + k] * factors[k].at[i];
            const int mark = marks[first + k];
            if (mark == 0) continue;
            if (head_mark == 0) head = sums, head_mark = mark;
            else out[(mark - 1) * packs] = sums;
            sums = {};
        }
    }
    Sums through;
    const Sums carried = carried_to_team(sums, head_mark != 0, through);
    if (head_mark != 0) out[(head_mark - 1) * packs] = carried + head;
    if (team == THREADS / LANES - 1 && pack < packs) carries[blockIdx.x * packs + pack] = through;
}

// A thread owns one pack of the first row that ends in a tile. Its warp helps with a row that crosses many tiles.
KERNEL(THREADS) add_carries(const Csr a, const Sums* carries, const i64 tiles, const i64 packs, Sums* out) {
    constexpr int FEW = 4, RUN = 16;
    const i64 position = i64(blockIdx.x) * THREADS + threadIdx.x, tile = position / packs;
    const i64 row = tile < tiles ? a.rows_before(tile) : 0;
    const bool ends_row = tile < tiles && row < a.rows_before(tile + 1);
    const i64 count = ends_row ? tile - smaller<u64>(u64(a.offsets[row] + row) / TILE, tile) : 0;

    Sums sums = {};
    UNROLLED for (int back = 1; back <= FEW; ++back)
        if (back <= count) sums = sums + carries[position - back * packs];
    const int lane = threadIdx.x % 32;
    for (u32 owners = __ballot_sync(WHOLE_WARP, count > FEW); owners != 0; owners &= owners - 1) {
        const int owner = __ffs(owners) - 1;
        const i64 total = from_lane(count, owner);
        Sums share = {};
        for (i64 first = FEW + 1 + lane; first <= total; first += 32 * RUN) {
            Sums run = {};
            UNROLLED for (int k = 0; k < RUN; ++k)
                if (first + 32 * k <= total) run = run + carries[position + owner - lane - (first + 32 * k) * packs];
            share = share + run;
        }
        UNROLLED for (int step = 1; step < 32; step *= 2) share = share + from_lane(share, lane ^ step);
        if (lane == owner) sums = sums + share;
    }
    Sums* const target = out + row * packs + position % packs;
    if (count > 0) *target = *target + sums;
}

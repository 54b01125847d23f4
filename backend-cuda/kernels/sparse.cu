// The product of a CSR matrix and a dense one, along the merge path (Merrill and Garland).
//
// The path lists each row's entries and then its end. A block takes one tile of it, so all blocks have as much to do,
// however long the rows are. It copies its entries to shared memory, and marks those that end a row. Each team of LANES
// threads then adds up a run of them, for WIDTH columns a thread. A segmented scan brings a team the part of its first
// row that earlier teams have, and `add_carries` brings a tile the part that earlier tiles have. There are no atomics,
// so the order of the sums is fixed.
//
// No index or offset is followed out of its array, whatever the host has checked.
#include "prelude.cuh"
#include "instance.cuh"

constexpr int DEPTH = TILE / THREADS, WARPS = THREADS / 32;
static_assert(DEPTH * THREADS == TILE && DEPTH % 2 == 1, "runs of an odd length start in different banks");

using Sums = Pack<T, WIDTH>;
// With one column, products take the place of the entries, and leave more of the cache to the vector.
constexpr bool IS_VECTOR = LANES * WIDTH == 1;

struct Csr {
    const T* values;
    const Index* indices;
    const i64* offsets;
    const i64* tile_rows;
    i64 rows, columns, entries;

    DEVICE i64 rows_before(i64 tile) const { return smaller<u64>(tile_rows[tile], rows); }
};

DEVICE Sums operator+(Sums a, const Sums& b) {
    UNROLLED for (int i = 0; i < WIDTH; ++i) a.at[i] = a.at[i] + b.at[i];
    return a;
}

// Reads what is needed only once, so that it is the first to leave the cache.
template <class V> DEVICE V load_once(const V* address) {
    using Bits = Conditional<sizeof(V) == 16, ulonglong2, Unsigned<V>>;
    return bit_cast<V>(__ldcs(reinterpret_cast<const Bits*>(address)));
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

// The rows of `dense`, `out` and `carries` have so many `packs`. Each tile has a row of `carries`, for the sum of the
// entries after its last row's end.
KERNEL(THREADS) sparse_matmul(const Csr a, const Sums* dense, const i64 packs, const i64 first_pack, Sums* out,
                              Sums* carries) {
    __shared__ T values[TILE];
    __shared__ Index indices[IS_VECTOR ? 1 : TILE];
    // For an entry that ends a row, one more than that row's number in the tile. Otherwise 0.
    __shared__ unsigned short marks[TILE];
    const int team = threadIdx.x / LANES;
    const i64 tile = blockIdx.x, pack = first_pack + blockIdx.y * LANES + threadIdx.x % LANES;
    const bool has_pack = LANES == 1 || pack < packs;
    const i64 first_row = a.rows_before(tile), first_entry = smaller<u64>(tile * TILE - first_row, a.entries);
    const int rows = smaller<u64>(a.rows_before(tile + 1) - first_row, smaller<i64>(TILE, a.rows - first_row));
    const int entries = smaller<i64>(TILE - rows, a.entries - first_entry);
    out += first_row * packs + pack, dense += pack;

    T own_values[DEPTH];
    Index own_indices[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        const int entry = k * THREADS + threadIdx.x;
        own_indices[k] = entry < entries ? load_once(a.indices + first_entry + entry) : 0;
        own_values[k] = entry < entries ? load_once(a.values + first_entry + entry) : T{};
        marks[entry] = 0;
    }
    const auto start_of = [&](int row) { return a.offsets[first_row + row] - first_entry; };
    // The first round of offsets is on its way while the entries are.
    i64 start = team < rows ? start_of(team) : 0, end = team < rows ? start_of(team + 1) : 0;
    __syncthreads();
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        const int entry = k * THREADS + threadIdx.x;
        const Index index = smaller<Unsigned<Index>>(own_indices[k], a.columns - 1);
        if constexpr (IS_VECTOR) values[entry] = own_values[k] * dense[index].at[0];
        else values[entry] = own_values[k], indices[entry] = index;
    }
    for (int row = team; row < rows; row += THREADS / LANES) {
        if (row != team) start = start_of(row), end = start_of(row + 1);
        if (start < end && u64(end - 1) < u64(entries)) marks[end - 1] = row + 1;
        else if (has_pack) out[row * packs] = {};
    }
    __syncthreads();

    Sums sums = {}, head = {};
    int head_mark = 0;
    const int last = has_pack ? smaller((team + 1) * LANES * DEPTH, entries) : 0;
    _Pragma("unroll 1") for (int first = team * LANES * DEPTH; first < last; first += DEPTH) {
        Sums factors[DEPTH];
        if constexpr (!IS_VECTOR)
            UNROLLED for (int k = 0; k < DEPTH; ++k) factors[k] = dense[indices[first + k] * packs];
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            if (first + k >= last) break;
            const T value = values[first + k];
            UNROLLED for (int i = 0; i < WIDTH; ++i)
                sums.at[i] = sums.at[i] + (IS_VECTOR ? value : value * factors[k].at[i]);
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
    if (team == THREADS / LANES - 1 && has_pack) carries[tile * packs + pack] = through;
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

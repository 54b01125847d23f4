// Solves triangular systems that have few right-hand sides, in one pass over each matrix.
//
// A warp owns 32 unknowns of one right-hand side, a lane each. It subtracts the earlier unknowns a tile at a time, as
// their warps post them, solves its own tile on the diagonal, and posts the result. Tiles are handed out by a ticket
// counter, so a warp only waits for warps that are running. An upper triangle is read backwards, as a lower one.
// Systems of at most one tile wait for nothing, and several share a warp.
#include "field.cuh"

constexpr int TILE = THREADS, WORDS = Words<T>::COUNT;
static_assert(TILE == 32);
// The tiles by which the L2 cache is filled ahead. A warp that waited for memory would fall behind the chain.
constexpr int AHEAD = 4;

// One tile's unknowns. Each 64-bit word holds 32 bits of one and a ready flag, so no memory fence is needed.
struct Post {
    volatile u64 words[WORDS][TILE];

    DEVICE void send(T unknown) {
        const auto parts = Words<T>::of(unknown);
        UNROLLED for (int i = 0; i < WORDS; ++i) words[i][threadIdx.x] = 1ull << 32 | parts.at[i];
    }

    DEVICE T receive() const {
        Words<T> parts;
        for (bool is_ready = false; !is_ready;) {
            is_ready = true;
            UNROLLED for (int i = 0; i < WORDS; ++i) {
                const u64 word = words[i][threadIdx.x];
                parts.at[i] = word, is_ready &= word != 0;
            }
            // Lanes that left one by one would take a tenth of the whole time to meet again.
            is_ready = __all_sync(WHOLE_WARP, is_ready);
        }
        return bit_cast<T>(parts);
    }
};

// Substitution within the tile on the diagonal. `row` is this lane's, and `over_pivot` divides by this lane's pivot.
template <class Divide> DEVICE T solve_tile(const T* row, T rest, Divide over_pivot) {
    _Pragma("unroll 8") for (int k = 0; k < TILE; ++k) {
        const T factor = row[k], unknown = from_lane(over_pivot(rest), k);
        if (k < threadIdx.x) rest = rest - factor * unknown;
    }
    return over_pivot(rest);
}

// `systems` counts the columns of all of `x`. `tickets` and `posts`, one for each tile of each system, start zeroed.
KERNEL(THREADS) substitute(const Matrices<const T> a, const Matrices<T> x, const i64 n, const Divisor columns,
                           const Divisor systems, const i64 is_upper, const i64 is_unit, u64* tickets, Post* posts) {
    __shared__ T own[TILE][TILE + 1], earlier[TILE][TILE + 1];
    const int lane = threadIdx.x;
    i64 tile = from_lane(lane == 0 ? atomicAdd(tickets, 1ull) : 0, 0);
    const i64 system = systems.split(tile), top = tile * TILE;
    i64 matrix = system;
    const i64 column = columns.split(matrix), step = is_upper ? -1 : 1, origin = is_upper ? n - 1 : 0;
    const int rows = smaller<i64>(TILE, n - top);
    const auto load = [&](T (&to)[TILE][TILE + 1], i64 left) {
        const T* from = &a(matrix, origin + step * top, origin + step * smaller(left + lane, n - 1));
        T elements[TILE];
        UNROLLED for (int i = 0; i < TILE; ++i) elements[i] = i < rows ? from[i * step * a.row_stride] : T();
        __syncwarp();
        UNROLLED for (int i = 0; i < TILE; ++i) to[i][lane] = elements[i];
        __syncwarp();
    };
    const auto prefetch = [&](i64 left) {
        UNROLLED for (int j = 0; j < TILE; j += 64 / sizeof(T)) {
            const T* line = &a(matrix, origin + step * (top + min(lane, rows - 1)), origin + step * (left + j));
            asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
        }
    };

    T& result = x(matrix, origin + step * (top + min(lane, rows - 1)), column);
    T rest = lane < rows ? result : T();
    load(own, top);
    const T one = from_real<T>(1), pivot = lane < rows && !is_unit ? own[lane][lane] : one, reciprocal = one / pivot;
    for (i64 other = 0; other < tile; ++other) {
        if (other + AHEAD < tile) prefetch((other + AHEAD) * TILE);
        load(earlier, other * TILE);
        const T unknown = posts[other * systems.value + system].receive();
        T sums[4] = {};
        UNROLLED for (int k = 0; k < TILE; ++k) sums[k % 4] = sums[k % 4] + earlier[lane][k] * from_lane(unknown, k);
        rest = rest - ((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }

    // Each row waits for a quotient. A product with one correction is as accurate, and takes a fifth of the time.
    const auto by_reciprocal = [&](T y) { return y * reciprocal + (y - y * reciprocal * pivot) * reciprocal; };
    const bool has_reciprocal = fmin(larger_part(pivot), larger_part(reciprocal)) >= 4 * FloatFormat<Real>::tiny();
    if (is_unit) rest = solve_tile(own[lane], rest, [](T y) { return y; });
    else if (__all_sync(WHOLE_WARP, has_reciprocal)) rest = solve_tile(own[lane], rest, by_reciprocal);
    else rest = solve_tile(own[lane], rest, [&](T y) { return y / pivot; });
    posts[tile * systems.value + system].send(rest);
    if (lane < rows) result = rest;
}

// A team of `lanes` lanes, a power of two from n to TILE, owns each of the `systems`.
KERNEL(THREADS) substitute_short(const Matrices<const T> a, const Matrices<T> x, const i64 n, const Divisor columns,
                                 const i64 systems, const i64 is_upper, const i64 is_unit, const i64 lanes) {
    const int size = n, lane = threadIdx.x & (lanes - 1), first_lane = threadIdx.x - lane;
    i64 matrix = (i64(blockIdx.x) * THREADS + threadIdx.x) >> (__ffs(int(lanes)) - 1);
    const bool has_row = matrix < systems && lane < size;
    const i64 column = columns.split(matrix);
    const int step = is_upper ? -1 : 1, origin = is_upper ? size - 1 : 0, row = origin + step * lane;
    const T pivot = has_row && !is_unit ? a(matrix, row, row) : from_real<T>(1);
    const auto over_pivot = [&](T y) { return is_unit ? y : y / pivot; };
    T rest = has_row ? x(matrix, row, column) : T();
    for (int k = 0; k < size - 1; ++k) {
        const T factor = has_row && k < lane ? a(matrix, row, origin + step * k) : T();
        const T unknown = from_lane(over_pivot(rest), first_lane + k);
        if (k < lane) rest = rest - factor * unknown;
    }
    if (has_row) x(matrix, row, column) = over_pivot(rest);
}

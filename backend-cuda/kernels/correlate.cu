// Correlates an expression with an array of weights, along any number of axes.
//
// A block owns a tile of the last two axes of the result. It stages the values under that tile in shared memory, with
// the margin that the weights reach, so an expression and its boundary are computed once and not once for each tap.
// A thread then owns RUN results in a line, down or across, whichever way has more taps. It slides a group of taps
// along them in registers, which takes one load for about eight products.
//
// Weights of more than TAP_ROWS × TAP_COLUMNS, or with taps along leading axes, take several stages.
//
// RUN is odd, and PITCH is an odd multiple of ACROSS where a warp spans several rows, so no two lanes share a bank.
#include "expression.cuh"

constexpr int Y = RANK - 2, X = RANK - 1;
constexpr int ROWS = THREADS / ACROSS * (SLIDES_DOWN ? RUN : 1), COLUMNS = ACROSS * (SLIDES_DOWN ? 1 : RUN);
constexpr int STAGED_ROWS = ROWS + TAP_ROWS - 1, STAGED_COLUMNS = COLUMNS + TAP_COLUMNS - 1;
// A stage has LINES lines of TAPS weights each. These are the steps in the tile to the next tap and the next line.
constexpr int TAPS = SLIDES_DOWN ? TAP_ROWS : TAP_COLUMNS, LINES = SLIDES_DOWN ? TAP_COLUMNS : TAP_ROWS;
constexpr int TAP_STEP = SLIDES_DOWN ? PITCH : 1, LINE_STEP = SLIDES_DOWN ? 1 : PITCH;

struct Filter {
    // The shape of the result, with its last two axes counted in tiles, and that of the weights.
    Divisor tiles[RANK], taps[RANK];
    i64 outputs[RANK], origins[RANK];
    // A position p beyond an end stands for `slope * p` plus one of these.
    i64 before[RANK], after[RANK];
    i64 slope;
    // The taps along all leading axes together.
    i64 planes;
    // What lies at a position that is still outside: `fill`, or no term at all.
    f64 fill;
    u64 skips_outside;

    // Moves a position to the one that it stands for, and says whether that exists.
    DEVICE bool locate(const Expression& expression, int axis, Index& position) const {
        const Index length = expression.shape[axis].value;
        if (position < 0) position = Index(before[axis]) + Index(slope) * position;
        else if (position >= length) position = Index(after[axis]) + Index(slope) * position;
        return Unsigned<Index>(position) < Unsigned<Index>(length);
    }
};

template <class T> DEVICE T multiply_add(T a, T b, T sum) {
    if constexpr (is_complex<T>)
        return {fma(a.re, b.re, fma(-a.im, b.im, sum.re)), fma(a.re, b.im, fma(a.im, b.re, sum.im))};
    else if constexpr (is_float<T>) return fma(a, b, sum);
    else return op_add(sum, op_multiply(a, b));
}

template <class T> DEVICE bool is_finite(T x) {
    if constexpr (is_complex<T>) return isfinite(x.re) && isfinite(x.im);
    else if constexpr (is_float<T>) return isfinite(x);
    else return true;
}

// Fills the tile with the values from `corner` on. Most tiles lie wholly INSIDE the array, and need no checks.
template <bool INSIDE>
DEVICE void stage(Value* tile, const Expression& expression, const Filter& filter, Position corner, bool has_plane) {
    constexpr u32 STAGED = STAGED_ROWS * STAGED_COLUMNS;
    const Value fill = from_real<Value>(op_cast<RealOf<Value>>(filter.fill));
    _Pragma("unroll 1") for (u32 first = 0; first < STAGED; first += DEPTH * THREADS) {
        Position points[DEPTH];
        Loaded loaded[DEPTH];
        bool exists[DEPTH];
        // Past the end, a thread repeats the last element. With no branch, all its loads overlap.
        const auto place_of = [&](int k) { return smaller(first + k * THREADS + threadIdx.x % THREADS, STAGED - 1); };
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            Position& point = points[k] = corner;
            point.at[Y] += place_of(k) / STAGED_COLUMNS;
            point.at[X] += place_of(k) % STAGED_COLUMNS;
            exists[k] = INSIDE || (has_plane & filter.locate(expression, Y, point.at[Y]) &
                                   filter.locate(expression, X, point.at[X]));
            loaded[k] = expression.load(point, exists[k]);
        }
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            tile[place_of(k) + place_of(k) / STAGED_COLUMNS * (PITCH - STAGED_COLUMNS)] =
                exists[k] ? expression.compute(loaded[k], points[k]).at[0] : fill;
    }
}

template <int COUNT> DEVICE void add_taps(Value (&sums)[RUN], const Value* values, const Value* weights) {
    Value window[RUN + COUNT - 1];
    UNROLLED for (int i = 0; i < RUN + COUNT - 1; ++i) window[i] = values[i * TAP_STEP];
    UNROLLED for (int tap = 0; tap < COUNT; ++tap)
        UNROLLED for (int i = 0; i < RUN; ++i) sums[i] = multiply_add(weights[tap], window[i + tap], sums[i]);
}

// The weights from a multiple of GROUP on, in a form that lets the compiler load them as vectors.
DEVICE const Value* aligned(const Value* line, int tap) { return line + tap / GROUP * GROUP; }

// Left alone, the compiler keeps the addresses of a whole stage in registers, and too few warps remain.
constexpr int MIN_BLOCKS = (sizeof(Value) <= 4 ? 1024 : 512) / (THREADS < 64 ? 64 : THREADS);

KERNEL_MIN_BLOCKS(THREADS, MIN_BLOCKS) correlate(const Expression expression, const Filter filter, const Value* weights,
                                                 Value* out) {
    __shared__ Value tile[STAGED_ROWS * PITCH];
    __shared__ alignas(16) Value lines[LINES][(TAPS + 3) / 4 * 4];

    Position first;
    first.unravel<0, RANK>(filter.tiles, blockIdx.x);
    first.at[Y] *= ROWS;
    first.at[X] *= COLUMNS;
    const int row = threadIdx.x / ACROSS * (SLIDES_DOWN ? RUN : 1);
    const int column = threadIdx.x % ACROSS * (SLIDES_DOWN ? 1 : RUN);
    Value* const own = tile + row * PITCH + column;
    const Index height = expression.shape[Y].value, width = expression.shape[X].value;
    const Index tap_rows = filter.taps[Y].value, tap_columns = filter.taps[X].value;

    Value sums[RUN] = {};
    for (Index plane = 0; plane < Index(filter.planes); ++plane) {
        Position corner = {};
        if constexpr (RANK > 2) corner.unravel<0, Y>(filter.taps, plane);
        bool has_plane = true;
        UNROLLED for (int axis = 0; axis < Y; ++axis) {
            corner.at[axis] += first.at[axis] + Index(filter.origins[axis]);
            has_plane &= filter.locate(expression, axis, corner.at[axis]);
        }
        if (!has_plane && filter.skips_outside) continue;
        for (Index top = 0; top < tap_rows; top += TAP_ROWS) {
            for (Index left = 0; left < tap_columns; left += TAP_COLUMNS) {
                const Index y = corner.at[Y] = first.at[Y] + Index(filter.origins[Y]) + top;
                const Index x = corner.at[X] = first.at[X] + Index(filter.origins[X]) + left;
                const int rows = smaller<Index>(TAP_ROWS, tap_rows - top);
                const int columns = smaller<Index>(TAP_COLUMNS, tap_columns - left);
                const bool is_inside =
                    has_plane && y >= 0 && x >= 0 && y + STAGED_ROWS <= height && x + STAGED_COLUMNS <= width;
                if (is_inside) stage<true>(tile, expression, filter, corner, true);
                else stage<false>(tile, expression, filter, corner, has_plane);

                bool is_odd = false;
                for (int place = threadIdx.x; place < rows * TAP_COLUMNS; place += THREADS) {
                    const int i = place / TAP_COLUMNS, j = place % TAP_COLUMNS;
                    if (j >= columns) continue;
                    const Value weight = weights[(plane * tap_rows + top + i) * tap_columns + left + j];
                    lines[SLIDES_DOWN ? j : i][SLIDES_DOWN ? i : j] = weight;
                    is_odd |= !is_finite(weight);
                }
                // A zero stands in for a missing term, unless a weight would turn it into NaN.
                const bool checks_terms = __syncthreads_or(is_odd) && filter.skips_outside && !is_inside;

                const int taps = SLIDES_DOWN ? rows : columns;
                _Pragma("unroll 1") for (int line = 0; line < (SLIDES_DOWN ? columns : rows); ++line) {
                    const Value* const values = own + line * LINE_STEP;
                    int tap = 0;
                    _Pragma("unroll 1") for (; checks_terms && tap < taps; ++tap) {
                        UNROLLED for (int i = 0; i < RUN; ++i) {
                            const Index down = y + row + (SLIDES_DOWN ? tap + i : line);
                            const Index across = x + column + (SLIDES_DOWN ? line : tap + i);
                            if (down >= 0 && down < height && across >= 0 && across < width)
                                sums[i] = multiply_add(lines[line][tap], values[(tap + i) * TAP_STEP], sums[i]);
                        }
                    }
                    if constexpr (TAPS > TAIL) {
                        _Pragma("unroll 1") for (; tap + GROUP <= taps; tap += GROUP)
                            add_taps<GROUP>(sums, values + tap * TAP_STEP, aligned(lines[line], tap));
                    }
                    if constexpr (TAIL > 0) {
                        if (tap < taps) add_taps<TAIL>(sums, values + tap * TAP_STEP, aligned(lines[line], tap));
                    }
                }
                __syncthreads();
            }
        }
    }

    Index start = 0;
    UNROLLED for (int axis = 0; axis < RANK; ++axis) start = start * Index(filter.outputs[axis]) + first.at[axis];
    const int rows = smaller<Index>(ROWS, filter.outputs[Y] - first.at[Y]);
    const int columns = smaller<Index>(COLUMNS, filter.outputs[X] - first.at[X]);
    const auto store = [&](int i, int j, Value sum) {
        if (i < rows && j < columns) out[start + i * Index(filter.outputs[X]) + j] = sum;
    };
    if constexpr (SLIDES_DOWN && ACROSS >= 32) {
        UNROLLED for (int i = 0; i < RUN; ++i) store(row + i, column, sums[i]);
    } else {
        // The sums change hands, so that a warp's stores are adjacent.
        UNROLLED for (int i = 0; i < RUN; ++i) own[i * TAP_STEP] = sums[i];
        __syncthreads();
        UNROLLED for (int k = 0; k < RUN; ++k) {
            const u32 place = k * THREADS + threadIdx.x % THREADS, i = place / COLUMNS, j = place % COLUMNS;
            store(i, j, tile[i * PITCH + j]);
        }
    }
}

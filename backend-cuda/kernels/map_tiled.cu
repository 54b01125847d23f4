// Evaluates an expression elementwise, where some inputs are transposed against the output.
//
// A block owns ROWS × COLUMNS of the last two axes. It reads the tiled inputs down the columns, where they are
// adjacent, into shared memory; then it computes and writes along the rows, where everything else is.
#include "expression.cuh"

static_assert(WIDTH == 1 && RANK >= 2);
constexpr int ROW = RANK - 2, COLUMN = RANK - 1, PER_THREAD = ROWS * COLUMNS / THREADS;

// A tile in shared memory, padded so that the columns which a warp writes are spread over all banks.
template <class T, Access ACCESS>
using SharedTile = T[ACCESS == Access::Tiled ? ROWS : 1][ACCESS != Access::Tiled ? 1 : COLUMNS + (ROWS + 31) / ROWS];

// The expression's shape, with its last two axes counted in tiles.
struct Tiles {
    Divisor shape[RANK];
};

// This thread's k-th element of a tile whose lines are LENGTH long: its offset along a line, and its line. Each is a
// per-thread term plus a constant, so that an address costs one addition.
template <int LENGTH> DEVICE int along(int k) { return threadIdx.x % LENGTH + k * THREADS % LENGTH; }
template <int LENGTH> DEVICE int line(int k) { return threadIdx.x / LENGTH + k * THREADS / LENGTH; }

KERNEL(THREADS) map_tiled(const Expression expression, const StridedArray<RANK> out, const Tiles tiles) {
    Position corner;
    corner.unravel<0, RANK>(tiles.shape, blockIdx.x);
    corner.at[ROW] *= ROWS;
    corner.at[COLUMN] *= COLUMNS;
    const int rows = smaller<i64>(ROWS, expression.shape[ROW].value - corner.at[ROW]);
    const int columns = smaller<i64>(COLUMNS, expression.length - corner.at[COLUMN]);
    const auto at = [&](int row, int column) {
        Position point = corner;
        point.at[ROW] += row;
        point.at[COLUMN] += column;
        return point;
    };

#define STAGE(n, T, ACCESS)                                                                          \
    __shared__ SharedTile<T, ACCESS> tile##n;                                                           \
    if constexpr (ACCESS == Access::Tiled) {                                                         \
        T own[PER_THREAD] = {};                                                                             \
        UNROLLED for (int k = 0; k < PER_THREAD; ++k)                                                       \
            if (along<ROWS>(k) < rows && line<ROWS>(k) < columns)                                    \
                own[k] = *expression.inputs[n].locate<const T>(at(along<ROWS>(k), line<ROWS>(k)));   \
        UNROLLED for (int k = 0; k < PER_THREAD; ++k) tile##n[along<ROWS>(k)][line<ROWS>(k)] = own[k];      \
    }
    FOR_EACH_INPUT(STAGE)
    __syncthreads();

    _Pragma("unroll DEPTH") for (int k = 0; k < PER_THREAD; ++k) {
        const int row = line<COLUMNS>(k), column = along<COLUMNS>(k);
        if (row >= rows || column >= columns) continue;
        const Position point = at(row, column);
        Loaded loaded = expression.load(point, 1);
#define FETCH(n, T, ACCESS) \
    if constexpr (ACCESS == Access::Tiled) loaded.input##n.at[0] = tile##n[row][column];
        FOR_EACH_INPUT(FETCH)
        *out.locate<Value>(point) = expression.compute(loaded, point).at[0];
    }
}

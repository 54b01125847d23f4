// out = expression, where some inputs are transposed against the output.
//
// A block owns a TILE × TILE square of the last two axes. It reads the tiled inputs down the columns, where they are
// adjacent, into shared memory; then it computes and writes along the rows, where everything else is.
#include "expression.cuh"

static_assert(WIDTH == 1 && RANK >= 2);
constexpr int ROW = RANK - 2, COLUMN = RANK - 1;
constexpr int LINES = THREADS / TILE;

// Padded, so that a column is spread over all banks.
template <class T, Access ACCESS> using Staging = T[ACCESS == Access::Tiled ? TILE : 1][TILE + 1];

// `tiles` is the shape with its last two axes counted in tiles.
struct Tiles {
    Divisor shape[RANK];
};

KERNEL(THREADS) map(const Expression expression, const Operand<RANK> out, const Tiles tiles) {
    Position corner;
    corner.unravel<0, RANK>(tiles.shape, blockIdx.x);
    corner.at[ROW] *= TILE;
    corner.at[COLUMN] *= TILE;
    const int rows = smaller<i64>(TILE, expression.shape[ROW].value - corner.at[ROW]);
    const int columns = smaller<i64>(TILE, expression.length - corner.at[COLUMN]);
    const int along = threadIdx.x % TILE, line = threadIdx.x / TILE;
    const auto at = [&](int row, int column) {
        Position point = corner;
        point.at[ROW] += row;
        point.at[COLUMN] += column;
        return point;
    };

#define STAGE(n, T, ACCESS)                                                                  \
    __shared__ Staging<T, ACCESS> tile##n;                                                   \
    if constexpr (ACCESS == Access::Tiled) {                                                 \
        T column_part[TILE / LINES] = {};                                                    \
        UNROLLED for (int k = 0; k < TILE / LINES; ++k)                                      \
            if (along < rows && line + k * LINES < columns)                                  \
                column_part[k] = *expression.inputs[n].locate<const T>(at(along, line + k * LINES)); \
        UNROLLED for (int k = 0; k < TILE / LINES; ++k) tile##n[along][line + k * LINES] = column_part[k]; \
    }
    FOR_EACH_INPUT(STAGE)
    __syncthreads();

    if (along >= columns) return;
    _Pragma("unroll DEPTH") for (int row = line; row < rows; row += LINES) {
        const Position point = at(row, along);
        Loaded loaded = expression.load(point, 1);
#define FETCH(n, T, ACCESS) \
    if constexpr (ACCESS == Access::Tiled) loaded.input##n.at[0] = tile##n[row][along];
        FOR_EACH_INPUT(FETCH)
        *out.locate<Value>(point) = expression.compute(loaded, point).at[0];
    }
}

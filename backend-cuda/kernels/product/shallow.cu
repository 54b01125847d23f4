// Products with at most K terms in a sum, whose time is that of writing the result.
//
// A block takes ROWS rows of 32 × ACROSS columns. Each thread keeps its columns of the right factor in registers, and
// the warps take the rows of the left one in turn from shared memory.
#include "layout.cuh"
#include "instance.cuh"

constexpr int ACROSS = 16 / sizeof(T), COLUMNS = 32 * ACROSS;
using Terms = Pack<T, ACROSS>;
// The padding spreads adjacent lines over the banks.
template <int LINES> using Staged = Terms[LINES][K / ACROSS | 1];

// Copies LINES rows from number `first` on. Adjacent threads take elements that are adjacent in memory.
template <int LINES>
DEVICE void stage(Staged<LINES>& staged, const Matrices<const T>& factor, i64 matrix, i64 first, i64 end, int inner) {
    const T* corner = &factor(matrix, first, 0);
    const u32 lines = smaller<i64>(end - first, LINES);
    UNROLLED for (int start = 0; start < LINES * K; start += THREADS) {
        const u32 cell = start + threadIdx.x;
        const u32 line = factor.row_stride == 1 ? cell % LINES : cell / K;
        const u32 term = factor.row_stride == 1 ? cell / LINES : cell % K;
        const bool exists = line < lines && term < inner;
        const T element = exists ? corner[line * factor.row_stride + term * factor.column_stride] : T{};
        staged[line][term / ACROSS].at[term % ACROSS] = element;
    }
    static_assert(LINES * K % THREADS == 0);
}

// The rows of `b` are the right factor's columns.
KERNEL(THREADS) multiply_shallow(const Matrices<const T> a, const Matrices<const T> b, T* out, const Tiling tiling,
                                 const i64 inner) {
    const auto& [down, across, rows, columns] = tiling;
    __shared__ Staged<ROWS> lefts;
    __shared__ Staged<COLUMNS> rights;
    i64 matrix = blockIdx.x;
    const i64 side = across.split(matrix) * COLUMNS, top = down.split(matrix) * ROWS;
    stage<ROWS>(lefts, a, matrix, top, rows, inner);
    stage<COLUMNS>(rights, b, matrix, side, columns, inner);
    __syncthreads();

    const int lane = threadIdx.x % 32, width = smaller<i64>(columns - side, COLUMNS);
    Terms own[ACROSS][K / ACROSS];
    UNROLLED for (int c = 0; c < ACROSS; ++c) UNROLLED for (int i = 0; i < K / ACROSS; ++i)
        own[c][i] = rights[32 * c + lane][i];
    out += (matrix * rows + top) * columns + side + lane;
    const int height = smaller<i64>(rows - top, ROWS);
    _Pragma("unroll 2") for (int row = threadIdx.x / 32; row < height; row += THREADS / 32) {
        T sums[ACROSS] = {};
        UNROLLED for (int i = 0; i < K / ACROSS; ++i) {
            const Terms terms = lefts[row][i];
            UNROLLED for (int k = 0; k < ACROSS; ++k) UNROLLED for (int c = 0; c < ACROSS; ++c)
                sums[c] += terms.at[k] * own[c][i].at[k];
        }
        UNROLLED for (int c = 0; c < ACROSS; ++c)
            if (32 * c + lane < width) out[row * columns + 32 * c] = sums[c];
    }
}

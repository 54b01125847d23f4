// Products of integer matrices, which cuBLAS lacks.
//
// A block computes SIDE × SIDE results, and a thread 4 × 4 of them. The factors pass through shared memory DEPTH terms
// at a time, and the next terms are loaded while these are multiplied.
#include "layout.cuh"
#include "instance.cuh"

using Sum = Wrapping<T>;
using Four = Pack<Sum, 4>;
constexpr int DEPTH = 16, EACH = SIDE * DEPTH / THREADS;
static_assert(THREADS == SIDE / 4 * SIDE / 4);

// A thread's share of DEPTH terms of SIDE rows. Adjacent threads take elements that are adjacent in memory.
struct Strip {
    using Staged = Four[DEPTH][SIDE / 4 + 1];
    const Matrices<const T>& factor;
    i64 matrix, top, rows;
    T at[EACH];

    DEVICE u32 cell(int i) const { return threadIdx.x + i * THREADS; }
    DEVICE u32 row(int i) const { return factor.row_stride == 1 ? cell(i) % SIDE : cell(i) / DEPTH; }
    DEVICE u32 term(int i) const { return factor.row_stride == 1 ? cell(i) / SIDE : cell(i) % DEPTH; }

    DEVICE void load(i64 first, i64 end) {
        UNROLLED for (int i = 0; i < EACH; ++i)
            at[i] = top + row(i) < rows && first + term(i) < end ? factor(matrix, top + row(i), first + term(i)) : 0;
    }

    DEVICE void store(Staged& staged) const {
        UNROLLED for (int i = 0; i < EACH; ++i) staged[term(i)][row(i) / 4].at[row(i) % 4] = at[i];
    }
};

// The rows of `b` are the right factor's columns.
KERNEL(THREADS) multiply_integers(const Matrices<const T> a, const Matrices<const T> b, T* out, const Tiling tiling,
                                  const i64 inner) {
    const auto& [down, across, rows, columns] = tiling;
    __shared__ Strip::Staged lefts, rights;
    i64 matrix = blockIdx.x;
    const i64 side = across.split(matrix) * SIDE, top = down.split(matrix) * SIDE;
    const u32 y = threadIdx.x / (SIDE / 4), x = threadIdx.x % (SIDE / 4);
    Strip left = {a, matrix, top, rows}, right = {b, matrix, side, columns};
    left.load(0, inner), right.load(0, inner);
    Sum sums[4][4] = {};
    _Pragma("unroll 1") for (i64 next = DEPTH; next - DEPTH < inner; next += DEPTH) {
        left.store(lefts), right.store(rights);
        __syncthreads();
        left.load(next, inner), right.load(next, inner);
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const Four left_terms = lefts[k][y], right_terms = rights[k][x];
            UNROLLED for (int r = 0; r < 4; ++r) UNROLLED for (int c = 0; c < 4; ++c)
                sums[r][c] += left_terms.at[r] * right_terms.at[c];
        }
        __syncthreads();
    }
    UNROLLED for (int r = 0; r < 4; ++r) UNROLLED for (int c = 0; c < 4; ++c) {
        const i64 row = top + 4 * y + r, column = side + 4 * x + c;
        if (row < rows && column < columns) out[(matrix * rows + row) * columns + column] = sums[r][c];
    }
}

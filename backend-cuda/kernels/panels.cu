// The row exchanges of a blocked LU, after cuSOLVER has factored one panel of a column-major n × n matrix: the `width`
// columns from diagonal element `first` on.
#include "prelude.cuh"
#include "instance.cuh"

// `panel_pivots` are the panel's row exchanges, counted from 1 at its top. A thread owns a column. Outside the panel it
// makes those exchanges; inside, it records one in `pivots`, in the numbering of the whole matrix.
KERNEL(THREADS) exchange_rows(T* a, const i64 n, const i64 first, const i64 width, const i64* panel_pivots,
                              const i32* panel_info, i64* pivots, i32* info) {
    const i64 column = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (column >= n) return;
    if (column == 0 && *panel_info != 0) *info = *panel_info;
    if (column >= first && column < first + width) {
        pivots[column] = first + panel_pivots[column - first];
        return;
    }
    T* rows = a + column * n + first;
    for (i64 row = 0; row < width; ++row) {
        const i64 other = panel_pivots[row] - 1;
        if (other <= row || other >= n - first) continue;
        const T kept = rows[row];
        rows[row] = rows[other];
        rows[other] = kept;
    }
}

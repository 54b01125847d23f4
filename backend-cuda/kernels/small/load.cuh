// Loads a block's share of a batch of small matrices, with coalesced accesses.
#pragma once
#include "layout.cuh"

// Calls `place(matrix, row, column, element)` for each element of `count` matrices, at most MATRICES, from `first` on.
// Adjacent threads take adjacent elements, and each has several loads in flight.
template <int ROWS, int COLUMNS, int MATRICES, int THREADS, class T, class Place>
DEVICE void load_matrices(const Matrices<const T>& from, i64 first, int count, Place place) {
    constexpr u32 SIZE = ROWS * COLUMNS, EACH = (MATRICES * SIZE + THREADS - 1) / THREADS;
    constexpr int ROUNDS = (EACH + 15) / 16, DEPTH = (EACH + ROUNDS - 1) / ROUNDS;
    const bool is_dense = from.batch_stride == SIZE && (ROWS == 1 || from.row_stride == COLUMNS) &&
                          (COLUMNS == 1 || from.column_stride == 1);
    const T* dense = &from(first, 0, 0);
    const u32 end = count * SIZE;
    _Pragma("unroll 1") for (u32 start = threadIdx.x; start < end; start += DEPTH * THREADS) {
        T elements[DEPTH];
        if (is_dense) {
            UNROLLED for (int k = 0; k < DEPTH; ++k)
                if (start + k * THREADS < end) elements[k] = (dense + start)[k * THREADS];
        } else {
            UNROLLED for (int k = 0; k < DEPTH; ++k) {
                const u32 cell = start + k * THREADS;
                if (cell < end) elements[k] = from(first + cell / SIZE, cell / COLUMNS % ROWS, cell % COLUMNS);
            }
        }
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const u32 cell = start + k * THREADS, matrix = cell / SIZE, within = cell - matrix * SIZE;
            if (cell < end) place(matrix, within / COLUMNS, within % COLUMNS, elements[k]);
        }
    }
}

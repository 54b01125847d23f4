// Products of dense batches of M × K and K × N matrices whose rows are so short that each moves in a few accesses.
//
// A thread computes one row of a product, without shared memory. The cache serves the right factor to its M threads.
#include "layout.cuh"
#include "instance.cuh"

using Sum = Wrapping<T>;

KERNEL(THREADS) multiply_rows(const Pack<T, K>* a, const Pack<T, N>* b, Pack<T, N>* out, const i64 rows) {
    const i64 row = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (row >= rows) return;
    const Pack<T, K> left = a[row];
    Sum sums[N] = {};
    UNROLLED for (int k = 0; k < K; ++k) {
        const Pack<T, N> right = b[u64(row) / M * K + k];
        UNROLLED for (int j = 0; j < N; ++j) sums[j] = sums[j] + Sum(left.at[k]) * Sum(right.at[j]);
    }
    Pack<T, N> product;
    UNROLLED for (int j = 0; j < N; ++j) product.at[j] = sums[j];
    out[row] = product;
}

// Products of dense batches of M × K and K × N matrices whose rows are so short that each moves in a few accesses.
//
// A thread computes one row of a product, without shared memory. The cache serves the right factor to its M threads.
#include "layout.cuh"
#include "instance.cuh"

using Sum = Wrapping<T>;
using Terms = Pack<T, K>;
using Row = Pack<T, N>;

KERNEL(THREADS) multiply_rows(const Terms* a, const Row* b, Row* out, const i64 rows) {
    const i64 row = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (row >= rows) return;
    const Terms left = a[row];
    Sum sums[N] = {};
    UNROLLED for (int k = 0; k < K; ++k) {
        const Row right = b[u64(row) / M * K + k];
        UNROLLED for (int j = 0; j < N; ++j) sums[j] = sums[j] + Sum(left.at[k]) * Sum(right.at[j]);
    }
    Row product;
    UNROLLED for (int j = 0; j < N; ++j) product.at[j] = sums[j];
    out[row] = product;
}

// Products of batches of M × K and K × N matrices.
//
// A block loads MATRICES pairs into shared memory. A thread then owns DOWN × ACROSS elements of one product, spaced out
// so that adjacent threads write adjacent elements; only in the larger sizes is that more than one.
#include "small/load.cuh"
#include "instance.cuh"

using Sum = Wrapping<T>;
constexpr int DOWN = (M + 7) / 8, ACROSS = (N + 7) / 8;
constexpr int ROW_STEP = (M + DOWN - 1) / DOWN, COLUMN_STEP = (N + ACROSS - 1) / ACROSS;
constexpr int OWNERS = ROW_STEP * COLUMN_STEP;
// Keeps the rows that a warp reads at once on different banks.
constexpr int A_STRIDE = K % 16 == 0 ? K + 1 : K;

KERNEL(THREADS) small_matmul(const i64 batch, const Matrices<const T> a, const Matrices<const T> b, T* out) {
    __shared__ T lefts[MATRICES][M][A_STRIDE], rights[MATRICES][K][N];
    const i64 first = i64(blockIdx.x) * MATRICES;
    const int count = smaller<i64>(MATRICES, batch - first);
    load_matrices<M, K, MATRICES, THREADS>(a, first, count, [](int m, int i, int k, T x) { lefts[m][i][k] = x; });
    load_matrices<K, N, MATRICES, THREADS>(b, first, count, [](int m, int k, int j, T x) { rights[m][k][j] = x; });
    __syncthreads();

    out += first * (M * N);
    for (u32 owner = threadIdx.x; owner < count * OWNERS; owner += THREADS) {
        const u32 matrix = owner / OWNERS, top = owner / COLUMN_STEP % ROW_STEP, left = owner % COLUMN_STEP;
        Sum sums[DOWN][ACROSS] = {};
        _Pragma("unroll 8") for (int k = 0; k < K; ++k) {
            // Past the edge, a thread repeats the last row or column and drops the result.
            UNROLLED for (int r = 0; r < DOWN; ++r) UNROLLED for (int c = 0; c < ACROSS; ++c) {
                const u32 i = smaller<u32>(top + r * ROW_STEP, M - 1), j = smaller<u32>(left + c * COLUMN_STEP, N - 1);
                sums[r][c] = sums[r][c] + Sum(lefts[matrix][i][k]) * Sum(rights[matrix][k][j]);
            }
        }
        UNROLLED for (int r = 0; r < DOWN; ++r) UNROLLED for (int c = 0; c < ACROSS; ++c) {
            const u32 i = top + r * ROW_STEP, j = left + c * COLUMN_STEP;
            if (i < M && j < N) out[(matrix * M + i) * N + j] = sums[r][c];
        }
    }
}

// Left-looking Cholesky factorization of N × N matrices, a column at a time. A lane owns rows.
#include "small/block.cuh"

// Only the lower triangle of `a` is used.
DEVICE Status decompose(Matrix<N, N>& a) {
    bool is_definite = true;
    OUTER_LOOP for (int k = 0; k < N; ++k) {
        FOR_TEAM(i, k, N) {
            T rest = a(i, k);
            INNER_LOOP for (int j = 0; j < k; ++j) rest = rest - a(i, j) * conj(a(k, j));
            a(i, k) = i == k && real(rest) < LEAST_PIVOT * real(a(k, k)) ? T() : rest;
        }
        Team::sync();
        const Real pivot = real(a(k, k)), root = sqrt(pivot);
        is_definite &= pivot > 0;
        Team::sync();
        FOR_TEAM(i, k, N) a(i, k) = i == k ? from_real<T>(root) : a(i, k) / root;
        Team::sync();
    }
    return is_definite ? Ok : NotPositiveDefinite;
}

KERNEL(THREADS) small_cholesky(const i64 batch, u32* status, const Matrices<const T> a, T* lower) {
    __shared__ Matrix<N, N> matrices[MATRICES];
    const Block block(batch);
    block.load<N, N>(a, [](int matrix, int i, int j, T element) { matrices[matrix](i, j) = element; });
    block.run(status, [](int matrix) { return decompose(matrices[matrix]); });
    block.store<N, N>(lower, [](int matrix, int i, int j) {
        return j <= i ? matrices[matrix](i, j) : from_real<T>(0);
    });
}

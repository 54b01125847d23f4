// SVD of M × N matrices, M ≥ N, by one-sided Jacobi (see `one_sided.cuh`).
//
// Columns of zeros, from a matrix of low rank, are replaced so that U is orthonormal.
#include "one_sided.cuh"
#include "small/jacobi.cuh"

DEVICE Status decompose(Matrix<M, N>& a, Matrix<N, N>& right, Spectrum& spectrum) {
    const int exponent = Team::scale_to_unit(a);
    const Status outcome = sweep(right, [&](int p, int q) { return orthogonalise(a, right, p, q); });
    OUTER_LOOP for (int j = 0; j < N; ++j) {
        const Real length = make_unit(a, j);
        if (Team::lane() == 0) spectrum.values(j) = length;
    }
    Team::sync();
    for (int j = 0; j < N; ++j)
        if (spectrum.values(j) == 0) complete_basis(a, j);
    spectrum.finish(true, exponent);
    return outcome;
}

// `u` and `vh` may both be null.
KERNEL(THREADS) small_svd(const i64 batch, u32* status, const Matrices<const T> a, Real* values, T* u, T* vh) {
    __shared__ Matrix<M, N> lefts[MATRICES];
    __shared__ Matrix<N, N> rights[MATRICES];
    __shared__ Spectrum spectra[MATRICES];
    const Block block(batch);
    block.load<M, N>(a, [](int matrix, int i, int j, T element) { lefts[matrix](i, j) = element; });
    block.run(status, [](int matrix) { return decompose(lefts[matrix], rights[matrix], spectra[matrix]); });
    block.store<1, N>(values, [](int matrix, int, int j) {
        return spectra[matrix].values(spectra[matrix].columns(j));
    });
    if (!u) return;
    block.store<M, N>(u, [](int matrix, int i, int j) { return lefts[matrix](i, spectra[matrix].columns(j)); });
    block.store<N, N>(vh, [](int matrix, int i, int j) { return conj(rights[matrix](j, spectra[matrix].columns(i))); });
}

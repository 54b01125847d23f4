// SVD of M × N matrices, M ≥ N, by one-sided Jacobi.
#include "one_sided.cuh"
#include "small/jacobi.cuh"

DEVICE Status decompose(Matrix<M, N>& a, Matrix<N, N>& right, Spectrum& spectrum) {
    const int exponent = Team::normalise(a);
    const Status verdict = sweep(right, [&](int p, int q) { return orthogonalise(a, right, p, q); });
    STEPS for (int j = 0; j < N; ++j) {
        const Real length = make_unit(a, j);
        if (Team::lane() == 0) spectrum.values(j) = length;
    }
    Team::sync();
    for (int j = 0; j < N; ++j)
        if (spectrum.values(j) == 0) complete(a, j);
    spectrum.finish(true, exponent);
    return verdict;
}

// `u` and `vh` may both be null.
KERNEL(THREADS) factor(const i64 batch, u32* status, const Matrices<const T> a, Real* values, T* u, T* vh) {
    __shared__ Matrix<M, N> lefts[MEMBERS];
    __shared__ Matrix<N, N> rights[MEMBERS];
    __shared__ Spectrum spectra[MEMBERS];
    const Block block(batch);
    block.load<M, N>(a, [](int member, int i, int j, T element) { lefts[member](i, j) = element; });
    block.run(status, [](int member) { return decompose(lefts[member], rights[member], spectra[member]); });
    block.store<1, N>(values, [](int member, int, int j) {
        return spectra[member].values(spectra[member].columns(j));
    });
    if (!u) return;
    block.store<M, N>(u, [](int member, int i, int j) { return lefts[member](i, spectra[member].columns(j)); });
    block.store<N, N>(vh, [](int member, int i, int j) { return conj(rights[member](j, spectra[member].columns(i))); });
}

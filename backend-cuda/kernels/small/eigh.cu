// Eigendecomposition of Hermitian N × N matrices by cyclic Jacobi rotations.
#include "small/jacobi.cuh"

DEVICE Status decompose(Matrix<N, N>& a, Matrix<N, N>& vectors, Spectrum& spectrum) {
    SHARE(i, 0, N) {
        a(i, i) = from_real<T>(real(a(i, i)));
        STEPS for (int j = 0; j < i; ++j) a(j, i) = conj(a(i, j));
    }
    Team::sync();
    const int exponent = Team::normalise(a);
    const Status verdict = sweep(vectors, [&](int p, int q) {
        const Real first = real(a(p, p)), second = real(a(q, q)), size = modulus(a(p, q));
        if (is_negligible_coupling(first, second, size)) return false;
        const Rotation rotation(first, second, a(p, q), size);
        Team::sync();
        rotation.apply(vectors, p, q);
        SHARE(i, 0, N) {
            if (i == p || i == q) {
                a(i, i) = from_real<T>(i == p ? first - rotation.shift : second + rotation.shift);
                a(i, p + q - i) = from_real<T>(0);
            } else {
                rotation.apply(a(i, p), a(i, q));
                a(p, i) = conj(a(i, p));
                a(q, i) = conj(a(i, q));
            }
        }
        Team::sync();
        return true;
    });
    SHARE(i, 0, N) spectrum.values(i) = real(a(i, i));
    spectrum.finish(false, exponent);
    return verdict;
}

// `vectors` may be null.
KERNEL(THREADS) factor(const i64 batch, u32* status, const Matrices<const T> a, Real* values, T* vectors) {
    __shared__ Matrix<N, N> matrices[MEMBERS], bases[MEMBERS];
    __shared__ Spectrum spectra[MEMBERS];
    const Block block(batch);
    block.load<N, N>(a, [](int member, int i, int j, T element) { matrices[member](i, j) = element; });
    block.run(status, [](int member) { return decompose(matrices[member], bases[member], spectra[member]); });
    block.store<1, N>(values, [](int member, int, int j) {
        return spectra[member].values(spectra[member].columns(j));
    });
    if (!vectors) return;
    block.store<N, N>(vectors, [](int member, int i, int j) { return bases[member](i, spectra[member].columns(j)); });
}

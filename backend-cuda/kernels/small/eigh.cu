// Eigendecomposition of Hermitian N × N matrices by cyclic Jacobi rotations.
//
// Each rotation zeroes one off-diagonal pair, and is accumulated in the eigenvectors. A lane owns rows.
#include "small/jacobi.cuh"

DEVICE Status decompose(Matrix<N, N>& a, Matrix<N, N>& vectors, Spectrum& spectrum) {
    FOR_TEAM(i, 0, N) {
        a(i, i) = from_real<T>(real(a(i, i)));
        OUTER_LOOP for (int j = 0; j < i; ++j) a(j, i) = conj(a(i, j));
    }
    Team::sync();
    const int exponent = Team::scale_to_unit(a);
    const Status outcome = sweep(vectors, [&](int p, int q) {
        const Real first = real(a(p, p)), second = real(a(q, q)), size = modulus(a(p, q));
        if (is_negligible_coupling(first, second, size)) return false;
        const Rotation rotation(first, second, a(p, q), size);
        Team::sync();
        rotation.apply(vectors, p, q);
        FOR_TEAM(i, 0, N) {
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
    FOR_TEAM(i, 0, N) spectrum.values(i) = real(a(i, i));
    spectrum.finish(false, exponent);
    return outcome;
}

// `vectors` may be null.
KERNEL(THREADS) small_eigh(const i64 batch, u32* status, const Matrices<const T> a, Real* values, T* vectors) {
    __shared__ Matrix<N, N> matrices[MATRICES], bases[MATRICES];
    __shared__ Spectrum spectra[MATRICES];
    const Block block(batch);
    block.load<N, N>(a, [](int matrix, int i, int j, T element) { matrices[matrix](i, j) = element; });
    block.run(status, [](int matrix) { return decompose(matrices[matrix], bases[matrix], spectra[matrix]); });
    block.store<1, N>(values, [](int matrix, int, int j) {
        return spectra[matrix].values(spectra[matrix].columns(j));
    });
    if (!vectors) return;
    block.store<N, N>(vectors, [](int matrix, int i, int j) { return bases[matrix](i, spectra[matrix].columns(j)); });
}

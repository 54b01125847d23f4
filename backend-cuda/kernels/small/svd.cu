// SVD of M × N matrices, M ≥ N, by one-sided Jacobi: columns are rotated until they are orthogonal, and their lengths
// are then the singular values.
#include "small/jacobi.cuh"

// Beside a peak of 1, a column this short counts as zero. Above it, no square underflows.
constexpr Real NEGLIGIBLE = EPSILON * EPSILON;

DEVICE T overlap(Matrix<M, N>& a, int p, int q) {
    T sum = from_real<T>(0);
    SHARE(i, 0, M) sum = sum + conj(a(i, p)) * a(i, q);
    return Team::sum(sum);
}

DEVICE Real squared_length(Matrix<M, N>& a, int column) {
    Real sum = 0;
    SHARE(i, 0, M) sum += squared_modulus(a(i, column));
    return Team::sum(sum);
}

// Returns the length that the column had. A negligible one becomes zero.
DEVICE Real make_unit(Matrix<M, N>& a, int column) {
    const Real length = sqrt(squared_length(a, column));
    SHARE(i, 0, M) a(i, column) = length > NEGLIGIBLE ? a(i, column) / length : from_real<T>(0);
    return length > NEGLIGIBLE ? length : 0;
}

// Fills a column of zeros with a unit vector orthogonal to the others, starting from the axis that they cover least.
__device__ __noinline__ void complete(Matrix<M, N>& a, int column) {
    Real freest = 0;
    int row = 0;
    SHARE(i, 0, M) {
        Real free = 1;
        for (int j = 0; j < N; ++j) free -= squared_modulus(a(i, j));
        if (free > freest) freest = free, row = i;
    }
    Team::find_largest(freest, row);
    SHARE(i, 0, M) a(i, column) = identity_at(i, row);
    // The second round removes what rounding left of the first.
    for (int step = 0; step < 2 * N; ++step) {
        const int other = step % N;
        if (other == column) continue;
        const T part = overlap(a, other, column);
        SHARE(i, 0, M) a(i, column) = a(i, column) - a(i, other) * part;
    }
    make_unit(a, column);
}

DEVICE Status decompose(Matrix<M, N>& a, Matrix<N, N>& right, Spectrum& spectrum) {
    const int exponent = Team::normalise(a);
    // Rounding alone leaves this much of a computed cosine.
    const Real tolerance = EPSILON * (1 + sqrt(Real(M)) / 2);
    const Status verdict = sweep(right, [&](int p, int q) {
        const Real first = squared_length(a, p), second = squared_length(a, q);
        const T coupling = overlap(a, p, q);
        const Real size = modulus(coupling);
        if (sqrt(fmin(first, second)) <= NEGLIGIBLE || size <= tolerance * sqrt(first) * sqrt(second)) return false;
        const Rotation rotation(first, second, coupling, size);
        rotation.apply(a, p, q);
        rotation.apply(right, p, q);
        return true;
    });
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
    block.store<1, N>(values, [](int member, int, int j) { return spectra[member].values(spectra[member].columns(j)); });
    if (!u) return;
    block.store<M, N>(u, [](int member, int i, int j) { return lefts[member](i, spectra[member].columns(j)); });
    block.store<N, N>(vh, [](int member, int i, int j) { return conj(rights[member](j, spectra[member].columns(i))); });
}

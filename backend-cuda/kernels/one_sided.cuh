// The steps of a one-sided Jacobi SVD: columns are rotated until they are orthogonal, and their lengths are then the
// singular values. A team does each step, and its lanes own rows. The matrix is scaled to about 1.
#pragma once
#include "rotation.cuh"

template <class A> DEVICE T dot(A& a, int p, int q) {
    T sum = from_real<T>(0);
    FOR_TEAM(i, 0, a.rows) sum = sum + conj(a(i, p)) * a(i, q);
    return Team::sum(sum);
}

template <class A> DEVICE Real squared_length(A& a, int column) {
    Real sum = 0;
    FOR_TEAM(i, 0, a.rows) sum += squared_modulus(a(i, column));
    return Team::sum(sum);
}

// Scales a column to length 1, or to zero if it is negligible. Returns the length that it had.
template <class A> DEVICE Real make_unit(A& a, int column) {
    const Real length = sqrt(squared_length(a, column));
    FOR_TEAM(i, 0, a.rows) a(i, column) = length > NEGLIGIBLE ? a(i, column) / length : from_real<T>(0);
    return length > NEGLIGIBLE ? length : 0;
}

// Fills a column of zeros with a unit vector orthogonal to the others, starting from the axis that they cover least.
template <class A> __device__ __noinline__ void complete_basis(A& a, int column) {
    Real freest = 0;
    int row = 0;
    FOR_TEAM(i, 0, a.rows) {
        Real free = 1;
        for (int j = 0; j < a.columns; ++j) free -= squared_modulus(a(i, j));
        if (free > freest) freest = free, row = i;
    }
    Team::find_largest(freest, row);
    FOR_TEAM(i, 0, a.rows) a(i, column) = identity_at(i, row);
    // The second round removes what rounding left of the first.
    for (int step = 0; step < 2 * a.columns; ++step) {
        const int other = step % a.columns;
        if (other == column) continue;
        const T part = dot(a, other, column);
        FOR_TEAM(i, 0, a.rows) a(i, column) = a(i, column) - a(i, other) * part;
    }
    make_unit(a, column);
}

// Rotates two columns of `a`, and of `right` with them, unless they are orthogonal already. Returns whether it did.
template <class A, class V> DEVICE bool orthogonalise(A& a, V& right, int p, int q) {
    Real first = 0, second = 0;
    T coupling = from_real<T>(0);
    FOR_TEAM(i, 0, a.rows) {
        const T x = a(i, p), y = a(i, q);
        first += squared_modulus(x);
        second += squared_modulus(y);
        coupling = coupling + conj(x) * y;
    }
    first = Team::sum(first), second = Team::sum(second), coupling = Team::sum(coupling);
    // Rounding alone leaves this much of a computed cosine.
    const Real tolerance = EPSILON * (1 + sqrt(Real(smaller(int(a.rows), 64))) / 2), size = modulus(coupling);
    if (sqrt(fmin(first, second)) <= NEGLIGIBLE || size <= tolerance * sqrt(first) * sqrt(second)) return false;
    const Rotation rotation(first, second, coupling, size);
    rotation.apply(a, p, q);
    rotation.apply(right, p, q);
    return true;
}

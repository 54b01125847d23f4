// Jacobi rotations, applied by a team whose lanes own rows.
#pragma once
#include "team.cuh"

// Convergence is quadratic, and takes about ten sweeps, or a few dozen on a graded matrix.
constexpr int MAX_SWEEPS = 100;

// Whether an off-diagonal element of this `size` can be dropped from a matrix scaled to about 1. The test is relative
// to its two diagonal elements, so that the small eigenvalues of a graded matrix keep their digits.
DEVICE bool is_negligible_coupling(Real first, Real second, Real size) {
    return size <= EPSILON * fmax(sqrt(fabs(first * second)) / 2, EPSILON);
}

// The rotation of two columns that makes the Hermitian matrix [first, coupling; ·, second] diagonal.
struct Rotation {
    T sine;
    // sine / (1 + cosine). With it a small rotation is a small correction, and rounding does not pile up.
    T half_tangent;
    // How much moves from the first diagonal element to the second.
    Real shift;

    // A value-initialised rotation is the identity.
    Rotation() = default;

    DEVICE Rotation(Real first, Real second, T coupling, Real size) {
        const Real cotangent = (second - first) / (2 * size);
        const Real tangent = copysign(Real(1), cotangent) / (fabs(cotangent) + hypot(cotangent, Real(1)));
        const Real cosine = 1 / sqrt(1 + tangent * tangent);
        sine = coupling / size * (tangent * cosine);
        half_tangent = sine / (1 + cosine);
        shift = tangent * size;
    }

    DEVICE void apply(T& x, T& y) const {
        const T old_x = x, old_y = y;
        x = old_x - conj(sine) * (old_y + half_tangent * old_x);
        y = old_y + sine * (old_x - conj(half_tangent) * old_y);
    }

    template <class M> DEVICE void apply(M& a, int p, int q) const {
        FOR_TEAM(i, 0, a.rows) apply(a(i, p), a(i, q));
    }
};

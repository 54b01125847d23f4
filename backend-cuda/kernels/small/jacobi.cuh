// What the two Jacobi methods share. In both, a lane owns rows.
#pragma once
#include "small/team.cuh"

// Convergence is quadratic, and takes about ten sweeps at these sizes.
constexpr int MAX_SWEEPS = 60;

// The rotation of two columns that makes the Hermitian matrix [first, coupling; ·, second] diagonal.
struct Rotation {
    T sine;
    // sine / (1 + cosine). With it a small rotation is a small correction, and rounding does not pile up.
    T half_tangent;
    // How much moves from the first diagonal element to the second.
    Real shift;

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

    template <int ROWS> DEVICE void apply(Matrix<ROWS, N>& a, int p, int q) const { SHARE(i, 0, ROWS) apply(a(i, p), a(i, q)); }
};

// Calls `rotate(p, q)`, which says whether it had to, for all pairs of columns until a whole sweep is idle.
template <class Rotate> DEVICE Status sweep(Matrix<N, N>& vectors, Rotate rotate) {
    SHARE(i, 0, N) STEPS for (int j = 0; j < N; ++j) vectors(i, j) = identity_at(i, j);
    _Pragma("unroll 1") for (int sweeps = 0; sweeps < MAX_SWEEPS; ++sweeps) {
        bool rotated = false;
        STEPS for (int p = 0; p < N - 1; ++p) STEPS for (int q = p + 1; q < N; ++q) rotated |= rotate(p, q);
        if (!rotated) return Ok;
    }
    return NoConvergence;
}

// N values with the order of their columns.
struct Spectrum {
    Matrix<N, 1, Real> values;
    Matrix<N, 1, int> columns;

    // Orders `columns` by `values`, and gives those their scale back.
    DEVICE void finish(bool descending, int exponent) {
        Team::sync();
        SHARE(j, 0, N) {
            int place = 0;
            STEPS for (int k = 0; k < N; ++k) place += values(k) == values(j) ? k < j : (values(k) > values(j)) == descending;
            columns(place) = j;
        }
        Team::sync();
        SHARE(j, 0, N) values(j) = times_power_of_two(values(j), exponent);
    }
};

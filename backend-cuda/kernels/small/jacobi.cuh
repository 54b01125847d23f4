// The sweep and the final ordering that the Jacobi methods of `eigh.cu` and `svd.cu` share. A lane owns rows.
#pragma once
#include "rotation.cuh"
#include "small/block.cuh"

// The loops over pairs of columns are unrolled only where there are few pairs.
constexpr int PAIR_UNROLL = N <= 3 ? 3 : 1;

// Starts `vectors` as the identity, and calls `rotate(p, q)` for all pairs of columns until a whole sweep returns
// false.
template <class Rotate> DEVICE Status sweep(Matrix<N, N>& vectors, Rotate rotate) {
    FOR_TEAM(i, 0, N) OUTER_LOOP for (int j = 0; j < N; ++j) vectors(i, j) = identity_at(i, j);
    _Pragma("unroll 1") for (int sweeps = 0; sweeps < MAX_SWEEPS; ++sweeps) {
        bool rotated = false;
        _Pragma("unroll PAIR_UNROLL") for (int p = 0; p < N - 1; ++p)
            _Pragma("unroll PAIR_UNROLL") for (int q = p + 1; q < N; ++q) rotated |= rotate(p, q);
        if (!rotated) return Ok;
    }
    return NoConvergence;
}

// N values with the order of their columns.
struct Spectrum {
    Matrix<N, 1, Real> values;
    Matrix<N, 1, int> columns;

    // Orders `columns` by `values`, and multiplies the values by 2^exponent.
    DEVICE void finish(bool descending, int exponent) {
        Team::sync();
        FOR_TEAM(j, 0, N) {
            int place = 0;
            OUTER_LOOP for (int k = 0; k < N; ++k)
                place += values(k) == values(j) ? k < j : (values(k) > values(j)) == descending;
            columns(place) = j;
        }
        Team::sync();
        FOR_TEAM(j, 0, N) values(j) = times_power_of_two(values(j), exponent);
    }
};

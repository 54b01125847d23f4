// What the two Jacobi methods share. In both, a lane owns rows.
#pragma once
#include "rotation.cuh"
#include "small/block.cuh"

// Every pair gets code of its own only where there are few.
constexpr int PAIR_UNROLL = N <= 3 ? 3 : 1;

// Calls `rotate(p, q)`, which says whether it had to, for all pairs of columns until a whole sweep is idle.
template <class Rotate> DEVICE Status sweep(Matrix<N, N>& vectors, Rotate rotate) {
    SHARE(i, 0, N) STEPS for (int j = 0; j < N; ++j) vectors(i, j) = identity_at(i, j);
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

    // Orders `columns` by `values`, and gives those their scale back.
    DEVICE void finish(bool descending, int exponent) {
        Team::sync();
        SHARE(j, 0, N) {
            int place = 0;
            STEPS for (int k = 0; k < N; ++k)
                place += values(k) == values(j) ? k < j : (values(k) > values(j)) == descending;
            columns(place) = j;
        }
        Team::sync();
        SHARE(j, 0, N) values(j) = times_power_of_two(values(j), exponent);
    }
};

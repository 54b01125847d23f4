// One-sided Jacobi SVD of a batch of staged matrices, with no more columns than rows.
//
// A block owns a matrix. Columns meet as in a round-robin tournament, and a warp owns one pair of each round.
#include "one_sided.cuh"

constexpr int WARPS = THREADS / TEAM;

// `work` becomes U. Neither its columns nor the values are sorted. `v` may be null.
KERNEL(THREADS) medium_svd(const Matrices<T> work, const i64 m, const i64 n, Real* values, const Matrices<T> v,
                           i32* infos) {
    const i64 matrix = blockIdx.x;
    const ColumnMajor a(work, matrix, m, n), right(v, matrix, v.data ? n : 0, n);
    Real* lengths = values + matrix * n;
    const int warp = Team::index();
    for (int j = warp; j < n; j += WARPS) FOR_TEAM(i, 0, right.rows) right(i, j) = identity_at(i, j);

    // An odd number of seats, around which all columns move but the last of an even count.
    const int seats = (n - 1) | 1;
    bool has_rotated = true;
    for (int sweeps = 0; has_rotated && sweeps < MAX_SWEEPS; ++sweeps) {
        bool rotated = false;
        for (int round = 0; round < seats; ++round) {
            __syncthreads();
            for (int pair = warp; pair <= seats / 2; pair += WARPS) {
                const int p = (round + pair) % seats, q = pair == 0 ? seats : (round + seats - pair) % seats;
                if (q < n) rotated |= orthogonalise(a, right, p, q);
            }
        }
        has_rotated = __syncthreads_or(rotated);
    }
    if (threadIdx.x == 0) infos[matrix] = has_rotated;

    for (int j = warp; j < n; j += WARPS) {
        const Real length = make_unit(a, j);
        if (Team::lane() == 0) lengths[j] = length;
    }
    __syncthreads();
    for (int j = 0; v.data && warp == 0 && j < n; ++j)
        if (lengths[j] == 0) complete_basis(a, j);
}

// One-sided Jacobi SVD of a batch of staged matrices, with no more columns than rows.
//
// A block owns a matrix. Columns meet as in a round-robin tournament, and a warp owns one pair of each round.
#include "one_sided.cuh"

constexpr int WARPS = THREADS / TEAM;

// `work` becomes U. Neither it nor the values are in order. `v` may be null.
KERNEL(THREADS) decompose(const Matrices<T> work, const i64 m, const i64 n, Real* values, const Matrices<T> v,
                          i32* codes) {
    const i64 member = blockIdx.x;
    const Columns a(work, member, m, n), right(v, member, v.data ? n : 0, n);
    Real* lengths = values + member * n;
    const int warp = Team::member();
    for (int j = warp; j < n; j += WARPS) SHARE(i, 0, right.rows) right(i, j) = identity_at(i, j);

    // An odd number of seats, around which all columns move but the last of an even count.
    const int seats = (n - 1) | 1;
    bool is_busy = true;
    for (int sweeps = 0; is_busy && sweeps < MAX_SWEEPS; ++sweeps) {
        bool rotated = false;
        for (int round = 0; round < seats; ++round) {
            __syncthreads();
            for (int pair = warp; pair <= seats / 2; pair += WARPS) {
                const int p = (round + pair) % seats, q = pair == 0 ? seats : (round + seats - pair) % seats;
                if (q < n) rotated |= orthogonalise(a, right, p, q);
            }
        }
        is_busy = __syncthreads_or(rotated);
    }
    if (threadIdx.x == 0) codes[member] = is_busy;

    for (int j = warp; j < n; j += WARPS) {
        const Real length = make_unit(a, j);
        if (Team::lane() == 0) lengths[j] = length;
    }
    __syncthreads();
    for (int j = 0; v.data && warp == 0 && j < n; ++j)
        if (lengths[j] == 0) complete(a, j);
}

// One-sided Jacobi SVD of a batch of staged matrices, with at most MAX_COLUMNS columns and no fewer rows.
//
// A block owns a matrix. Columns meet as in a round-robin tournament, and a warp owns one pair of each round.
#include "one_sided.cuh"

constexpr int WARPS = THREADS / TEAM;

// Destroys `work` and `spare`. `u` and `v` may both be null.
KERNEL(THREADS) decompose(const Matrices<T> work, const Matrices<T> spare, const i64 m, const i64 n, Real* values,
                          const Matrices<T> u, const Matrices<T> v, i32* codes) {
    __shared__ Real lengths[MAX_COLUMNS];
    const i64 member = blockIdx.x;
    const Columns a(work, member, m, n), right(spare, member, u.data ? n : 0, n);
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
    for (int j = 0; u.data && warp == 0 && j < n; ++j)
        if (lengths[j] == 0) complete(a, j);
    __syncthreads();

    for (int j = warp; j < n; j += WARPS) {
        int place = 0;
        for (int k = 0; k < n; ++k) place += lengths[k] == lengths[j] ? k < j : lengths[k] > lengths[j];
        if (Team::lane() == 0) values[member * n + place] = lengths[j];
        if (!u.data) continue;
        SHARE(i, 0, a.rows) u(member, i, place) = a(i, j);
        SHARE(i, 0, right.rows) v(member, i, place) = right(i, j);
    }
}

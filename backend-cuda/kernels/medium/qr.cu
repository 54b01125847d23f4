// Householder QR of a batch of staged matrices, too large for shared memory and too small to fill the device alone.
//
// In `medium_qr` a block owns a matrix and a warp owns columns. In `medium_form_q` a warp owns one column of a Q.
// Reflector k is I − weight v vᴴ, where v is `head` followed by what lies below the diagonal, unscaled.
#include "team.cuh"

constexpr int WARPS = THREADS / TEAM;

struct Reflector {
    T head, weight;

    DEVICE void apply(const ColumnMajor& a, int k, const ColumnMajor& x, int column) const {
        const auto v = [&](int i) { return i == k ? head : a(i, k); };
        // A lane keeps to the same rows for every k, so it only ever reads what it wrote itself.
        T dot = from_real<T>(0);
        FOR_TEAM(i, k / TEAM * TEAM, a.rows) if (i >= k) dot = dot + conj(v(i)) * x(i, column);
        dot = weight * Team::sum(dot);
        FOR_TEAM(i, k / TEAM * TEAM, a.rows) if (i >= k) x(i, column) = x(i, column) - v(i) * dot;
    }
};

KERNEL(THREADS) medium_qr(const Matrices<T> work, const i64 m, const i64 n, Reflector* reflectors) {
    const ColumnMajor a(work, blockIdx.x, m, n);
    const int count = smaller(m, n);
    for (int k = 0; k < count; ++k) {
        // Every warp works the reflector out for itself, which saves a barrier.
        const T first = a(k, k);
        Real tail = 0;
        FOR_TEAM(i, k + 1, a.rows) tail += squared_modulus(a(i, k));
        tail = Team::sum(tail);
        const Real diagonal = -copysign(sqrt(squared_modulus(first) + tail), real(first));
        const bool is_needed = fabs(diagonal) >= NEGLIGIBLE && (tail != 0 || imag(first) != 0);
        Reflector reflector = {first - from_real<T>(diagonal), from_real<T>(0)};
        if (is_needed) {
            reflector.weight = from_real<T>(-1) / (conj(reflector.head) * diagonal);
            const Reflector adjoint = {reflector.head, conj(reflector.weight)};
            for (int j = k + 1 + Team::index(); j < a.columns; j += WARPS) adjoint.apply(a, k, a, j);
        }
        __syncthreads();
        if (threadIdx.x != 0) continue;
        reflectors[i64(blockIdx.x) * count + k] = reflector;
        if (is_needed) a(k, k) = from_real<T>(diagonal);
    }
}

KERNEL(THREADS) medium_form_q(const Matrices<T> work, const i64 m, const i64 n, const Reflector* reflectors,
                              const Matrices<T> bases, const Divisor columns, const i64 batch) {
    i64 matrix = i64(blockIdx.x) * WARPS + Team::index();
    const int column = columns.split(matrix), count = smaller(m, n);
    if (matrix >= batch) return;
    const ColumnMajor a(work, matrix, m, n), q(bases, matrix, m, columns.value);
    FOR_TEAM(i, 0, q.rows) q(i, column) = identity_at(i, column);
    for (int k = smaller(column, count - 1); k >= 0; --k)
        Reflector(reflectors[matrix * count + k]).apply(a, k, q, column);
}

// Householder QR of M × N matrices, with K columns of Q. A lane owns columns.
// As in LAPACK, reflector k is I − τ v vᴴ, where v starts with 1 and the rest of it is kept below the diagonal.
#include "small/block.cuh"

constexpr int REFLECTORS = M < N ? M : N;

template <int COLUMNS> DEVICE void reflect(Matrix<M, COLUMNS>& x, int column, Matrix<M, N>& a, int k, T tau) {
    T dot = x(k, column);
    OUTER_LOOP for (int i = k + 1; i < M; ++i) dot = dot + conj(a(i, k)) * x(i, column);
    dot = tau * dot;
    x(k, column) = x(k, column) - dot;
    OUTER_LOOP for (int i = k + 1; i < M; ++i) x(i, column) = x(i, column) - a(i, k) * dot;
}

DEVICE void decompose(Matrix<M, N>& a, Matrix<M, K>& q) {
    const int exponent = Team::scale_to_unit(a);
    T taus[REFLECTORS];
    OUTER_LOOP for (int k = 0; k < REFLECTORS; ++k) {
        const T head = a(k, k);
        Real tail = 0;
        FOR_TEAM(i, k + 1, M) tail += squared_modulus(a(i, k));
        tail = Team::sum(tail);
        const Real diagonal = -copysign(sqrt(squared_modulus(head) + tail), real(head));
        taus[k] = from_real<T>(0);
        if (fabs(diagonal) < NEGLIGIBLE || (tail == 0 && imag(head) == 0)) continue;
        taus[k] = (from_real<T>(diagonal) - head) / diagonal;
        Team::sync();
        FOR_TEAM(i, k, M) a(i, k) = i == k ? from_real<T>(diagonal) : a(i, k) / (head - from_real<T>(diagonal));
        Team::sync();
        FOR_TEAM(j, k + 1, N) reflect(a, j, a, k, conj(taus[k]));
        Team::sync();
    }
    FOR_TEAM(j, 0, K) {
        OUTER_LOOP for (int i = 0; i < M; ++i) q(i, j) = identity_at(i, j);
        OUTER_LOOP for (int k = smaller(j, REFLECTORS - 1); k >= 0; --k) reflect(q, j, a, k, taus[k]);
    }
    Team::sync();
    FOR_TEAM(j, 0, N) OUTER_LOOP for (int i = 0; i < M; ++i)
        a(i, j) = i <= j ? times_power_of_two(a(i, j), exponent) : from_real<T>(0);
}

KERNEL(THREADS) small_qr(const i64 batch, u32* status, const Matrices<const T> a, T* q, T* r) {
    __shared__ Matrix<M, N> triangles[MATRICES];
    __shared__ Matrix<M, K> bases[MATRICES];
    const Block block(batch);
    block.load<M, N>(a, [](int matrix, int i, int j, T element) { triangles[matrix](i, j) = element; });
    block.run(status, [](int matrix) {
        decompose(triangles[matrix], bases[matrix]);
        return Ok;
    });
    block.store<M, K>(q, [](int matrix, int i, int j) { return bases[matrix](i, j); });
    block.store<K, N>(r, [](int matrix, int i, int j) { return triangles[matrix](i, j); });
}

// Householder QR of M × N matrices, with K columns of Q. A lane owns columns.
// As in LAPACK, reflector k is I − τ v vᴴ, where v starts with 1 and the rest of it is kept below the diagonal.
#include "small/block.cuh"

constexpr int REFLECTORS = M < N ? M : N;

template <int COLUMNS> DEVICE void reflect(Matrix<M, COLUMNS>& x, int column, Matrix<M, N>& a, int k, T tau) {
    T overlap = x(k, column);
    STEPS for (int i = k + 1; i < M; ++i) overlap = overlap + conj(a(i, k)) * x(i, column);
    overlap = tau * overlap;
    x(k, column) = x(k, column) - overlap;
    STEPS for (int i = k + 1; i < M; ++i) x(i, column) = x(i, column) - a(i, k) * overlap;
}

DEVICE void decompose(Matrix<M, N>& a, Matrix<M, K>& q) {
    const int exponent = Team::normalise(a);
    T taus[REFLECTORS];
    STEPS for (int k = 0; k < REFLECTORS; ++k) {
        const T head = a(k, k);
        Real tail = 0;
        SHARE(i, k + 1, M) tail += squared_modulus(a(i, k));
        tail = Team::sum(tail);
        const Real diagonal = -copysign(sqrt(squared_modulus(head) + tail), real(head));
        taus[k] = from_real<T>(0);
        if (fabs(diagonal) < NEGLIGIBLE || (tail == 0 && imag(head) == 0)) continue;
        taus[k] = (from_real<T>(diagonal) - head) / diagonal;
        Team::sync();
        SHARE(i, k, M) a(i, k) = i == k ? from_real<T>(diagonal) : a(i, k) / (head - from_real<T>(diagonal));
        Team::sync();
        SHARE(j, k + 1, N) reflect(a, j, a, k, conj(taus[k]));
        Team::sync();
    }
    SHARE(j, 0, K) {
        STEPS for (int i = 0; i < M; ++i) q(i, j) = identity_at(i, j);
        STEPS for (int k = smaller(j, REFLECTORS - 1); k >= 0; --k) reflect(q, j, a, k, taus[k]);
    }
    Team::sync();
    SHARE(j, 0, N) STEPS for (int i = 0; i < M; ++i)
        a(i, j) = i <= j ? times_power_of_two(a(i, j), exponent) : from_real<T>(0);
}

KERNEL(THREADS) factor(const i64 batch, u32* status, const Matrices<const T> a, T* q, T* r) {
    __shared__ Matrix<M, N> triangles[MEMBERS];
    __shared__ Matrix<M, K> bases[MEMBERS];
    const Block block(batch);
    block.load<M, N>(a, [](int member, int i, int j, T element) { triangles[member](i, j) = element; });
    block.run(status, [](int member) {
        decompose(triangles[member], bases[member]);
        return Ok;
    });
    block.store<M, K>(q, [](int member, int i, int j) { return bases[member](i, j); });
    block.store<K, N>(r, [](int member, int i, int j) { return triangles[member](i, j); });
}

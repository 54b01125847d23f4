// Gaussian elimination with partial pivoting on N × N matrices with K right-hand sides, in registers.
// With none, the result is the LU factorization. `order` lists the pivot rows.
#include "small/block.cuh"

constexpr int SIDES = K == 0 ? 1 : K;
using Order = Matrix<N, 1, int>;

// The first bad pivot decides. One that overflowed would give a finite, wrong answer.
DEVICE void judge(T pivot, Status& verdict) {
    if (verdict == Ok) verdict = !is_finite(pivot) ? NonFinite : larger_part(pivot) == 0 ? Singular : Ok;
}

// Each unknown is subtracted from all those before it, so an overflow in any shows in the first.
DEVICE void judge_first_unknown(T x, Status& verdict) {
    if (verdict == Ok && !is_finite(x)) verdict = NonFinite;
}

#if ALONE

// One thread holds the whole system, and exchanges its rows.
DEVICE Status eliminate(Matrix<N, N>& shared_a, Matrix<N, SIDES>& shared_b, Order& shared_order) {
    T a[N][N + K];
    int order[N];
    UNROLLED for (int i = 0; i < N; ++i) {
        order[i] = i;
        UNROLLED for (int j = 0; j < N + K; ++j) a[i][j] = j < N ? shared_a(i, j) : shared_b(i, j - N);
    }
    Status verdict = Ok;
    UNROLLED for (int k = 0; k < N; ++k) {
        // Registers cannot be indexed at run time, so each larger candidate is brought up in turn.
        UNROLLED for (int i = k + 1; i < N; ++i) {
            const bool is_larger = pivot_size(a[i][k]) > pivot_size(a[k][k]);
            swap_if(is_larger, order[k], order[i]);
            UNROLLED for (int j = K == 0 ? 0 : k; j < N + K; ++j) swap_if(is_larger, a[k][j], a[i][j]);
        }
        judge(a[k][k], verdict);
        UNROLLED for (int i = k + 1; i < N; ++i) {
            a[i][k] = a[i][k] / a[k][k];
            UNROLLED for (int j = k + 1; j < N + K; ++j) a[i][j] = a[i][j] - a[i][k] * a[k][j];
        }
    }
    UNROLLED for (int k = N - 1; k >= 0; --k) {
        UNROLLED for (int j = N; j < N + K; ++j) {
            shared_b(k, j - N) = a[k][j] = a[k][j] / a[k][k];
            UNROLLED for (int i = 0; i < k; ++i) a[i][j] = a[i][j] - a[i][k] * a[k][j];
        }
        if (K > 0) continue;
        shared_order(k) = order[k];
        UNROLLED for (int j = 0; j < N; ++j) shared_a(k, j) = a[k][j];
    }
    UNROLLED for (int j = N; j < N + K; ++j) judge_first_unknown(a[0][j], verdict);
    return verdict;
}

// Where row i of a result lies.
DEVICE int place_of(Order&, int i) { return i; }

#else

// A lane holds what is left of one row of `a`, and rows never move. Each step shifts the registers by one column, so
// that one copy of the code serves them all. Finished columns and the right-hand sides are in shared memory.
DEVICE Status eliminate(Matrix<N, N>& a, Matrix<N, SIDES>& b, Order& order) {
    const int lane = Team::lane();
    T row[N];
    UNROLLED for (int j = 0; j < N; ++j) row[j] = lane < N ? a(lane, j) : T();
    // The step at which this row became the pivot; N until then, and more for a lane without a row.
    int step = lane < N ? N : N + 1;
    const auto subtract_sides = [&](T multiple, int pivot) {
        INNER for (int j = 0; j < K; ++j) b(lane, j) = b(lane, j) - multiple * b(pivot, j);
    };
    Status verdict = Ok;
    STEPS for (int k = 0; k < N; ++k) {
        const int pivot = Team::lane_of_largest(pivot_size(row[0]), step == N);
        if (lane == pivot) step = k, order(k) = lane;
        const T diagonal = Team::broadcast(row[0], pivot);
        judge(diagonal, verdict);
        const T multiple = step == N ? row[0] / diagonal : from_real<T>(0);
        if (lane < N) a(lane, k) = step == N ? multiple : row[0];
        UNROLLED for (int j = 1; j < N; ++j) {
            if (j % 4 == 1 && k + j >= N) break;
            row[j - 1] = row[j] - multiple * Team::broadcast(row[j], pivot);
        }
        Team::sync();
        if (step == N) subtract_sides(multiple, pivot);
    }
    STEPS for (int k = N - 1; K > 0 && k >= 0; --k) {
        Team::sync();
        const int pivot = order(k);
        SHARE(j, 0, K) b(pivot, j) = b(pivot, j) / a(pivot, k);
        Team::sync();
        if (step < k) subtract_sides(a(lane, k), pivot);
    }
    INNER for (int j = 0; j < K; ++j) judge_first_unknown(b(order(0), j), verdict);
    return verdict;
}

DEVICE int place_of(Order& order, int i) { return order(i); }

#endif

// With right-hand sides, `out` gets the solutions and `rows` is null. Without, `b` is not read.
KERNEL(THREADS) factor(const i64 batch, u32* status, const Matrices<const T> a, const Matrices<const T> b, T* out,
                       i64* rows) {
    __shared__ Matrix<N, N> matrices[MEMBERS];
    __shared__ Matrix<N, SIDES> sides[MEMBERS];
    __shared__ Order orders[MEMBERS];
    const Block block(batch);
    // For a matrix that is never worked on.
    if (K == 0) SHARE(i, 0, N) orders[Team::member()](i) = i;
    block.load<N, N>(a, [](int member, int i, int j, T element) { matrices[member](i, j) = element; });
    if (K > 0) block.load<N, SIDES>(b, [](int member, int i, int j, T element) { sides[member](i, j) = element; });
    block.run(status, [](int member) { return eliminate(matrices[member], sides[member], orders[member]); });
    block.store<N, K == 0 ? N : K>(out, [](int member, int i, int j) {
        const int place = place_of(orders[member], i);
        return K == 0 ? matrices[member](place, j) : sides[member](place, j);
    });
    if (K == 0) block.store<N, 1>(rows, [](int member, int i, int) { return orders[member](i); });
}

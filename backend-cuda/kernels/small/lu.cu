// Gaussian elimination with partial pivoting on N × N matrices with K right-hand sides, in registers.
// With none, the result is the LU factorization, or with ONLY_PIVOTS its signed pivots. `order` lists the pivot rows.
// Solutions and pivots are checked by amplification.cuh, and in single precision those in doubt go to redo.cuh.
#include "small/amplification.cuh"
#include "small/block.cuh"

constexpr int SIDES = K == 0 ? 1 : K;
constexpr bool GIVES_FACTORS = K == 0 && !ONLY_PIVOTS;
using Order = Matrix<N, 1, int>;

// The first bad pivot decides. One that overflowed would give a finite, wrong answer.
DEVICE void check_pivot(T pivot, Status& outcome) {
    if (outcome == Ok) outcome = !is_finite(pivot) ? NonFinite : larger_part(pivot) == 0 ? Singular : Ok;
}

// Each unknown is subtracted from all those before it, so an overflow in any shows in the first.
DEVICE void check_first_unknown(T x, Status& outcome) {
    if (outcome == Ok && !is_finite(x)) outcome = NonFinite;
}

// Plain factors get no estimate here: ndkeel-core probes them itself.
DEVICE void check_error(T error, Status& outcome) {
    if (!GIVES_FACTORS && outcome == Ok && !is_tolerable(error)) outcome = Singular;
}

DEVICE T signed_pivot(T pivot, int step, bool is_odd) { return step == 0 && is_odd ? T() - pivot : pivot; }

#if ONE_THREAD

// One thread holds the whole system, and exchanges its rows.
DEVICE Status eliminate(Matrix<N, N>& shared_a, Matrix<N, SIDES>& shared_b, Order& shared_order) {
    T a[N][N + K];
    int order[N];
    Real scales[N] = {}, largest_pivot = 0;
    UNROLLED for (int i = 0; i < N; ++i) {
        order[i] = i;
        UNROLLED for (int j = 0; j < N + K; ++j) a[i][j] = j < N ? shared_a(i, j) : shared_b(i, j - N);
        UNROLLED for (int j = 0; j < N; ++j) scales[i] = fmax(scales[i], larger_part(a[i][j]));
    }
    Status outcome = Ok;
    bool is_odd = false;
    UNROLLED for (int k = 0; k < N; ++k) {
        // Registers cannot be indexed at run time, so each larger candidate is brought up in turn.
        UNROLLED for (int i = k + 1; i < N; ++i) {
            const bool is_larger = pivot_size(a[i][k]) > pivot_size(a[k][k]);
            is_odd ^= is_larger;
            swap_if(is_larger, order[k], order[i]);
            swap_if(is_larger, scales[k], scales[i]);
            UNROLLED for (int j = GIVES_FACTORS ? 0 : k; j < N + K; ++j) swap_if(is_larger, a[k][j], a[i][j]);
        }
        check_pivot(a[k][k], outcome);
        largest_pivot = fmax(largest_pivot, larger_part(a[k][k]));
        UNROLLED for (int i = k + 1; i < N; ++i) {
            a[i][k] = a[i][k] / a[k][k];
            // With so few rows, a bound is close enough, and needs no further exchanges.
            scales[i] += larger_part(a[i][k]) * scales[k];
            UNROLLED for (int j = k + 1; j < N + K; ++j) a[i][j] = a[i][j] - a[i][k] * a[k][j];
        }
    }
    T errors[N];
    UNROLLED for (int k = N - 1; k >= 0; --k) {
        T known = {};
        UNROLLED for (int j = k + 1; j < N; ++j) {
            known = known - a[k][j] * errors[j];
            scales[k] = fmax(scales[k], larger_part(a[k][j]));
        }
        errors[k] = rough_quotient(away_from_zero(known, scales[k] + underflow_term(largest_pivot)), a[k][k]);
        check_error(errors[k], outcome);
        UNROLLED for (int j = N; j < N + K; ++j) {
            shared_b(k, j - N) = a[k][j] = a[k][j] / a[k][k];
            UNROLLED for (int i = 0; i < k; ++i) a[i][j] = a[i][j] - a[i][k] * a[k][j];
        }
        if (ONLY_PIVOTS) shared_b(k) = signed_pivot(a[k][k], k, is_odd);
        if (!GIVES_FACTORS) continue;
        shared_order(k) = order[k];
        UNROLLED for (int j = 0; j < N; ++j) shared_a(k, j) = a[k][j];
    }
    UNROLLED for (int j = N; j < N + K; ++j) check_first_unknown(a[0][j], outcome);
    return outcome;
}

// The shared-memory row that holds row i of a result.
DEVICE int place_of(Order&, int i) { return i; }

#else

// A lane holds what is left of one row of `a`, and rows never move. Each step shifts the registers by one column, so
// that one copy of the code serves them all. Finished columns and the right-hand sides are in shared memory.
DEVICE Status eliminate(Matrix<N, N>& a, Matrix<N, SIDES>& b, Order& order) {
    const int lane = Team::lane();
    T row[N];
    Real scale = 0, largest_upper = 0, largest_pivot = 0;
    UNROLLED for (int j = 0; j < N; ++j) scale = fmax(scale, larger_part(row[j] = lane < N ? a(lane, j) : T()));
    // The step at which this row became the pivot; N until then, and more for a lane without a row.
    int step = lane < N ? N : N + 1;
    const auto subtract_sides = [&](T multiple, int pivot) {
        INNER_LOOP for (int j = 0; j < K; ++j) b(lane, j) = b(lane, j) - multiple * b(pivot, j);
    };
    Status outcome = Ok;
    bool is_odd = false;
    T known = {};
    OUTER_LOOP for (int k = 0; k < N; ++k) {
        const int pivot = Team::lane_of_largest(pivot_size(row[0]), step == N);
        if (ONLY_PIVOTS) is_odd ^= __popc(__ballot_sync(Team::mask(), step == N && lane < pivot) & Team::mask()) % 2;
        if (lane == pivot) step = k, order(k) = lane;
        const T diagonal = Team::broadcast(row[0], pivot);
        check_pivot(diagonal, outcome);
        largest_pivot = fmax(largest_pivot, larger_part(diagonal));
        const T multiple = step == N ? row[0] / diagonal : from_real<T>(0);
        if (!GIVES_FACTORS) known = known - multiple * Team::broadcast(away_from_zero(known, scale), pivot);
        if (step < N) largest_upper = fmax(largest_upper, larger_part(row[0]));
        if (lane < N) a(lane, k) = step == N ? multiple : row[0];
        UNROLLED for (int j = 1; j < N; ++j) {
            if (j % 4 == 1 && k + j >= N) break;
            row[j - 1] = row[j] - multiple * Team::broadcast(row[j], pivot);
        }
        Team::sync();
        if (step == N) subtract_sides(multiple, pivot);
    }
    if (GIVES_FACTORS) return outcome;

    const T own_pivot = lane < N ? a(lane, step) : from_real<T>(1);
    const T reciprocal = rough_quotient(from_real<T>(1), own_pivot);
    if (ONLY_PIVOTS && lane < N) b(lane) = signed_pivot(own_pivot, step, is_odd);
    scale = fmax(larger_part(away_from_zero(known, scale)), largest_upper) + underflow_term(largest_pivot);
    known = {};
    OUTER_LOOP for (int k = N - 1; k >= 0; --k) {
        Team::sync();
        const int pivot = order(k);
        const T error = Team::broadcast(away_from_zero(known, scale) * reciprocal, pivot);
        FOR_TEAM(j, 0, K) b(pivot, j) = b(pivot, j) / a(pivot, k);
        Team::sync();
        if (step >= k) continue;
        const T above = a(lane, k);
        known = known - above * error;
        subtract_sides(above, pivot);
    }
    // No later step changes a row's known terms, so each lane can check its own.
    const bool is_accurate = lane >= N || is_tolerable(away_from_zero(known, scale) * reciprocal);
    if (!__all_sync(Team::mask(), is_accurate) && outcome == Ok) outcome = Singular;
    INNER_LOOP for (int j = 0; j < K; ++j) check_first_unknown(b(order(0), j), outcome);
    return outcome;
}

DEVICE int place_of(Order& order, int i) { return order(i); }

#endif

#if REDO_IN_DOUBLE
#include "small/redo.cuh"

// Overwrites a matrix's solutions or pivots with those of an elimination in double precision.
DEVICE Status redo(const Matrices<const T>& a, const Matrices<const T>& b, i64 matrix, Matrix<N, SIDES>& results,
                   Order& order) {
    Double row[N];
    const DoubleLu lu(a, matrix, row);
    const bool has_row = lu.step < N;
    bool fits = true;
    ROLLED for (int j = 0; j < K; ++j) {
        const T x = converted<T>(lu.solve(converted<Double>(has_row ? b(matrix, DoubleLu::lane(), j) : T())));
        if (has_row) results(place_of(order, lu.step), j) = x, fits &= is_finite(x);
    }
    if (ONLY_PIVOTS && has_row) {
        const T pivot = converted<T>(row[lu.step]);
        results(place_of(order, lu.step)) = signed_pivot(pivot, lu.step, lu.is_odd);
        fits = is_finite(pivot) && larger_part(pivot) >= FloatFormat<Real>::tiny();
    }
    return __all_sync(WHOLE_WARP, fits && lu.is_regular) ? Ok : Singular;
}
#endif

// `out` gets the solutions, the pivots or the factors, and only with the last is `rows` written. Without right-hand
// sides, `b` is not read.
KERNEL(THREADS) small_lu(const i64 batch, u32* status, const Matrices<const T> a, const Matrices<const T> b,
                         T* out, i64* rows) {
    __shared__ Matrix<N, N> matrices[MATRICES];
    __shared__ Matrix<N, SIDES> sides[MATRICES];
    __shared__ Order orders[MATRICES];
    const Block block(batch);
    // A matrix that is not finite is never worked on, and must still get a permutation.
    if (GIVES_FACTORS) FOR_TEAM(i, 0, N) orders[Team::index()](i) = i;
    block.load<N, N>(a, [](int matrix, int i, int j, T element) { matrices[matrix](i, j) = element; });
    if (K > 0) block.load<N, SIDES>(b, [](int matrix, int i, int j, T element) { sides[matrix](i, j) = element; });
    block.run(status, [](int matrix) { return eliminate(matrices[matrix], sides[matrix], orders[matrix]); });
#if REDO_IN_DOUBLE
    const auto redo_matrix = [&](int matrix) {
        return redo(a, b, block.first + matrix, sides[matrix], orders[matrix]);
    };
    if (!GIVES_FACTORS) block.redo_singular(status, redo_matrix);
#endif
    block.store<N, GIVES_FACTORS ? N : SIDES>(out, [](int matrix, int i, int j) {
        const int place = place_of(orders[matrix], i);
        return GIVES_FACTORS ? matrices[matrix](place, j) : sides[matrix](place, j);
    });
    if (GIVES_FACTORS) block.store<N, 1>(rows, [](int matrix, int i, int) { return orders[matrix](i); });
}

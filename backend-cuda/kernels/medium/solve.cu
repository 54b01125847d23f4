// Solves a batch of systems of up to 64 rows, or gives their signed pivots, with the checks of `small/lu.cu`.
//
// A block owns a matrix, in shared memory. Rows never move, and in every warp a lane owns the same two of them. The
// warps share out the columns: those of the matrix while it is factored, and then those of the right-hand sides.
// Matrices of the dtype Given are worked on as T. Where that is wider, the kernel redoes what a first launch failed at.
#include "small/amplification.cuh"
#include "team.cuh"

constexpr int WARPS = THREADS / TEAM, SLOTS = 2;
// The right-hand sides that a warp takes at once, so that they share its loads and its latencies.
constexpr int GROUP = 4;
#define FOR_SLOTS(slot) UNROLLED for (int slot = 0; slot < SLOTS; ++slot)

DEVICE int row_of(int slot) { return Team::lane() + slot * TEAM; }

// A value for each row, held by the lanes of a warp.
template <class V> struct Column {
    V at[SLOTS];
    DEVICE V of_row(int row) const {
        V own = at[0], other = at[1];
        swap_if(row >= TEAM, own, other);
        return from_lane(own, row);
    }
};

struct Factors {
    T* cells;
    // The pivot rows.
    int* order;
    int n;
    // The step at which each row became the pivot; n until then, and more where there is no row.
    Column<int> steps = {};
    Column<T> reciprocals = {};
    Real largest_pivot = 0;
    bool is_odd = false;

    DEVICE T& operator()(int row, int column) const { return cells[row * (n | 1) + column]; }
    DEVICE bool has_row(int slot) const { return row_of(slot) < n; }
    DEVICE T own_pivot(int slot) const { return (*this)(row_of(slot), steps.at[slot]); }

    // The largest magnitude in each row, from that row's column in `firsts` on.
    DEVICE Column<Real> largest_in_rows(Column<int> firsts) const {
        Column<Real> sizes = {};
        FOR_SLOTS(slot) for (int j = firsts.at[slot]; has_row(slot) && j < n; ++j)
            sizes.at[slot] = fmax(sizes.at[slot], larger_part((*this)(row_of(slot), j)));
        return sizes;
    }

    // Every warp finds the pivot and the multiples for itself, so a step needs only one barrier.
    DEVICE Status factor() {
        const Factors& a = *this;
        FOR_SLOTS(slot) steps.at[slot] = has_row(slot) ? n : n + 1;
        for (int k = 0; k < n; ++k) {
            Column<T> column;
            FOR_SLOTS(slot) column.at[slot] = steps.at[slot] == n ? a(row_of(slot), k) : T();
            const Real sizes[] = {pivot_size(column.at[0]), pivot_size(column.at[1])};
            const int lane = Team::lane_of_largest(fmax(sizes[0], sizes[1]), true);
            const int pivot = Team::broadcast(row_of(sizes[1] > sizes[0]), lane);
            const T diagonal = column.of_row(pivot);
            if (!is_finite(diagonal) || larger_part(diagonal) == 0) return is_finite(diagonal) ? Singular : NonFinite;
            largest_pivot = fmax(largest_pivot, larger_part(diagonal));
            FOR_SLOTS(slot) {
                is_odd ^= __popc(Team::where(steps.at[slot] == n && row_of(slot) < pivot)) % 2;
                if (row_of(slot) == pivot) steps.at[slot] = k;
                if (steps.at[slot] == n) column.at[slot] = column.at[slot] / diagonal;
            }
            for (int j = k + 1 + Team::index(); j < n; j += WARPS) {
                const T upper = a(pivot, j);
                FOR_SLOTS(slot) if (steps.at[slot] == n)
                    a(row_of(slot), j) = a(row_of(slot), j) - column.at[slot] * upper;
            }
            __syncthreads();
            if (Team::index() != 0) continue;
            if (Team::lane() == 0) order[k] = pivot;
            FOR_SLOTS(slot) if (steps.at[slot] == n) a(row_of(slot), k) = column.at[slot];
        }
        __syncthreads();
        FOR_SLOTS(slot) if (has_row(slot)) reciprocals.at[slot] = from_real<T>(1) / own_pivot(slot);
        return Ok;
    }

    // Substitution with L or U. `unknown(rest, row)` turns what is left of a pivot row into that step's unknown.
    template <bool IS_LOWER, int SIDES, class Unknown>
    DEVICE void substitute(Column<T> (&sides)[SIDES], Unknown unknown) const {
        _Pragma("unroll 2") for (int done = 0; done < n; ++done) {
            const int k = IS_LOWER ? done : n - 1 - done, pivot = order[k];
            T found[SIDES];
            UNROLLED for (int j = 0; j < SIDES; ++j) found[j] = unknown(sides[j].of_row(pivot), pivot);
            FOR_SLOTS(slot) if (has_row(slot) && (IS_LOWER ? k < steps.at[slot] : steps.at[slot] < k)) {
                const T factor = (*this)(row_of(slot), k);
                UNROLLED for (int j = 0; j < SIDES; ++j) sides[j].at[slot] = sides[j].at[slot] - factor * found[j];
            }
        }
    }

    // Whether the elimination has kept some digits, and its reciprocals all of theirs. `scales` holds the largest
    // magnitude in each row of the matrix.
    DEVICE bool is_accurate(Column<Real> scales) const {
        Column<T> lower[1] = {}, upper[1] = {};
        substitute<true>(lower, [&](T rest, int row) { return away_from_zero(rest, scales.of_row(row)); });
        const Column<Real> in_upper = largest_in_rows(steps);
        FOR_SLOTS(slot) {
            const Real grown = larger_part(away_from_zero(lower[0].at[slot], scales.at[slot]));
            scales.at[slot] = fmax(grown, in_upper.at[slot]) + underflow_term(largest_pivot);
        }
        bool passes = largest_pivot * FloatFormat<Real>::tiny() < Real(0.5);
        substitute<false>(upper, [&](T rest, int row) {
            const T error = away_from_zero(rest, scales.of_row(row)) * reciprocals.of_row(row);
            passes &= is_tolerable(error);
            return error;
        });
        return passes;
    }
};

// `out` gets the solutions, or if there are no `sides` the pivots. Then `b` is not read.
KERNEL(THREADS) medium_solve(const Matrices<const Given> a, const Matrices<const Given> b, const i64 size,
                             const i64 sides, Given* out, u32* status) {
    extern __shared__ T cells[];
    __shared__ int order[SLOTS * TEAM];
    const i64 matrix = blockIdx.x;
    if (!is_same<T, Given> && status[matrix] != Singular) return;
    const int n = size, width = max(int(sides), 1);
    out += matrix * n * width;
    Factors lu = {cells, order, n};

    bool is_spoilt = false;
    _Pragma("unroll 4") for (int i = Team::index(); i < n; i += WARPS)
        FOR_SLOTS(slot) if (row_of(slot) < n)
            is_spoilt |= !is_finite(lu(i, row_of(slot)) = converted<T>(a(matrix, i, row_of(slot))));
    is_spoilt = __syncthreads_or(is_spoilt);
    // The last warp makes the estimate, since it has the fewest right-hand sides.
    const bool estimates = Team::index() == WARPS - 1;
    const Column<Real> scales = estimates ? lu.largest_in_rows({}) : Column<Real>();
    __syncthreads();
    Status outcome = is_spoilt ? NonFinite : lu.factor();

    bool is_in_doubt = outcome == Ok && estimates && !lu.is_accurate(scales);
    for (int first = GROUP * Team::index(); outcome == Ok && first < sides; first += GROUP * WARPS) {
        Column<T> rests[GROUP] = {};
        UNROLLED for (int j = 0; j < GROUP; ++j)
            FOR_SLOTS(slot) if (first + j < sides && lu.has_row(slot))
                rests[j].at[slot] = converted<T>(b(matrix, row_of(slot), first + j));
        lu.substitute<true>(rests, [](T rest, int) { return rest; });
        lu.substitute<false>(rests, [&](T rest, int row) { return rest * lu.reciprocals.of_row(row); });
        UNROLLED for (int j = 0; j < GROUP; ++j)
            FOR_SLOTS(slot) if (first + j < sides && lu.has_row(slot)) {
                const Given unknown = converted<Given>(rests[j].at[slot] / lu.own_pivot(slot));
                out[lu.steps.at[slot] * width + first + j] = unknown, is_spoilt |= !is_finite(unknown);
            }
    }
    FOR_SLOTS(slot) if (outcome == Ok && sides == 0 && Team::index() == 0 && lu.has_row(slot)) {
        const Given pivot = converted<Given>(lu.own_pivot(slot));
        out[lu.steps.at[slot]] = lu.steps.at[slot] == 0 && lu.is_odd ? Given() - pivot : pivot;
        is_in_doubt |= !is_finite(pivot) || larger_part(pivot) < FloatFormat<RealOf<Given>>::tiny();
    }
    if (__syncthreads_or(is_spoilt)) outcome = NonFinite;
    if (__syncthreads_or(is_in_doubt)) outcome = Singular;
    if (threadIdx.x == 0) status[matrix] = outcome;
    for (int i = threadIdx.x; outcome != Ok && i < n * width; i += THREADS) out[i] = not_a_number<Given>();
}

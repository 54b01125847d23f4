// Eigenvalues and eigenvectors of general N × N matrices of the dtype Given. They are worked on as T, which has double
// precision. A team owns a matrix: it balances it, finds its Schur form, and then has a lane solve for each vector.
#include "small/schur.cuh"

// Far enough from underflow that a solve with a 2 × 2 block, which may divide by it twice, cannot overflow.
constexpr Real LEAST_DIVISOR = 0x1p-460;

// Divisions are long, and these are too few to be worth inlining.
__device__ __noinline__ Complex64 quotient(Complex64 z, Complex64 w) { return z / w; }

struct Problem : Schur {
    int origins[N], levels[N];

    // Solves (h − value) x = 0 upwards, from x[top..end]. A divisor that vanishes is raised to rounding level, and x is
    // rescaled whenever it passes 1, since the vectors of a Jordan chain grow without bound.
    DEVICE void substitute(Complex64 value, int top, int end, Complex64 (&x)[N]) {
        const Real least = fmax(EPSILON * larger_part(value), LEAST_DIVISOR);
        const auto raised = [&](Complex64 pivot) { return larger_part(pivot) < least ? Complex64{least, 0} : pivot; };
        const auto known = [&](int row) {
            Complex64 sum = {};
            OUTER_LOOP for (int j = top; j < end; ++j) sum = sum - x[j] * h(row, j);
            return sum;
        };
        while (top > 0) {
            const int i = top - 1;
            if (starts_pair(i - 1)) {
                Complex64 upper[] = {diagonal(i - 1) - value, converted<Complex64>(h(i - 1, i)), known(i - 1)};
                Complex64 lower[] = {converted<Complex64>(h(i, i - 1)), diagonal(i) - value, known(i)};
                const bool exchanges = larger_part(lower[0]) > larger_part(upper[0]);
                UNROLLED for (int j = 0; j < 3; ++j) swap_if(exchanges, upper[j], lower[j]);
                const Complex64 pivot = raised(upper[0]), multiple = quotient(lower[0], pivot);
                x[i] = quotient(lower[2] - multiple * upper[2], raised(lower[1] - multiple * upper[1]));
                x[i - 1] = quotient(upper[2] - upper[1] * x[i], pivot);
                top -= 2;
            } else {
                x[i] = quotient(known(i), raised(diagonal(i) - value));
                top -= 1;
            }
            const Real size = fmax(larger_part(x[top]), larger_part(x[i]));
            OUTER_LOOP for (int j = top; size > 1 && j < end; ++j) x[j] = x[j] * (1 / size);
        }
    }

    // Writes the vector of the block at row `top` down `column`, with its largest element near 1. The second column of
    // a conjugate pair takes the imaginary part.
    DEVICE void write_vector(Complex64 value, int top, bool is_second, Given* column) {
        Complex64 x[N], vector[N];
        const int end = top + 1 + starts_pair(top);
        x[top] = {1, 0};
        if (starts_pair(top)) {
            const Real size = larger_part(offsets[top]) + larger_part(h(top + 1, top));
            x[top] = offsets[top] / size, x[top + 1] = converted<Complex64>(h(top + 1, top)) / size;
        }
        substitute(value, top, end, x);
        int peak = NO_LEVEL;
        OUTER_LOOP for (int i = 0; i < N; ++i) {
            Complex64 sum = {};
            OUTER_LOOP for (int j = 0; j < end; ++j) sum = sum + x[j] * z(i, j);
            vector[i] = sum, peak = max(peak, level_of(sum) + levels[i]);
        }
        OUTER_LOOP for (int i = 0; i < N; ++i) {
            const Complex64 element = times_power_of_two(vector[i], levels[i] - peak);
            column[origins[i] * N] = is_second ? converted<Given>(element.im) : converted<Given>(element);
        }
    }
};

// `vectors` may be null.
KERNEL(THREADS) small_eig(const i64 batch, u32* status, const Matrices<const Given> a, Complex<RealOf<Given>>* values,
                          Given* vectors) {
    using Value = Complex<RealOf<Given>>;
    __shared__ Problem problems[MATRICES];
    Problem& problem = problems[Team::index()];
    const i64 matrix = i64(blockIdx.x) * MATRICES + Team::index();
    const int lane = Team::lane();
    if (matrix >= batch) return;

    bool is_column_finite = true;
    OUTER_LOOP for (int i = 0; i < N && lane < N; ++i)
        is_column_finite &= is_finite(problem.z(i, lane) = converted<T>(a(matrix, i, lane)));
    Team::sync();
    Status outcome = NonFinite;
    int exponent = 0;
    if (!Team::where(!is_column_finite)) {
        const Balance balance(problem.z, problem.h, problem.origins);
        exponent = balance.exponent;
        if (lane < N) problem.levels[lane] = balance.level;
        OUTER_LOOP for (int j = 0; j < N && lane < N; ++j) problem.z(lane, j) = identity_at(lane, j);
        Team::sync();
        outcome = problem.reduce(vectors);
    }
    if (lane >= N) return;
    if (lane == 0) status[matrix] = outcome;
    Given* const column = vectors ? vectors + matrix * (N * N) + lane : nullptr;
    if (outcome != Ok) {
        values[matrix * N + lane] = not_a_number<Value>();
        OUTER_LOOP for (int i = 0; column && i < N; ++i) column[i * N] = not_a_number<Given>();
        return;
    }
    // Both lanes of a conjugate pair work on its first value.
    const bool is_second = problem.starts_pair(lane - 1);
    const int top = lane - is_second;
    const Complex64 value =
        problem.starts_pair(top) ? problem.diagonal(top + 1) + problem.offsets[top] : problem.diagonal(top);
    values[matrix * N + lane] = converted<Value>(times_power_of_two(is_second ? conj(value) : value, exponent));
    if (column) problem.write_vector(value, top, is_second, column);
}

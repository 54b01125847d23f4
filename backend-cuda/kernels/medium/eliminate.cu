// LU and Cholesky factorizations of a batch of n × n matrices, n ≤ THREADS, in place in the row-major output.
//
// A block owns a matrix, and goes through it in panels of PANEL columns. While a panel is factored in shared memory, a
// thread owns one of its rows. While the rest of the matrix is updated, a thread owns one column.
#include "team.cuh"

constexpr int WARPS = THREADS / TEAM;

// The panel, by columns, and padded so that a row is spread over the banks too.
__shared__ alignas(16) T panel[PANEL][THREADS + 4];

struct RowMajor {
    T* data;
    int n;

    DEVICE T& operator()(int row, int column) const { return data[row * n + column]; }

    // Calls `visit(row, column)` for rows first..n of `width` columns, with adjacent threads side by side.
    template <class Visit> DEVICE void for_each(int first, int width, Visit visit) const {
        _Pragma("unroll 4") for (u32 cell = threadIdx.x; cell < (n - first) * width; cell += THREADS)
            visit(first + cell / width, cell % width);
    }

    // Copies this block's matrix of `a`, and returns whether all of it is finite.
    DEVICE bool copy_from(const Matrices<const T>& a) const {
        bool is_not_finite = false;
        if (threadIdx.x < n) {
            const T* __restrict__ from = &a(blockIdx.x, 0, threadIdx.x);
            T* __restrict__ to = data + threadIdx.x;
            _Pragma("unroll 8") for (int i = 0; i < n; ++i)
                is_not_finite |= !is_finite(to[i * n] = from[i * a.row_stride]);
        }
        return !__syncthreads_or(is_not_finite);
    }

    // Runs `factor_panel` and `update_rest` for each panel; `factor_panel` returns whether its pivots were acceptable.
    template <class Factor, class Update> DEVICE bool in_panels(Factor factor_panel, Update update_rest) const {
        for (int first = 0; first < n; first += PANEL) {
            const int width = smaller(PANEL, n - first);
            for_each(first, PANEL, [&](int i, int k) { panel[k][i] = k < width ? (*this)(i, first + k) : T(); });
            __syncthreads();
            if (!factor_panel(first, width)) return false;
            __syncthreads();
            for_each(first, PANEL, [&](int i, int k) {
                if (k < width) (*this)(i, first + k) = panel[k][i];
            });
            update_rest(first, width);
            __syncthreads();
        }
        return true;
    }

    // Subtracts the panel times `factors` from this thread's column, from row `first`, a multiple of 4, on.
    DEVICE void update_column(int first, const T (&factors)[PANEL]) const {
        constexpr int DEPTH = 8;
        for (int top = first; top < n; top += DEPTH) {
            T cells[DEPTH];
            UNROLLED for (int r = 0; r < DEPTH; ++r) cells[r] = top + r < n ? (*this)(top + r, threadIdx.x) : T();
            UNROLLED for (int k = 0; k < PANEL; ++k) {
                const T* column = static_cast<const T*>(__builtin_assume_aligned(&panel[k][top], 16));
                UNROLLED for (int r = 0; r < DEPTH; ++r) cells[r] = cells[r] - column[r] * factors[k];
            }
            UNROLLED for (int r = 0; r < DEPTH; ++r)
                if (top + r < n) (*this)(top + r, threadIdx.x) = cells[r];
        }
    }

    // Writes the status, and NaN over a matrix that failed, or else zeros above the diagonal if asked.
    DEVICE void finish(Status outcome, bool is_lower, u32* status) const {
        __syncthreads();
        if (threadIdx.x == 0) status[blockIdx.x] = outcome;
        if (threadIdx.x >= n) return;
        const int rows = outcome != Ok ? n : is_lower ? threadIdx.x : 0;
        for (int i = 0; i < rows; ++i) (*this)(i, threadIdx.x) = outcome == Ok ? T() : not_a_number<T>();
    }
};

// The row, from `first` to n - 1, with the largest element in column k of the panel.
DEVICE int find_pivot(int k, int first, int n) {
    __shared__ int candidates[WARPS];
    const int thread = threadIdx.x;
    const bool counts = first <= thread && thread < n;
    const int lane = Team::lane_of_largest(counts ? pivot_size(panel[k][thread]) : 0, counts);
    if (Team::lane() == lane) candidates[Team::index()] = counts ? thread : first;
    __syncthreads();
    const int candidate = candidates[Team::lane() % WARPS];
    return __shfl_sync(~0u, candidate, Team::lane_of_largest(pivot_size(panel[k][candidate]), true));
}

KERNEL(THREADS) medium_lu(const Matrices<const T> input, const i64 n, u32* status, T* factors, i64* rows) {
    __shared__ int pivots[PANEL], order[THREADS];
    const RowMajor a = {factors + blockIdx.x * n * n, int(n)};
    const int thread = threadIdx.x;
    order[thread] = thread;

    const auto factor_panel = [&](int first, int width) {
        for (int k = 0; k < width; ++k) {
            const int row = first + k, pivot = find_pivot(k, row, a.n);
            if (__syncthreads_or(pivot_size(panel[k][pivot]) == 0)) return false;
            if (thread < PANEL) swap(panel[thread][row], panel[thread][pivot]);
            if (thread == PANEL) pivots[k] = pivot, swap(order[row], order[pivot]);
            __syncthreads();
            if (thread <= row || thread >= a.n) continue;
            const T multiplier = panel[k][thread] = panel[k][thread] / panel[k][row];
            for (int j = k + 1; j < width; ++j) panel[j][thread] = panel[j][thread] - multiplier * panel[j][row];
        }
        return true;
    };
    const auto update_rest = [&](int first, int width) {
        if (thread >= a.n || (first <= thread && thread < first + width)) return;
        for (int k = 0; k < width; ++k) swap(a(first + k, thread), a(pivots[k], thread));
        if (thread < first) return;
        T upper[PANEL];
        UNROLLED for (int k = 0; k < PANEL; ++k) upper[k] = a(first + k, thread);
        UNROLLED for (int k = 0; k < PANEL; ++k) {
            UNROLLED for (int j = 0; j < k; ++j) upper[k] = upper[k] - panel[j][first + k] * upper[j];
            a(first + k, thread) = upper[k];
        }
        a.update_column(first + PANEL, upper);
    };
    a.finish(!a.copy_from(input) ? NonFinite : a.in_panels(factor_panel, update_rest) ? Ok : Singular, false, status);
    if (thread < n) rows[blockIdx.x * n + thread] = order[thread];
}

KERNEL(THREADS) medium_cholesky(const Matrices<const T> input, const i64 n, u32* status, T* lower) {
    const RowMajor a = {lower + blockIdx.x * n * n, int(n)};
    const int thread = threadIdx.x;
    const Real least_pivot = thread < n ? fmax(LEAST_PIVOT * real(input(blockIdx.x, thread, thread)), Real(0)) : 0;

    const auto factor_panel = [&](int first, int width) {
        for (int k = 0; k < width; ++k) {
            const int row = first + k;
            const bool counts = row <= thread && thread < a.n;
            T rest = counts ? panel[k][thread] : T();
            for (int j = 0; counts && j < k; ++j) rest = rest - panel[j][thread] * conj(panel[j][row]);
            if (thread == row) panel[k][thread] = from_real<T>(sqrt(real(rest)));
            if (__syncthreads_or(thread == row && !(real(rest) > least_pivot))) return false;
            if (counts && thread != row) panel[k][thread] = rest / real(panel[k][row]);
            __syncthreads();
        }
        return true;
    };
    const auto update_rest = [&](int first, int width) {
        if (thread < first + width || thread >= a.n) return;
        T upper[PANEL];
        UNROLLED for (int k = 0; k < PANEL; ++k) upper[k] = conj(panel[k][thread]);
        // Rows above a warp's first column lie in the upper triangle.
        a.update_column(max(first + PANEL, thread / TEAM * TEAM), upper);
    };
    const bool is_finite = a.copy_from(input);
    a.finish(!is_finite ? NonFinite : a.in_panels(factor_panel, update_rest) ? Ok : NotPositiveDefinite, true, status);
}

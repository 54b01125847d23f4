// What happens to a batch of matrices before and after cuSOLVER sees it.
//
// `measure` finds each matrix's peak. `stage` makes the column-major copy that the routine overwrites: scaled if asked,
// and with the identity in place of a matrix that is not finite, which could hang the routine. `judge` turns peaks and
// the routine's codes into statuses, and `publish` copies a result out, or NaN for a matrix that failed.
#include "field.cuh"

constexpr int LINES = THREADS / TILE;

// A block owns one TILE × TILE square of one matrix.
struct Tiling {
    Divisor down, across;
    i64 rows, columns;
};

struct Square {
    i64 member, top, left;
    int rows, columns;

    DEVICE explicit Square(const Tiling& tiling) : member(blockIdx.x) {
        left = tiling.across.split(member) * TILE;
        top = tiling.down.split(member) * TILE;
        rows = smaller<i64>(TILE, tiling.rows - top);
        columns = smaller<i64>(TILE, tiling.columns - left);
    }

    // Visits the square's cells, with neighbouring threads on neighbouring elements of `matrices`.
    template <class M, class Visit> DEVICE void for_each(const M& matrices, Visit visit) const {
        const bool by_rows = llabs(matrices.column_stride) <= llabs(matrices.row_stride);
        UNROLLED for (int k = 0; k < TILE / LINES; ++k) {
            const int along = threadIdx.x % TILE, line = threadIdx.x / TILE + k * LINES;
            const int i = by_rows ? line : along, j = by_rows ? along : line;
            if (i < rows && j < columns) visit(i, j);
        }
    }

    // to = convert(from, row, column), through shared memory so that both sides are coalesced.
    template <class Convert> DEVICE void copy(const Matrices<const T>& from, const Matrices<T>& to, Convert convert) const {
        __shared__ T cells[TILE][TILE + 1];
        for_each(from, [&](int i, int j) { cells[i][j] = from(member, top + i, left + j); });
        __syncthreads();
        for_each(to, [&](int i, int j) { to(member, top + i, left + j) = convert(cells[i][j], top + i, left + j); });
    }
};

// Of a Hermitian matrix only the lower triangle counts, with a real diagonal.
DEVICE T significant(T x, i64 row, i64 column, bool hermitian) {
    return !hermitian || row > column ? x : from_real<T>(row == column ? real(x) : 0);
}

// `peaks` starts zeroed. It gets the largest part of any element, or infinity if one is not finite.
KERNEL(THREADS) measure(const Tiling tiling, const Matrices<const T> a, const i64 hermitian, f64* peaks) {
    const Square square(tiling);
    Real peak = 0;
    square.for_each(a, [&](int i, int j) {
        const i64 row = square.top + i, column = square.left + j;
        const T x = a(square.member, row, column);
        peak = fmax(peak, is_finite(x) ? larger_part(significant(x, row, column, hermitian)) : highest<Real>());
    });
    UNROLLED for (int step = 16; step > 0; step /= 2) peak = fmax(peak, __shfl_xor_sync(~0u, peak, step));
    // Floats that are not negative order as their bits do. Looking first spares almost all of the atomics.
    if (threadIdx.x % 32 == 0 && peak > __ldcg(&peaks[square.member]))
        atomicMax(reinterpret_cast<u64*>(&peaks[square.member]), bit_cast<u64>(f64(peak)));
}

KERNEL(THREADS) stage(const Tiling tiling, const Matrices<const T> a, const Matrices<T> work, const i64 hermitian,
                      const i64 scaled, const f64* peaks) {
    const Square square(tiling);
    const f64 peak = peaks[square.member];
    // Zeros have no scale to divide by. They go through as the identity, whose scaled results `publish` multiplies by 0.
    const bool is_replaced = !isfinite(peak) || (scaled && peak == 0);
    const int exponent = scaled && !is_replaced ? exponent_of(peak) : 0;
    square.copy(a, work, [&](T x, i64 row, i64 column) {
        if (is_replaced) return identity_at(row, column);
        return times_power_of_two(significant(x, row, column, hermitian), -exponent);
    });
}

// A positive code from the routine means `failure`.
KERNEL(THREADS) judge(const f64* peaks, const i32* codes, const i64 failure, const i64 batch, u32* status) {
    const i64 member = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (member < batch) status[member] = !isfinite(peaks[member]) ? NonFinite : codes[member] != 0 ? failure : Ok;
}

// Keeps the cells whose column less row lies in lowest..=highest. With `peaks`, undoes the scaling.
KERNEL(THREADS) publish(const Tiling tiling, const Matrices<const T> work, const Matrices<T> out, const i64 lowest,
                        const i64 highest, const i64 conjugated, const f64* peaks, const u32* status) {
    const Square square(tiling);
    const bool failed = status[square.member] != Ok;
    const f64 peak = peaks && !failed ? peaks[square.member] : 1;
    const int exponent = exponent_of(peak);
    square.copy(work, out, [&](T x, i64 row, i64 column) {
        if (failed) return not_a_number<T>();
        if (peak == 0 || column - row < lowest || column - row > highest) return from_real<T>(0);
        return times_power_of_two(conjugated ? conj(x) : x, exponent);
    });
}

// From LAPACK's sequence of row exchanges, counted from 1, to the row that ends up in each place.
// A thread follows one place back through the exchanges.
KERNEL(THREADS) trace_rows(const void* exchanges, const i64 is_wide, const Divisor n, const i64 size, i64* rows) {
    const i64 position = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (position >= size) return;
    i64 member = position, row = n.split(member);
    const i64 first = position - row;
    // Later exchanges touch only later places.
    for (i64 k = row; k >= 0; --k) {
        const i64 other = (is_wide ? static_cast<const i64*>(exchanges)[first + k] : static_cast<const i32*>(exchanges)[first + k]) - 1;
        row = row == k ? other : row == other ? k : row;
    }
    rows[position] = row;
}

// The array of addresses that batched vendor routines take.
KERNEL(THREADS) list_members(T* first, const i64 stride, const i64 batch, T** addresses) {
    const i64 member = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (member < batch) addresses[member] = first + member * stride;
}

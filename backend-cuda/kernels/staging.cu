// Prepares a batch of matrices for a factorization by cuSOLVER or by `medium/`, and writes its results back.
//
// `find_max_abs` finds each matrix's largest element. `stage_input` makes the column-major copy that the routine
// overwrites: scaled if asked, and with the identity in place of a matrix that is not finite, which could hang the
// routine. `write_status` turns those findings and the routine's `info` codes into statuses, and `write_result` copies
// a result out, or NaN for a matrix that failed. The probe kernels and `rank_values` make up for two faults of
// cuSOLVER's eigenvalue routines.
#include "team.cuh"

constexpr int LINES = THREADS / TILE;

// A block owns one TILE × TILE tile of one matrix.
struct Tile {
    i64 matrix, top, left;
    int rows, columns;

    DEVICE explicit Tile(const Tiling& tiling) : matrix(blockIdx.x) {
        left = tiling.across.split(matrix) * TILE;
        top = tiling.down.split(matrix) * TILE;
        rows = smaller<i64>(TILE, tiling.rows - top);
        columns = smaller<i64>(TILE, tiling.columns - left);
    }

    // Visits the tile's elements, with adjacent threads on adjacent elements of `matrices`.
    template <class M, class Visit> DEVICE void for_each(const M& matrices, Visit visit) const {
        const bool by_rows = llabs(matrices.column_stride) <= llabs(matrices.row_stride);
        UNROLLED for (int k = 0; k < TILE / LINES; ++k) {
            const int along = threadIdx.x % TILE, line = threadIdx.x / TILE + k * LINES;
            const int i = by_rows ? line : along, j = by_rows ? along : line;
            if (i < rows && j < columns) visit(i, j);
        }
    }

    // to = convert(from, row, column), through shared memory so that both sides are coalesced.
    // With `places`, each column goes to the one listed for it.
    template <class Convert>
    DEVICE void copy(const Matrices<const T>& from, const Matrices<T>& to, const i32* places, Convert convert) const {
        __shared__ T cells[TILE][TILE + 1];
        for_each(from, [&](int i, int j) { cells[i][j] = from(matrix, top + i, left + j); });
        __syncthreads();
        for_each(to, [&](int i, int j) {
            to(matrix, top + i, places ? places[left + j] : left + j) = convert(cells[i][j], top + i, left + j);
        });
    }
};

// Of a Hermitian matrix only the lower triangle counts, with a real diagonal.
DEVICE T referenced_part(T x, i64 row, i64 column, bool hermitian) {
    return !hermitian || row > column ? x : from_real<T>(row == column ? real(x) : 0);
}

// `maxima` starts zeroed. It gets the largest part of any element, or infinity if one is not finite.
KERNEL(THREADS) find_max_abs(const Tiling tiling, const Matrices<const T> a, const i64 hermitian, f64* maxima) {
    const Tile tile(tiling);
    Real max_abs = 0;
    tile.for_each(a, [&](int i, int j) {
        const i64 row = tile.top + i, column = tile.left + j;
        const T x = a(tile.matrix, row, column);
        const Real size = is_finite(x) ? larger_part(referenced_part(x, row, column, hermitian)) : highest<Real>();
        max_abs = fmax(max_abs, size);
    });
    UNROLLED for (int step = 16; step > 0; step /= 2) max_abs = fmax(max_abs, __shfl_xor_sync(~0u, max_abs, step));
    // Floats that are not negative order as their bits do. Looking first spares almost all of the atomics.
    if (threadIdx.x % 32 == 0 && max_abs > __ldcg(&maxima[tile.matrix]))
        atomicMax(reinterpret_cast<u64*>(&maxima[tile.matrix]), bit_cast<u64>(f64(max_abs)));
}

// Pseudo-random in [-1, 1), with no pattern that a matrix is likely to share.
DEVICE Real noise(i64 row, i64 column) {
    u32 bits = u32(row) * 0x9e3779b1u ^ u32(column) * 0x85ebca77u;
    bits = (bits ^ bits >> 15) * 0x2c1b3c6du + 0x297a2d39u;
    return i32((bits ^ bits >> 13) * 0xc2b2ae35u) * Real(0x1p-31);
}

// `dithered` moves every element by about its last bit, and none by less than NEGLIGIBLE. That is within the routine's
// own error, and leaves no exact structure from which columns could dwindle until their squares underflow.
KERNEL(THREADS) stage_input(const Tiling tiling, const Matrices<const T> a, const Matrices<T> work, const i64 hermitian,
                            const i64 scaled, const i64 dithered, const f64* maxima) {
    const Tile tile(tiling);
    const f64 max_abs = maxima[tile.matrix];
    // A matrix of zeros has no scale to divide by. It goes through as the identity, and `write_result` multiplies its
    // results by 0.
    const bool is_replaced = !isfinite(max_abs) || (scaled && max_abs == 0);
    const int exponent = scaled && !is_replaced ? exponent_of(max_abs) : 0;
    tile.copy(a, work, nullptr, [&](T x, i64 row, i64 column) {
        if (is_replaced) return identity_at(row, column);
        x = times_power_of_two(referenced_part(x, row, column, hermitian), -exponent);
        return dithered ? x + from_real<T>(noise(row, column) * fmax(EPSILON * larger_part(x), NEGLIGIBLE)) : x;
    });
}

// Tests whether the columns of each column-major `v` are orthonormal, by whether vᴴ v z gives z back for one z.
// `probe_product` makes y = v z, with a block for each TILE rows. In `probe_check` a warp then owns one column, and
// sets its matrix's `info` and `any_failed` if that column fails.
KERNEL(THREADS) probe_product(const Matrices<const T> v, const i64 rows, const i64 columns, const Divisor tiles,
                              T* y) {
    __shared__ T sums[LINES][TILE];
    i64 matrix = blockIdx.x;
    const int along = threadIdx.x % TILE, line = threadIdx.x / TILE;
    const i64 row = tiles.split(matrix) * TILE + along;
    T sum = from_real<T>(0);
    if (row < rows)
        _Pragma("unroll 8") for (i64 j = line; j < columns; j += LINES) sum = sum + v(matrix, row, j) * noise(j, 0);
    sums[line][along] = sum;
    __syncthreads();
    if (line > 0 || row >= rows) return;
    for (int other = 1; other < LINES; ++other) sum = sum + sums[other][along];
    y[matrix * rows + row] = sum;
}

KERNEL(THREADS) probe_check(const Matrices<const T> v, const i64 rows, const Divisor columns, const i64 batch,
                            const T* y, i32* infos, i32* any_failed) {
    i64 matrix = i64(blockIdx.x) * (THREADS / TEAM) + Team::index();
    const i64 column = columns.split(matrix);
    if (matrix >= batch) return;
    T sum = from_real<T>(0);
    FOR_TEAM(i, 0, rows) sum = sum + conj(v(matrix, i, column)) * y[matrix * rows + i];
    const Real error = modulus(Team::sum(sum) - from_real<T>(noise(column, 0)));
    const Real limit = 16 * EPSILON * (8 + sqrt(Real(rows)));
    if (Team::lane() == 0 && (!(error <= limit) || infos[matrix] != 0))
        atomicOr(&infos[matrix], 1), atomicOr(any_failed, 1);
}

// The place of each of a matrix's n values in sorted order. Within a cluster, cuSOLVER leaves them out of order by a
// few last bits.
KERNEL(THREADS) rank_values(const Real* values, const Divisor n, const i64 size, const i64 descending, i32* places) {
    const i64 position = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (position >= size) return;
    i64 matrix = position;
    const int own = n.split(matrix);
    // NaN from a failed routine must get a place of its own too.
    const auto key = [&](int k) { return fmin(values[position - own + k] * (descending ? -1 : 1), highest<Real>()); };
    const Real own_key = key(own);
    int place = 0;
    _Pragma("unroll 8") for (int k = 0; k < n.value; ++k) place += key(k) < own_key || (key(k) == own_key && k < own);
    places[position] = place;
}

// Sets `infos` for each Cholesky factor `lower` of `a` that has a pivot too small to trust. A thread owns a pivot.
KERNEL(THREADS) check_pivots(const Matrices<const T> a, const Matrices<const T> lower, const Divisor n, const i64 size,
                             i32* infos) {
    i64 matrix = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (matrix >= size) return;
    const i64 k = n.split(matrix);
    if (squared_modulus(lower(matrix, k, k)) < LEAST_PIVOT * real(a(matrix, k, k))) atomicOr(&infos[matrix], 1);
}

// A nonzero `info` from the routine gives the status `failure`.
KERNEL(THREADS) write_status(const f64* maxima, const i32* infos, const i64 failure, const i64 batch, u32* status) {
    const i64 matrix = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (matrix < batch) status[matrix] = !isfinite(maxima[matrix]) ? NonFinite : infos[matrix] != 0 ? failure : Ok;
}

// Keeps the elements whose `column - row` lies between the two diagonals, inclusive, and writes zeros elsewhere. With
// `maxima`, undoes the scaling. With `places`, reorders the columns.
KERNEL(THREADS) write_result(const Tiling tiling, const Matrices<const T> work, const Matrices<T> out,
                             const i64 lowest_diagonal, const i64 highest_diagonal, const i64 conjugated,
                             const f64* maxima, const u32* status, const i32* places) {
    const Tile tile(tiling);
    const bool failed = status[tile.matrix] != Ok;
    const f64 max_abs = maxima && !failed ? maxima[tile.matrix] : 1;
    const int exponent = exponent_of(max_abs);
    tile.copy(work, out, places ? places + tile.matrix * tiling.columns : nullptr, [&](T x, i64 row, i64 column) {
        if (failed) return not_a_number<T>();
        if (max_abs == 0 || column - row < lowest_diagonal || column - row > highest_diagonal)
            return from_real<T>(0);
        return times_power_of_two(conjugated ? conj(x) : x, exponent);
    });
}

// From LAPACK's sequence of row exchanges, counted from 1, to the row that ends up in each place.
// A thread follows one place back through the exchanges.
KERNEL(THREADS) pivots_to_rows(const i64* pivots, const Divisor n, const i64 size, i64* rows) {
    const i64 position = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (position >= size) return;
    i64 matrix = position, row = n.split(matrix);
    const i64 first = position - row;
    // Later exchanges touch only later places.
    for (i64 k = row; k >= 0; --k) {
        const i64 other = pivots[first + k] - 1;
        row = row == k ? other : row == other ? k : row;
    }
    rows[position] = row;
}

// The array of addresses that batched vendor routines take.
KERNEL(THREADS) list_addresses(T* first, const i64 stride, const i64 batch, T** addresses) {
    const i64 matrix = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (matrix < batch) addresses[matrix] = first + matrix * stride;
}

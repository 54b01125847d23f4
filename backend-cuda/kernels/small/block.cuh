// The skeleton of every factorization of small matrices: load, factor, store.
//
// A block holds MATRICES matrices in shared memory. All its threads load and store them together, so global accesses
// are coalesced; in between, each matrix belongs to a team of TEAM threads within one warp, which may be one thread.
// Sizes are compile-time constants. A matrix that is not finite is flagged as it is loaded, and never worked on.
#pragma once
#include "small/load.cuh"
#include "team.cuh"

static_assert(THREADS == MATRICES * TEAM);

// A matrix in shared memory. Odd strides keep the rows of a team, and the matrices of a warp, on different banks.
template <int ROWS, int COLUMNS, class E = T> struct Matrix {
    static constexpr int rows = ROWS, columns = COLUMNS, STRIDE = TEAM == 1 ? COLUMNS : COLUMNS | 1;
    E cells[ROWS * STRIDE | 1];
    DEVICE E& operator()(int row, int column = 0) { return cells[row * STRIDE + column]; }
};

// A block's share of the batch.
struct Block {
    i64 first;
    int count;
    u32* status;

    DEVICE explicit Block(i64 batch) : first(i64(blockIdx.x) * MATRICES), count(smaller<i64>(MATRICES, batch - first)) {
        __shared__ u32 statuses[MATRICES];
        status = statuses;
        if (threadIdx.x < MATRICES) status[threadIdx.x] = Ok;
        __syncthreads();
    }

    // Calls `place(matrix, row, column, element)` for each element of this block's matrices.
    template <int ROWS, int COLUMNS, class Place> DEVICE void load(const Matrices<const T>& from, Place place) const {
        load_matrices<ROWS, COLUMNS, MATRICES, THREADS>(from, first, count, [&](int matrix, int row, int column, T x) {
            place(matrix, row, column, x);
            if (!is_finite(x)) atomicMax(&status[matrix], u32(NonFinite));
        });
    }

    // Runs `factor`, which returns a Status, on each team's matrix, and writes the statuses out.
    template <class Factor> DEVICE void run(u32* statuses, Factor factor) const {
        __syncthreads();
        const int matrix = Team::index();
        if (matrix < count) {
            const u32 outcome = status[matrix] == Ok ? factor(matrix) : NonFinite;
            Team::sync();
            if (Team::lane() == 0) status[matrix] = statuses[first + matrix] = outcome;
        }
        __syncthreads();
    }

    // After `run`, has a whole warp call `redo` on each of its matrices that was Singular, which returns a new status.
    template <class Redo> DEVICE void redo_singular(u32* statuses, Redo redo) const {
        const bool has_failed = Team::lane() == 0 && Team::index() < count && status[Team::index()] == Singular;
        for (u32 lanes = __ballot_sync(WHOLE_WARP, has_failed); lanes != 0; lanes &= lanes - 1) {
            const int owner = threadIdx.x / 32 * 32 + __ffs(lanes) - 1, matrix = owner / TEAM;
            const Status outcome = redo(matrix);
            if (threadIdx.x == owner) status[matrix] = statuses[first + matrix] = outcome;
        }
        __syncthreads();
    }

    // Writes `cell(matrix, row, column)` to dense matrices; the floats of a failed matrix are NaN.
    template <int ROWS, int COLUMNS, class E, class Cell> DEVICE void store(E* to, Cell cell) const {
        to += first * (ROWS * COLUMNS);
        _Pragma("unroll 4") for (u32 index = threadIdx.x; index < count * ROWS * COLUMNS; index += THREADS) {
            const u32 matrix = index / (ROWS * COLUMNS);
            if constexpr (is_float<E>)
                if (status[matrix] != Ok) {
                    to[index] = not_a_number<E>();
                    continue;
                }
            to[index] = cell(matrix, index / COLUMNS % ROWS, index % COLUMNS);
        }
    }
};

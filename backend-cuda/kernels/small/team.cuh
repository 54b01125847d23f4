// The frame of every factorization of small matrices.
//
// A block holds MEMBERS matrices in shared memory. All its threads load and store them together, so global accesses
// are coalesced; in between, each matrix belongs to a team of TEAM threads within one warp, which may be one thread.
// Sizes are compile-time constants. A matrix that is not finite is flagged as it is loaded, and never worked on.
#pragma once
#include "field.cuh"

constexpr int THREADS = MEMBERS * TEAM;
// A lone thread gains from straight-line code; for a team it would only be long.
constexpr int UNROLL = TEAM == 1 ? 32 : 1;
#define STEPS _Pragma("unroll UNROLL")
// The indices in first..end that fall to this thread.
#define SHARE(i, first, end) STEPS for (int i = (first) + Team::lane(); i < (end); i += TEAM)

// Odd strides keep the rows of a team, and the matrices of a warp, on different banks.
template <int ROWS, int COLUMNS, class E = T> struct Matrix {
    static constexpr int STRIDE = TEAM == 1 ? COLUMNS : COLUMNS | 1;
    E cells[ROWS * STRIDE | 1];
    DEVICE E& operator()(int row, int column = 0) { return cells[row * STRIDE + column]; }
};

template <class V> DEVICE void swap(V& a, V& b) {
    const V kept = a;
    a = b;
    b = kept;
}

struct Team {
    DEVICE static int member() { return threadIdx.x / TEAM; }
    DEVICE static int lane() { return threadIdx.x % TEAM; }
    DEVICE static u32 mask() { return ~0u >> (32 - TEAM) << (threadIdx.x % 32 - lane()); }

    DEVICE static void sync() {
        if constexpr (TEAM > 1) __syncwarp(mask());
    }

    // These give every lane the same bits, so that all take the same branches.
    DEVICE static Real sum(Real x) {
        UNROLLED for (int step = TEAM / 2; step > 0; step /= 2) x += __shfl_xor_sync(mask(), x, step);
        return x;
    }

    DEVICE static Complex<Real> sum(Complex<Real> z) { return {sum(z.re), sum(z.im)}; }

    // Leaves the largest value, and the lowest index that has it. `value` must not be NaN.
    DEVICE static void find_largest(Real& value, int& index) {
        UNROLLED for (int step = TEAM / 2; step > 0; step /= 2) {
            const Real other = __shfl_xor_sync(mask(), value, step);
            const int other_index = __shfl_xor_sync(mask(), index, step);
            if (other > value || (other == value && other_index < index)) value = other, index = other_index;
        }
    }

    // Scales a matrix by a power of two so that its peak is near 1, and returns the exponent taken out.
    template <int ROWS, int COLUMNS> DEVICE static int normalise(Matrix<ROWS, COLUMNS>& a) {
        Real peak = 0;
        int unused = 0;
        SHARE(i, 0, ROWS) STEPS for (int j = 0; j < COLUMNS; ++j) peak = fmax(peak, larger_part(a(i, j)));
        find_largest(peak, unused);
        const int exponent = exponent_of(peak);
        SHARE(i, 0, ROWS) STEPS for (int j = 0; j < COLUMNS; ++j) a(i, j) = times_power_of_two(a(i, j), -exponent);
        sync();
        return exponent;
    }
};

// A block's share of the batch.
struct Block {
    i64 first;
    int count;
    u32* status;

    DEVICE explicit Block(i64 batch) : first(i64(blockIdx.x) * MEMBERS), count(smaller<i64>(MEMBERS, batch - first)) {
        __shared__ u32 statuses[MEMBERS];
        status = statuses;
        if (threadIdx.x < MEMBERS) status[threadIdx.x] = Ok;
        __syncthreads();
    }

    // Calls `place(member, row, column, element)` for each element of this block's matrices.
    template <int ROWS, int COLUMNS, class Place> DEVICE void load(const Matrices<const T>& from, Place place) const {
        // Several loads are in flight before the first is used.
        constexpr int EACH = (ROWS * COLUMNS + TEAM - 1) / TEAM, DEPTH = EACH < 8 ? EACH : 8;
        for (int start = threadIdx.x; start < count * ROWS * COLUMNS; start += DEPTH * THREADS) {
            T elements[DEPTH];
            UNROLLED for (int k = 0; k < DEPTH; ++k) {
                const u32 cell = start + k * THREADS, member = cell / (ROWS * COLUMNS);
                if (member < count) elements[k] = from(first + member, cell / COLUMNS % ROWS, cell % COLUMNS);
            }
            UNROLLED for (int k = 0; k < DEPTH; ++k) {
                const u32 cell = start + k * THREADS, member = cell / (ROWS * COLUMNS);
                if (member >= count) break;
                place(member, cell / COLUMNS % ROWS, cell % COLUMNS, elements[k]);
                if (!is_finite(elements[k])) atomicMax(&status[member], u32(NonFinite));
            }
        }
    }

    // Runs `factor`, which returns a Status, on each team's matrix, and writes the statuses out.
    template <class Factor> DEVICE void run(u32* statuses, Factor factor) const {
        __syncthreads();
        const int member = Team::member();
        if (member < count) {
            const u32 verdict = status[member] == Ok ? factor(member) : NonFinite;
            Team::sync();
            if (Team::lane() == 0) status[member] = statuses[first + member] = verdict;
        }
        __syncthreads();
    }

    // Writes `cell(member, row, column)` to dense matrices; floats of a failed member are NaN.
    template <int ROWS, int COLUMNS, class E, class Cell> DEVICE void store(E* to, Cell cell) const {
        to += first * (ROWS * COLUMNS);
        for (u32 index = threadIdx.x; index < count * ROWS * COLUMNS; index += THREADS) {
            const u32 member = index / (ROWS * COLUMNS);
            if constexpr (is_float<E>)
                if (status[member] != Ok) {
                    to[index] = not_a_number<E>();
                    continue;
                }
            to[index] = cell(member, index / COLUMNS % ROWS, index % COLUMNS);
        }
    }
};

// Eigendecomposition of a batch of staged Hermitian matrices, by Jacobi rotations in shared memory.
//
// A block owns a matrix, padded with zeros to an even size. Indices meet as in a round-robin tournament. The rotations
// of a round are disjoint, so a thread can own the 2 × 2 block where two pairs cross, and rotate it from both sides.
#include "rotation.cuh"

// Adjacent threads walk along diagonals, both ways, and along rows. An even pitch spreads all those over the banks.
struct SharedMatrix {
    T cells[CAPACITY][CAPACITY + 2];
    DEVICE T& operator()(int row, int column) { return cells[row][column]; }
};

struct Pair {
    Rotation rotation;
    int p, q;
};

// Chooses a pair's rotation and applies it to the pair's own block. Returns whether there was anything to remove.
DEVICE bool rotate_diagonal(SharedMatrix& a, Pair& pair, int p, int q) {
    pair = {{}, p, q};
    const Real first = real(a(p, p)), second = real(a(q, q)), size = modulus(a(p, q));
    if (is_negligible_coupling(first, second, size)) return false;
    pair.rotation = Rotation(first, second, a(p, q), size);
    a(p, p) = from_real<T>(first - pair.rotation.shift);
    a(q, q) = from_real<T>(second + pair.rotation.shift);
    a(p, q) = a(q, p) = from_real<T>(0);
    return true;
}

// Rotates the 2 × 2 block where two pairs cross. Writing its mirror image too keeps the matrix exactly Hermitian.
DEVICE void rotate_off_diagonal(SharedMatrix& a, const Pair down, const Pair across) {
    const int rows[] = {down.p, down.q}, columns[] = {across.p, across.q};
    T mirrored[2][2];
    UNROLLED for (int i = 0; i < 2; ++i) {
        T left = a(rows[i], across.p), right = a(rows[i], across.q);
        across.rotation.apply(left, right);
        mirrored[0][i] = conj(left), mirrored[1][i] = conj(right);
    }
    UNROLLED for (int j = 0; j < 2; ++j) {
        down.rotation.apply(mirrored[j][0], mirrored[j][1]);
        UNROLLED for (int i = 0; i < 2; ++i) a(rows[i], columns[j]) = conj(a(columns[j], rows[i]) = mirrored[j][i]);
    }
}

// With `wants_vectors`, the eigenvectors replace `work`. Neither they nor the values are sorted.
KERNEL(THREADS) medium_eigh(const Matrices<T> work, const i64 size, const i64 wants_vectors, Real* values, i32* infos) {
    extern __shared__ SharedMatrix shared_matrices[];
    __shared__ Pair pairs[CAPACITY / 2];
    SharedMatrix &a = shared_matrices[0], &vectors = shared_matrices[1];
    const int n = size, seats = (n - 1) | 1, count = (seats + 1) / 2;
    const ColumnMajor global(work, blockIdx.x, n, n);
    for (int cell = threadIdx.x; cell < CAPACITY * CAPACITY; cell += THREADS) {
        const int i = cell % CAPACITY, j = cell / CAPACITY;
        const T lower = i < n && j < n ? global(max(i, j), min(i, j)) : from_real<T>(0);
        a(i, j) = i == j ? from_real<T>(real(lower)) : i > j ? lower : conj(lower);
        vectors(i, j) = identity_at(i, j);
    }

    // A thread serves one pair, in one of `lines` lines of threads.
    const int own = threadIdx.x % count, line = threadIdx.x / count, lines = THREADS / count;
    bool has_rotated = true;
    __syncthreads();
    for (int sweeps = 0; has_rotated && sweeps < MAX_SWEEPS; ++sweeps) {
        has_rotated = false;
        for (int round = 0; round < seats; ++round) {
            const bool rotates = line == 0 && rotate_diagonal(a, pairs[own], (round + own) % seats,
                                                              own == 0 ? seats : (round + seats - own) % seats);
            if (!__syncthreads_or(rotates)) continue;
            has_rotated = true;
            const Pair pair = pairs[own];
            // Each pair crosses the half of the others that follow it round a circle.
            const int reach = line < lines ? (count - (2 * own >= count)) / 2 : 0;
            for (int gap = line + 1; gap <= reach; gap += lines)
                rotate_off_diagonal(a, pair, pairs[own + gap < count ? own + gap : own + gap - count]);
            for (int i = line; wants_vectors && line < lines && i < n; i += lines)
                pair.rotation.apply(vectors(i, pair.p), vectors(i, pair.q));
            __syncthreads();
        }
    }
    if (threadIdx.x == 0) infos[blockIdx.x] = has_rotated;
    for (int j = threadIdx.x; j < n; j += THREADS) values[blockIdx.x * size + j] = real(a(j, j));
    for (int cell = threadIdx.x; wants_vectors && cell < n * n; cell += THREADS)
        global.data[cell] = vectors(cell % n, cell / n);
}

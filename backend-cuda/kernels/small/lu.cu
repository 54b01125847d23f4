// Gaussian elimination with partial pivoting on [a | b], with N rows and K right-hand sides.
// With none, the result is the LU factorization. A lane owns rows, except while two rows are exchanged.
#include "small/block.cuh"

using Augmented = Matrix<N, N + K>;

// Row `to` less a multiple of row `from`, from column `first` on.
DEVICE void subtract_row(Augmented& a, int to, T multiple, int from, int first) {
    // The rows differ, and the compiler must know that to overlap the loads with the stores.
    T* __restrict__ target = &a(to, 0);
    const T* __restrict__ source = &a(from, 0);
    INNER for (int j = first; j < N + K; ++j) target[j] = target[j] - multiple * source[j];
}

// Calls `exchanged(k, row)` as each pivot row moves up.
template <class Exchanged> DEVICE Status eliminate(Augmented& a, Exchanged exchanged) {
    STEPS for (int k = 0; k < N; ++k) {
        Real largest = 0;
        int row = k;
        SHARE(i, k, N) {
            const Real size = larger_part(a(i, k));
            // Overflow can leave a NaN here. It must spread to the answer, and not pass for a zero.
            if (!(size <= largest)) largest = fmin(size, highest<Real>()), row = i;
        }
        Team::find_largest(largest, row);
        if (largest == 0) return Singular;
        Team::sync();
        const auto exchange_with = [&](int other) { SHARE(j, K == 0 ? 0 : k, N + K) swap(a(k, j), a(other, j)); };
        if constexpr (TEAM == 1) {
            // Registers cannot be indexed at run time.
            STEPS for (int other = k + 1; other < N; ++other)
                if (other == row) exchange_with(other);
        } else {
            exchange_with(row);
        }
        exchanged(k, row);
        Team::sync();
        SHARE(i, k + 1, N) {
            const T multiplier = a(i, k) / a(k, k);
            a(i, k) = multiplier;
            subtract_row(a, i, multiplier, k, k + 1);
        }
        Team::sync();
    }
    return Ok;
}

#if RIGHT_HAND_SIDES

DEVICE void substitute_back(Augmented& a) {
    STEPS for (int k = N - 1; k >= 0; --k) {
        SHARE(j, N, N + K) a(k, j) = a(k, j) / a(k, k);
        Team::sync();
        SHARE(i, 0, k) subtract_row(a, i, a(i, k), k, N);
        Team::sync();
    }
}

KERNEL(THREADS) factor(const i64 batch, u32* status, const Matrices<const T> a, const Matrices<const T> b, T* x) {
    __shared__ Augmented systems[MEMBERS];
    const Block block(batch);
    block.load<N, N>(a, [](int member, int i, int j, T element) { systems[member](i, j) = element; });
    block.load<N, K>(b, [](int member, int i, int j, T element) { systems[member](i, N + j) = element; });
    block.run(status, [](int member) {
        return in_registers(systems[member], [](Augmented& system) {
            const Status verdict = eliminate(system, [](int, int) {});
            if (verdict == Ok) substitute_back(system);
            return verdict;
        });
    });
    block.store<N, K>(x, [](int member, int i, int j) { return systems[member](i, N + j); });
}

#else

KERNEL(THREADS) factor(const i64 batch, u32* status, const Matrices<const T> a, T* factors, i64* rows) {
    __shared__ Augmented matrices[MEMBERS];
    __shared__ Matrix<N, 1, int> orders[MEMBERS];
    const Block block(batch);
    SHARE(i, 0, N) orders[Team::member()](i) = i;
    block.load<N, N>(a, [](int member, int i, int j, T element) { matrices[member](i, j) = element; });
    block.run(status, [](int member) {
        return in_registers(matrices[member], [=](Augmented& matrix) {
            return eliminate(matrix, [=](int k, int row) {
                if (Team::lane() == 0) swap(orders[member](k), orders[member](row));
            });
        });
    });
    block.store<N, N>(factors, [](int member, int i, int j) { return matrices[member](i, j); });
    block.store<N, 1>(rows, [](int member, int i, int) { return orders[member](i); });
}

#endif

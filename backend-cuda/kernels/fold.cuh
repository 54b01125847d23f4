// The ways to combine values, under the names of ndkeel's Fold.
//
// A fold has an Item, with an identity and a cheap `join` for short runs and trees, and a Total for long chains.
// `append` is a `join` of two elements whose order is known.
// Only a float sum needs more in its Total than an Item: the rounding errors so far.
#pragma once
#include "ops.cuh"

namespace fold {

template <class F, class Item> struct PlainTotal {
    Item item;
    DEVICE static PlainTotal of(Item item) { return {item}; }
    DEVICE void add(Item other) { item = F::join(item, other); }
    DEVICE void merge(const PlainTotal& other) { add(other.item); }
    DEVICE Item value() const { return item; }
};

// Knuth's two-sum finds the error of each addition exactly, so the length of a sum does not show in its accuracy.
template <class T> struct CompensatedTotal {
    T sum, error;

    DEVICE static CompensatedTotal of(T item) { return {item, {}}; }

    DEVICE void add(T item) {
        const T next = sum + item, taken = next - sum;
        error = error + ((sum - (next - taken)) + (item - taken));
        sum = next;
    }

    DEVICE void merge(const CompensatedTotal& other) {
        add(other.sum);
        error = error + other.error;
    }

    // Beside an infinite sum, the error is NaN.
    template <class R> DEVICE static R corrected(R sum, R error) { return isfinite(error) ? sum + error : sum; }

    DEVICE T value() const {
        if constexpr (is_complex<T>) return {corrected(sum.re, error.re), corrected(sum.im, error.im)};
        else return corrected(sum, error);
    }
};

template <class F, class T> struct OfValues {
    using Item = T;
    using Out = T;
    DEVICE static T append(T a, T later) { return F::join(a, later); }
    DEVICE static T item(T value, i64) { return value; }
    DEVICE static T out(T item) { return item; }
};

template <class T> struct Sum : OfValues<Sum<T>, T> {
    using Total = Either<is_float<T>, CompensatedTotal<T>, PlainTotal<Sum, T>>;
    DEVICE static T identity() { return from_real<T>(0); }
    DEVICE static T join(T a, T b) { return op::Add(a, b); }
};

template <class T> struct Product : OfValues<Product<T>, T> {
    using Total = PlainTotal<Product, T>;
    DEVICE static T identity() { return from_real<T>(1); }
    DEVICE static T join(T a, T b) { return op::Multiply(a, b); }
};

template <class T> struct Max : OfValues<Max<T>, T> {
    using Total = PlainTotal<Max, T>;
    DEVICE static T identity() { return lowest<T>(); }
    DEVICE static T join(T a, T b) { return op::Maximum(a, b); }
};

template <class T> struct Min : OfValues<Min<T>, T> {
    using Total = PlainTotal<Min, T>;
    DEVICE static T identity() { return highest<T>(); }
    DEVICE static T join(T a, T b) { return op::Minimum(a, b); }
};

template <class T, bool LARGEST> struct Extreme {
    struct Item {
        T value;
        i64 position;
    };
    using Out = i64;
    using Total = PlainTotal<Extreme, Item>;

    DEVICE static Item item(T value, i64 position) { return {value, position}; }
    DEVICE static i64 out(Item item) { return item.position; }
    DEVICE static Item identity() { return {LARGEST ? lowest<T>() : highest<T>(), highest<i64>()}; }

    DEVICE static bool beats(T a, T b) { return !(LARGEST ? a <= b : a >= b) & (b == b); }

    DEVICE static Item join(Item a, Item b) {
        return beats(a.value, b.value) | (!beats(b.value, a.value) & (a.position < b.position)) ? a : b;
    }

    DEVICE static Item append(Item a, Item later) { return beats(later.value, a.value) ? later : a; }
};
template <class T> using ArgMax = Extreme<T, true>;
template <class T> using ArgMin = Extreme<T, false>;

}  // namespace fold

// A block's threads as teams of `lanes` (a power of two) that each share one output. Neighbouring threads must read
// neighbouring memory: so they are lanes of one team where the folded axis is dense (BY_ROWS), and else in different
// teams.
template <int THREADS, bool BY_ROWS> struct Teams {
    int lanes, count, lane, team;

    DEVICE explicit Teams(int lanes) : lanes(lanes), count(THREADS >> (__ffs(lanes) - 1)) {
        const int fastest = BY_ROWS ? lanes : count;
        const int low = threadIdx.x & (fastest - 1), high = threadIdx.x >> (__ffs(fastest) - 1);
        lane = BY_ROWS ? low : high;
        team = BY_ROWS ? high : low;
    }

    // Every thread of the block calls this, and gets its team's total.
    template <class Total> DEVICE Total merge(Total total) const {
        __shared__ Total totals[THREADS];
        if (lanes == 1) return total;
        if constexpr (BY_ROWS) {
            for (int step = 1; step < smaller(lanes, 32); step *= 2) total.merge(from_lane(total, threadIdx.x ^ step));
            if (lanes <= 32) return total;
            __syncthreads();
            if (lane % 32 == 0) totals[threadIdx.x / 32] = total;
            __syncthreads();
            const Total* warps = totals + team * (lanes / 32);
            total = warps[0];
            for (int warp = 1; warp < lanes / 32; ++warp) total.merge(warps[warp]);
            return total;
        } else {
            __syncthreads();
            totals[threadIdx.x] = total;
            for (int step = lanes / 2; step > 0; step /= 2) {
                __syncthreads();
                if (lane < step) {
                    total.merge(totals[threadIdx.x + step * count]);
                    totals[threadIdx.x] = total;
                }
            }
            __syncthreads();
            return totals[team];
        }
    }
};

// The folds (sum, mean, norm, product, extremes and their positions), and how a block's threads merge their totals.
//
// A fold has an Item, with an identity and a cheap `join` for short runs and trees, and a Total for long sequences.
// `append` is a cheaper `join` of two Items whose order is known; at most 75 of them may pass between two `join`s. Only
// a float sum keeps more in its Total than an Item: the rounding errors so far.
#pragma once
#include "extended.cuh"
#include "ops.cuh"

namespace fold {

template <class F, class Item> struct PlainTotal {
    Item item;
    DEVICE static PlainTotal of(Item item) { return {item}; }
    DEVICE void add(Item other) { item = F::join(item, other); }
    DEVICE void merge(const PlainTotal& other) { add(other.item); }
    DEVICE Item value() const { return item; }
};

// Drops the rounding error of a sum that reached infinity, which is NaN.
template <class T> DEVICE T finite_or_zero(T error) {
    if constexpr (is_complex<T>) return {finite_or_zero(error.re), finite_or_zero(error.im)};
    else return isfinite(error) ? error : 0;
}

// Compensated summation: the error of each addition is kept, so accuracy does not fall with the length of a sum.
template <class T> struct CompensatedTotal {
    T sum, error;

    DEVICE static CompensatedTotal of(T item) { return {item, {}}; }

    DEVICE void add(T item) {
        const T next = sum + item;
        error = error + error_of_sum(sum, item, next);
        sum = next;
    }

    DEVICE void merge(const CompensatedTotal& other) {
        add(other.sum);
        error = error + other.error;
    }

    DEVICE T value() const { return sum + finite_or_zero(error); }
};

// The base of the folds whose Item and result are plain values.
template <class F, class T> struct ValueFold {
    using Item = T;
    using Out = T;
    DEVICE static T append(T a, T later) { return F::join(a, later); }
    DEVICE static T item(T value, i64) { return value; }
    DEVICE static T out(T item) { return item; }
};

template <class T> struct Sum : ValueFold<Sum<T>, T> {
    using Total = Conditional<is_float<T>, CompensatedTotal<T>, PlainTotal<Sum, T>>;
    DEVICE static T identity() { return from_real<T>(0); }
    DEVICE static T join(T a, T b) { return op_add(a, b); }
};

template <class T> struct Mean : Sum<T> {};
template <class T> struct RootMean : Sum<T> {};

// A reduction's result.
template <class F, class Item> DEVICE auto finish(F, Item item, f64) { return F::out(item); }
template <class T> DEVICE T finish(Mean<T>, T sum, f64 count) { return sum / RealOf<T>(count); }
template <class T> DEVICE T finish(RootMean<T>, T sum, f64 count) { return sqrt(sum / T(count)); }

// Squares at three scales: of the values as they are, magnified and reduced.
template <class R> struct Squares {
    R plain, magnified, reduced;

    DEVICE Squares operator+(Squares b) const {
        return {plain + b.plain, magnified + b.magnified, reduced + b.reduced};
    }
    DEVICE Squares operator-(Squares b) const {
        return {plain - b.plain, magnified - b.magnified, reduced - b.reduced};
    }
};

template <class R> DEVICE Squares<R> finite_or_zero(Squares<R> error) {
    return {finite_or_zero(error.plain), finite_or_zero(error.magnified), finite_or_zero(error.reduced)};
}

// The Euclidean norm in one pass. If the plain sum has overflowed, or is so small that underflow may have cost it
// digits, one of the other two has done neither.
template <class T> struct Norm {
    using Out = RealOf<T>;
    using Item = Squares<Out>;
    using Total = CompensatedTotal<Item>;
    enum { BIAS = FloatFormat<Out>::BIAS, UP = BIAS * 3 / 4, DOWN = BIAS / 2 + 2, LEAST_PLAIN = -BIAS * 5 / 8 };

    DEVICE static Out power(int exponent) {
        return bit_cast<Out>(typename FloatFormat<Out>::Bits(exponent + BIAS) << FloatFormat<Out>::FRACTION_BITS);
    }

    DEVICE static Item squares(Out x) {
        const Out magnified = x * power(UP), reduced = x * power(-DOWN);
        return {x * x, magnified * magnified, reduced * reduced};
    }

    DEVICE static Item item(T value, i64) {
        if constexpr (is_complex<T>) return squares(value.re) + squares(value.im);
        else return squares(value);
    }

    DEVICE static Item identity() { return {}; }
    DEVICE static Item join(Item a, Item b) { return a + b; }
    DEVICE static Item append(Item a, Item later) { return a + later; }

    DEVICE static Out out(Item sums) {
        if (sums.plain < power(LEAST_PLAIN)) return sqrt(sums.magnified) * power(-UP);
        return isinf(sums.plain) ? sqrt(sums.reduced) * power(DOWN) : sqrt(sums.plain);
    }
};

template <class T> struct IntegerProduct : ValueFold<IntegerProduct<T>, T> {
    using Total = PlainTotal<IntegerProduct, T>;
    DEVICE static T identity() { return 1; }
    DEVICE static T join(T a, T b) { return op_multiply(a, b); }
};

template <class T> struct FloatProduct {
    using Item = Extended<T>;
    using Out = T;
    using Total = PlainTotal<FloatProduct, Item>;

    DEVICE static Item item(T value, i64) { return Item::of(value); }
    DEVICE static T out(Item item) { return item.value(); }
    DEVICE static Item identity() { return Item::one(); }
    DEVICE static Item join(Item a, Item b) { return (a * b).normalised(); }
    DEVICE static Item append(Item a, Item later) { return a * later; }
};
template <class T> using Product = Conditional<is_float<T>, FloatProduct<T>, IntegerProduct<T>>;

template <class T> struct Max : ValueFold<Max<T>, T> {
    using Total = PlainTotal<Max, T>;
    DEVICE static T identity() { return lowest<T>(); }
    DEVICE static T join(T a, T b) { return op_maximum(a, b); }
};

template <class T> struct Min : ValueFold<Min<T>, T> {
    using Total = PlainTotal<Min, T>;
    DEVICE static T identity() { return highest<T>(); }
    DEVICE static T join(T a, T b) { return op_minimum(a, b); }
};

template <class T, bool LARGEST> struct ArgExtreme {
    struct Item {
        T value;
        i64 position;
    };
    using Out = i64;
    using Total = PlainTotal<ArgExtreme, Item>;

    DEVICE static Item item(T value, i64 position) { return {value, position}; }
    DEVICE static i64 out(Item item) { return item.position; }
    DEVICE static Item identity() { return {LARGEST ? lowest<T>() : highest<T>(), highest<i64>()}; }

    DEVICE static bool beats(T a, T b) { return !(LARGEST ? a <= b : a >= b) & (b == b); }

    DEVICE static Item join(Item a, Item b) {
        return beats(a.value, b.value) | (!beats(b.value, a.value) & (a.position < b.position)) ? a : b;
    }

    DEVICE static Item append(Item a, Item later) { return beats(later.value, a.value) ? later : a; }
};
template <class T> using ArgMax = ArgExtreme<T, true>;
template <class T> using ArgMin = ArgExtreme<T, false>;

}  // namespace fold

// A block's threads, split into teams of `lanes` (a power of two) that each share one output. Adjacent threads must
// read adjacent memory, so they are lanes of one team if the folded axis is dense (BY_ROWS), and otherwise belong to
// different teams.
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

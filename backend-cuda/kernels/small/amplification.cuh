// Estimates how much an elimination amplifies rounding errors, as ndkeel's `Solve` job defines it: by a solve whose
// right-hand side holds the scale of each row, with the signs that make the solution grow. `instance.cuh` defines the
// bounds MAX_AMPLIFICATION, for T, and MAX_AMPLIFICATION_IN_DOUBLE.
#pragma once
#include "field.cuh"

// The term that accounts for underflow in the scale of every row.
template <class R> DEVICE R underflow_term(R largest_pivot) {
    constexpr R UNDERFLOW = FloatFormat<R>::tiny() / FloatFormat<R>::epsilon();
    return fmax(largest_pivot, R(1)) * UNDERFLOW;
}

// A row's right-hand side: the sum of its `known` terms, moved away from zero by `scale`.
template <class V> DEVICE V away_from_zero(V known, RealOf<V> scale) {
    return known + from_real<V>(copysign(scale, real(known)));
}

// A quotient that is accurate enough for an estimate.
DEVICE T rough_quotient(T x, T y) {
    if constexpr (is_same<T, f32>) return from_real<T>(__fdividef(real(x), real(y)));
    else return x / y;
}

// Whether an estimate is below `bound`. NaN is not.
template <class V> DEVICE bool is_tolerable(V error, RealOf<V> bound = MAX_AMPLIFICATION) {
    return fabs(real(error)) + fabs(imag(error)) < bound;
}

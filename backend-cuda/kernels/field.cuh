// Real and complex arithmetic under one set of names, for the factorizations. `instance.cuh` defines the dtype T, and
// LEAST_PIVOT: the smallest Cholesky pivot that is trusted, as a share of its diagonal element.
#pragma once
#include "layout.cuh"
#include "instance.cuh"

using Real = RealOf<T>;
constexpr Real EPSILON = FloatFormat<Real>::epsilon();
// In a matrix scaled to about 1, a column this short is far below rounding error. Above it, no square underflows.
constexpr Real NEGLIGIBLE = EPSILON * EPSILON;

// Mirrors `Status` in ndkeel-core.
enum Status : u32 { Ok, Singular, NotPositiveDefinite, NoConvergence, NonFinite };

template <class R> DEVICE R real(R x) { return x; }
template <class R> DEVICE R imag(R) { return 0; }
DEVICE Real conj(Real x) { return x; }
DEVICE Real modulus(Real x) { return fabs(x); }
DEVICE Real squared_modulus(Real x) { return x * x; }
DEVICE Real times_power_of_two(Real x, int exponent) { return exponent == 0 ? x : scalbn(x, exponent); }

template <class R> DEVICE R real(Complex<R> z) { return z.re; }
template <class R> DEVICE R imag(Complex<R> z) { return z.im; }
DEVICE Complex<Real> conj(Complex<Real> z) { return {z.re, -z.im}; }
DEVICE Real modulus(Complex<Real> z) { return hypot(z.re, z.im); }
DEVICE Real squared_modulus(Complex<Real> z) { return z.re * z.re + z.im * z.im; }
DEVICE Complex<Real> times_power_of_two(Complex<Real> z, int exponent) {
    return {times_power_of_two(z.re, exponent), times_power_of_two(z.im, exponent)};
}

// `x` in another precision. A real number takes the real part.
template <class To, class From> DEVICE To converted(From x) {
    if constexpr (is_complex<To>) return {RealOf<To>(real(x)), RealOf<To>(imag(x))};
    else return real(x);
}

// Smith's algorithm. z / z is exactly 1, so that equal rows cancel exactly.
template <class R> DEVICE Complex<R> operator/(Complex<R> z, Complex<R> w) {
    if (z.re == w.re && z.im == w.im) return {1, 0};
    if (fabs(w.re) < fabs(w.im)) z = {z.im, -z.re}, w = {w.im, -w.re};
    // Halving both keeps the denominator below from overflowing.
    if (isinf(w.re + w.re)) z = {z.re / 2, z.im / 2}, w = {w.re / 2, w.im / 2};
    const R ratio = w.im / w.re;
    return Complex<R>{z.re + z.im * ratio, z.im - z.re * ratio} / (w.re + w.im * ratio);
}

template <class V> DEVICE bool is_finite(V x) { return isfinite(real(x)) && isfinite(imag(x)); }

// The larger magnitude of the two parts: within √2 of the modulus, and cheaper.
template <class V> DEVICE RealOf<V> larger_part(V x) {
    return is_complex<V> ? fmax(fabs(real(x)), fabs(imag(x))) : fabs(real(x));
}

// The size by which pivots are chosen. Overflow can leave NaN in an elimination; that must win, so that it spreads to
// the answer and does not pass for a zero.
DEVICE Real pivot_size(T x) { return is_finite(x) ? larger_part(x) : highest<Real>(); }

// The exponent whose removal brings `max_abs` into [1, 2).
DEVICE int exponent_of(f64 max_abs) { return max_abs == 0 ? 0 : ilogb(max_abs); }

DEVICE T identity_at(i64 row, i64 column) { return from_real<T>(row == column); }

// A dense, column-major matrix in global memory, small enough for 32-bit offsets.
struct ColumnMajor {
    T* data;
    int rows, columns;

    DEVICE ColumnMajor(const Matrices<T>& batch, i64 matrix, int rows, int columns)
        : data(&batch(matrix, 0, 0)), rows(rows), columns(columns) {}

    DEVICE T& operator()(int row, int column) const { return data[row + column * rows]; }
};

// Double-word floats with a separate 64-bit exponent, in which products are accumulated.
//
// A product keeps the relative error of every step. Near 1 those errors share a sign, so with no spare digits a long
// product drifts.
#pragma once
#include "prelude.cuh"

// Knuth's two-sum: exactly what rounding took from `sum`, which is `a + b`.
template <class T> DEVICE T error_of_sum(T a, T b, T sum) {
    const T taken = sum - a;
    return (a - (sum - taken)) + (b - taken);
}

// `(high + low) * 2^exponent`. If `high` is zero, infinite or NaN, it alone gives the value, and `low` is zero or NaN.
//
// In a normalised number, `high` lies in [1/2, 1). A product is left unnormalised, since normalising costs more than
// multiplying. `low` keeps all its digits through a product of up to 75 normalised factors.
template <class R> struct Extended {
    R high, low;
    i64 exponent;

    // Scales in two steps, since `frexp` would branch. The first leaves no subnormal, and nothing too large to have a
    // reciprocal.
    DEVICE static Extended of(R x) {
        const int first = fabs(x) < 1 ? -64 : 64;
        const R nearer = x * power_of_two(-first);
        const int second = exponent_of(nearer);
        return {nearer * power_of_two(-second), 0, first + second};
    }

    DEVICE static Extended one() { return {0.5, 0, 1}; }

    // Rounds to a plain float. The scaling takes two steps, of which only the second can round.
    DEVICE R value() const {
        constexpr i64 FAR = 2 * BIAS - 2;
        const int power = exponent < -FAR ? -FAR : smaller(exponent, FAR);
        return nearest() * power_of_two(power >> 1) * power_of_two(power - (power >> 1));
    }

    DEVICE Extended normalised() const {
        const R rounded = nearest();
        const int power = exponent_of(rounded);
        const R scale = power_of_two(-power);
        return {rounded * scale, error_of_sum(high, low, rounded) * scale, exponent + power};
    }

    DEVICE Extended operator-() const { return {-high, -low, exponent}; }

    DEVICE Extended operator*(const Extended& other) const {
        const R product = high * other.high, error = fma(high, other.high, -product);
        return {product, fma(high, other.low, fma(low, other.high + other.low, error)), exponent + other.exponent};
    }

    DEVICE Extended operator+(const Extended& other) const {
        // A zero's exponent means nothing.
        const bool leads = other.high == 0 || (high != 0 && exponent >= other.exponent);
        const Extended major = leads ? *this : other, minor = leads ? other : *this;
        const R scale = power_of_two(-int(smaller<u64>(major.exponent - minor.exponent, BIAS)));
        const R aligned = isfinite(minor.high) ? minor.high * scale : minor.high, sum = major.high + aligned;
        const R rest = error_of_sum(major.high, aligned, sum) + fma(minor.low, scale, major.low);
        return sum != 0 && sum == -rest ? Extended{} : Extended{sum, rest, major.exponent}.normalised();
    }

private:
    using Bits = typename FloatFormat<R>::Bits;
    static constexpr int FRACTION = FloatFormat<R>::FRACTION_BITS, BIAS = FloatFormat<R>::BIAS;

    DEVICE R nearest() const { return fabs(high + low) > 0 ? high + low : high; }

    // The exponent that `frexp` gives. For zero, infinity and NaN, any power serves whose reciprocal is normal.
    DEVICE static int exponent_of(R x) {
        return smaller(int(bit_cast<Bits>(x) << 1 >> (FRACTION + 1)) - (BIAS - 1), BIAS - 1);
    }

    // 2^power, or zero for a power of `-BIAS`.
    DEVICE static R power_of_two(int power) { return bit_cast<R>(Bits(power + BIAS) << FRACTION); }
};

// Each part has its own exponent, so that the smaller one survives.
template <class R> struct Extended<Complex<R>> {
    using Part = Extended<R>;
    Part re, im;

    DEVICE static Extended of(Complex<R> z) { return {Part::of(z.re), Part::of(z.im)}; }
    DEVICE static Extended one() { return {Part::one(), {}}; }
    DEVICE Complex<R> value() const { return {re.value(), im.value()}; }
    // A complex product ends in sums, which normalise both parts.
    DEVICE Extended normalised() const { return *this; }
    DEVICE Extended operator*(const Extended& other) const { return product(*this, other); }

private:
    DEVICE bool is_one() const { return re.high == R(0.5) && re.low == 0 && re.exponent == 1 && im.high == 0; }

    // Factors of one are skipped, since a complex one times an infinity is NaN. Too long to inline at every use.
    __device__ __noinline__ static Extended product(Extended a, Extended b) {
        if (a.is_one()) return b;
        if (b.is_one()) return a;
        return {a.re * b.re + -(a.im * b.im), a.re * b.im + a.im * b.re};
    }
};

// The primitives of an expression. Each is called `op_` and then its name in ndkeel-core's table of primitives.
// Expression kernels are compiled without fused multiply-add, so each step rounds as it does on the CPU.
#pragma once
#include "prelude.cuh"

template <class To, class From> DEVICE To op_cast(From x) {
    if constexpr (is_half<From>) {
        return x.widened();
    } else if constexpr (is_half<To>) {
        return To::nearest(x);
    } else {
        if constexpr (is_real_float<From> && !is_float<To> && !is_same<To, bool>) {
            if (x >= From(highest<To>())) return highest<To>();
            if (x <= From(lowest<To>())) return lowest<To>();
            if (x != x) return 0;
        }
        return To(x);
    }
}

template <class To, class From> DEVICE To op_bitcast(From x) { return bit_cast<To>(x); }
template <class R> DEVICE R op_real(Complex<R> z) { return z.re; }
template <class R> DEVICE R op_imag(Complex<R> z) { return z.im; }
template <class R> DEVICE Complex<R> op_complex(R re, R im) { return {re, im}; }

template <class T> DEVICE T op_negate(T x) { return -Wrapping<T>(x); }

template <class T> DEVICE T op_abs(T x) {
    if constexpr (is_float<T>) return fabs(x);
    else if constexpr (is_signed_integer<T>) return x < 0 ? op_negate(x) : x;
    else return x;
}

template <class T> DEVICE T op_not(T x) {
    if constexpr (is_same<T, bool>) return !x;
    else return ~x;
}

#define UNARY(name, function) \
    template <class T> DEVICE T name(T x) { return function(x); }
UNARY(op_round, rint)
UNARY(op_floor, floor)
UNARY(op_ceil, ceil)
UNARY(op_trunc, trunc)
UNARY(op_sqrt, sqrt)
UNARY(op_exp, exp)
UNARY(op_expm1, expm1)
UNARY(op_log, log)
UNARY(op_log1p, log1p)
UNARY(op_log2, log2)
UNARY(op_log10, log10)
UNARY(op_sin, sin)
UNARY(op_cos, cos)
UNARY(op_tan, tan)
UNARY(op_asin, asin)
UNARY(op_acos, acos)
UNARY(op_atan, atan)
UNARY(op_sinh, sinh)
UNARY(op_cosh, cosh)
UNARY(op_tanh, tanh)
UNARY(op_asinh, asinh)
UNARY(op_acosh, acosh)
UNARY(op_atanh, atanh)
#undef UNARY

#define BINARY(Out, name, formula) \
    template <class T> DEVICE Out name(T a, T b) { return formula; }
BINARY(T, op_add, Wrapping<T>(a) + Wrapping<T>(b))
BINARY(T, op_subtract, Wrapping<T>(a) - Wrapping<T>(b))
BINARY(T, op_multiply, Wrapping<T>(a) * Wrapping<T>(b))
BINARY(T, op_atan2, atan2(a, b))
BINARY(T, op_copysign, copysign(a, b))
BINARY(T, op_maximum, a >= b || a != a ? a : b)
BINARY(T, op_minimum, a <= b || a != a ? a : b)
BINARY(T, op_and, a & b)
BINARY(T, op_or, a | b)
BINARY(T, op_xor, a ^ b)
BINARY(bool, op_equal, a == b)
BINARY(bool, op_not_equal, a != b)
BINARY(bool, op_less, a < b)
BINARY(bool, op_less_equal, a <= b)
#undef BINARY

// Near the largest float, the last-place error of CUDA's `hypot` is an overflow to infinity. A minor side below about
// √ε times the major one cannot change the result.
template <class T> DEVICE T op_hypot(T a, T b) {
    const T length = hypot(a, b), major = fmax(fabs(a), fabs(b)), minor = fmin(fabs(a), fabs(b));
    constexpr T NEGLIGIBLE_RATIO = T(1) / (1 << (FloatFormat<T>::FRACTION_BITS + 2) / 2);
    return isinf(length) && minor <= major * NEGLIGIBLE_RATIO ? major : length;
}

// Integer division rounds down, and gives 0 for a divisor of 0.
template <class T> DEVICE T op_divide(T a, T b) {
    if constexpr (is_float<T>) return a / b;
    else if (b == 0) return 0;
    else if constexpr (!is_signed_integer<T>) return a / b;
    else if (b == -1) return op_negate(a);
    else return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

template <class T> DEVICE T op_remainder(T a, T b) {
    if constexpr (is_float<T>) return fmod(a, b);
    else return b == 0 ? T(0) : op_subtract(a, op_multiply(op_divide(a, b), b));
}

template <class T> DEVICE T op_power(T base, T exponent) {
    if constexpr (is_float<T>) {
        return pow(base, exponent);
    } else {
        if constexpr (is_signed_integer<T>)
            if (exponent < 0) return base != 1 && base != -1 ? 0 : exponent & 1 ? base : 1;
        T power = 1;
        for (; exponent != 0; exponent >>= 1, base = op_multiply(base, base))
            if (exponent & 1) power = op_multiply(power, base);
        return power;
    }
}

template <class T> DEVICE T op_shift_left(T x, T count) {
    return u64(count) < 8 * sizeof(T) ? T(Wrapping<T>(x) << count) : T(0);
}

template <class T> DEVICE T op_shift_right(T x, T count) {
    if (u64(count) < 8 * sizeof(T)) return x >> count;
    return is_signed_integer<T> ? x >> (8 * sizeof(T) - 1) : 0;
}

// Threefry-2×32 with 13 rounds (Salmon et al.).
DEVICE u64 op_threefry(u64 key, u64 counter) {
    constexpr int ROTATIONS[8] = {13, 15, 26, 6, 17, 29, 16, 24};
    const u32 keys[3] = {u32(key), u32(key >> 32), u32(key) ^ u32(key >> 32) ^ 0x1bd11bdau};
    u32 low = u32(counter) + keys[0], high = u32(counter >> 32) + keys[1];
    UNROLLED for (int round = 0; round < 13; ++round) {
        low += high;
        high = __funnelshift_l(high, high, ROTATIONS[round % 8]) ^ low;
        if (round % 4 == 3) {
            const int injection = round / 4 + 1;
            low += keys[injection % 3];
            high += keys[(injection + 1) % 3] + injection;
        }
    }
    return u64(high) << 32 | low;
}

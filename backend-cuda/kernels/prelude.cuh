// Element types, under their Rust names, and what every kernel needs to know about them.
// Nothing here or elsewhere includes a system header, so NVRTC alone can compile it.
#pragma once

#define DEVICE __device__ __forceinline__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
// With few enough registers for so many blocks to share a multiprocessor.
#define KERNEL_SHARING(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#define UNROLLED _Pragma("unroll")

using u8 = unsigned char;
using i32 = int;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

template <class R> struct alignas(2 * sizeof(R)) Complex {
    R re, im;
};
using Complex32 = Complex<f32>;
using Complex64 = Complex<f64>;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_complex = is_same<T, Complex32> || is_same<T, Complex64>;
template <class T> constexpr bool is_real_float = is_same<T, f32> || is_same<T, f64>;
template <class T> constexpr bool is_float = is_real_float<T> || is_complex<T>;
template <class T> constexpr bool is_signed_integer = is_same<T, i32> || is_same<T, i64>;

template <bool FIRST, class A, class B> struct Choose { using Type = A; };
template <class A, class B> struct Choose<false, A, B> { using Type = B; };
template <bool FIRST, class A, class B> using Either = typename Choose<FIRST, A, B>::Type;

template <class T> using RealOf = Either<is_same<T, Complex32>, f32, Either<is_same<T, Complex64>, f64, T>>;
// Signed overflow is undefined, so integer arithmetic goes through this type.
template <class T> using Wrapping = Either<is_float<T>, T, Either<sizeof(T) == 8, u64, u32>>;

template <class To, class From> DEVICE To bit_cast(const From& from) {
    static_assert(sizeof(To) <= sizeof(From));
    To to;
    memcpy(&to, &from, sizeof(To));
    return to;
}

// One element of any type, as the host passes it.
struct Scalar {
    u64 words[2];
};

template <class T> DEVICE T from_real(RealOf<T> x) {
    if constexpr (is_complex<T>) return {x, 0};
    else return x;
}

template <class T> DEVICE T not_a_number() {
    const RealOf<T> nan = bit_cast<f32>(0x7fc00000);
    if constexpr (is_complex<T>) return {nan, nan};
    else return nan;
}

template <class T> DEVICE T highest() {
    if constexpr (is_real_float<T>) return bit_cast<f32>(0x7f800000);
    else return T(~0ull >> (64 - 8 * sizeof(T) + is_signed_integer<T>));
}

template <class T> DEVICE T lowest() {
    if constexpr (is_real_float<T>) return -highest<T>();
    else if constexpr (is_signed_integer<T>) return -highest<T>() - 1;
    else return 0;
}

template <class T> DEVICE T smaller(T a, T b) { return b < a ? b : a; }

#define COMPLEX template <class R> DEVICE Complex<R>
COMPLEX operator+(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
COMPLEX operator-(Complex<R> a, Complex<R> b) { return {a.re - b.re, a.im - b.im}; }
COMPLEX operator*(Complex<R> a, Complex<R> b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
COMPLEX operator*(Complex<R> a, R b) { return {a.re * b, a.im * b}; }
COMPLEX operator/(Complex<R> a, R b) { return {a.re / b, a.im / b}; }
#undef COMPLEX

// N neighbouring elements that move as one access.
template <class T, int N> struct alignas(sizeof(T) * N) Pack {
    T at[N];
};

constexpr u32 WHOLE_WARP = ~0u;

// Any value as 32-bit words, which is how warps exchange it.
template <class T> struct Words {
    static constexpr int COUNT = (sizeof(T) + 3) / 4;
    u32 at[COUNT] = {};

    DEVICE static Words of(const T& value) {
        Words words;
        memcpy(words.at, &value, sizeof(T));
        return words;
    }
};

// The `value` of another lane, counted modulo 32. Every lane of the warp calls it.
template <class T> DEVICE T from_lane(const T& value, int lane) {
    Words<T> words = Words<T>::of(value);
    UNROLLED for (u32& word : words.at) word = __shfl_sync(WHOLE_WARP, word, lane);
    return bit_cast<T>(words);
}

// The dtypes, under their Rust names, and the helpers that every kernel needs. No kernel includes a system header, so
// NVRTC alone can compile them.
#pragma once

#define DEVICE __device__ __forceinline__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
// A kernel with few enough registers for `blocks` blocks to share a multiprocessor.
#define KERNEL_MIN_BLOCKS(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#define UNROLLED _Pragma("unroll")

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

// The halves have no arithmetic. `widened` gives an f32 exactly, and `nearest` rounds one, with ties to even.
struct f16 {
    u16 bits;
    enum { INFINITY_BITS = 0x7c00 };

    DEVICE f32 widened() const {
        f32 value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }

    DEVICE static f16 nearest(f32 value) {
        u16 bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return {bits};
    }
};

struct bf16 {
    u16 bits;
    enum { INFINITY_BITS = 0x7f80 };

    DEVICE f32 widened() const { return __uint_as_float(u32(bits) << 16); }

    DEVICE static bf16 nearest(f32 value) {
#if __CUDA_ARCH__ >= 800
        // The conversion of a pair runs on a faster unit than that of one value.
        u32 pair;
        asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(value));
        return {u16(pair)};
#else
        const u32 word = __float_as_uint(value);
        return {u16(value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16)};
#endif
    }
};

// From Hopper on, a kernel may start before the previous one has ended. So the host begins every kernel with this wait
// for the previous one's results, and gives it a last parameter that lets the next one start at once.
// No kernel may load through the read-only cache, since the compiler can move such loads ahead of the wait.
DEVICE void follow_previous_kernel(u64 releases_next) {
#if __CUDA_ARCH__ >= 900
    if (releases_next) asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <class R> struct alignas(2 * sizeof(R)) Complex {
    R re, im;
};
using Complex32 = Complex<f32>;
using Complex64 = Complex<f64>;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;

template <bool CONDITION, class A, class B> struct Choose { using Type = A; };
template <class A, class B> struct Choose<false, A, B> { using Type = B; };
template <bool CONDITION, class A, class B> using Conditional = typename Choose<CONDITION, A, B>::Type;

// The table of dtypes. It has no default row, so a kernel for a dtype that is missing here fails to compile.
// Neither table has static data members, because NVRTC would give each one a place in the module's global memory.
enum class DTypeKind { Bool, Unsigned, Signed, Half, RealFloat, ComplexFloat };
template <DTypeKind KIND, class Part> struct DTypeRow {
    using Real = Part;
    DEVICE static constexpr DTypeKind kind() { return KIND; }
};
template <class T> struct DType;
template <> struct DType<bool> : DTypeRow<DTypeKind::Bool, bool> {};
template <> struct DType<i8> : DTypeRow<DTypeKind::Signed, i8> {};
template <> struct DType<u8> : DTypeRow<DTypeKind::Unsigned, u8> {};
template <> struct DType<i16> : DTypeRow<DTypeKind::Signed, i16> {};
template <> struct DType<u16> : DTypeRow<DTypeKind::Unsigned, u16> {};
template <> struct DType<i32> : DTypeRow<DTypeKind::Signed, i32> {};
template <> struct DType<u32> : DTypeRow<DTypeKind::Unsigned, u32> {};
template <> struct DType<i64> : DTypeRow<DTypeKind::Signed, i64> {};
template <> struct DType<u64> : DTypeRow<DTypeKind::Unsigned, u64> {};
template <> struct DType<f16> : DTypeRow<DTypeKind::Half, f16> {};
template <> struct DType<bf16> : DTypeRow<DTypeKind::Half, bf16> {};
template <> struct DType<f32> : DTypeRow<DTypeKind::RealFloat, f32> {};
template <> struct DType<f64> : DTypeRow<DTypeKind::RealFloat, f64> {};
template <> struct DType<Complex32> : DTypeRow<DTypeKind::ComplexFloat, f32> {};
template <> struct DType<Complex64> : DTypeRow<DTypeKind::ComplexFloat, f64> {};

// The IEEE 754 format of each real float, again with no default. `tiny` is the smallest normal number.
template <class R> struct FloatFormat;
template <> struct FloatFormat<f32> {
    using Bits = u32;
    using SignedBits = i32;
    enum { FRACTION_BITS = 23, BIAS = 127 };
    DEVICE static constexpr f32 epsilon() { return 0x1p-23; }
    DEVICE static constexpr f32 tiny() { return 0x1p-126; }
};
template <> struct FloatFormat<f64> {
    using Bits = u64;
    using SignedBits = i64;
    enum { FRACTION_BITS = 52, BIAS = 1023 };
    DEVICE static constexpr f64 epsilon() { return 0x1p-52; }
    DEVICE static constexpr f64 tiny() { return 0x1p-1022; }
};

template <class T> constexpr bool is_signed_integer = DType<T>::kind() == DTypeKind::Signed;
template <class T> constexpr bool is_half = DType<T>::kind() == DTypeKind::Half;
template <class T> constexpr bool is_real_float = DType<T>::kind() == DTypeKind::RealFloat;
template <class T> constexpr bool is_complex = DType<T>::kind() == DTypeKind::ComplexFloat;
template <class T> constexpr bool is_float = is_real_float<T> || is_complex<T>;
template <class T> using RealOf = typename DType<T>::Real;
// The narrowest register-sized unsigned integer that holds a T's bits.
template <class T> using Unsigned = Conditional<sizeof(T) <= sizeof(u32), u32, u64>;
// Signed overflow is undefined, so integer arithmetic goes through this type.
template <class T> using Wrapping = Conditional<is_float<T>, T, Unsigned<T>>;

template <class To, class From> DEVICE To bit_cast(const From& from) {
    static_assert(sizeof(To) <= sizeof(From));
    To to;
    memcpy(&to, &from, sizeof(To));
    return to;
}

// One element of any dtype, as the host passes it.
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

// N adjacent elements that move in one vectorised access, if N is a power of two.
template <class T, int N> struct alignas(sizeof(T) * (N & -N)) Pack {
    T at[N];
};

constexpr u32 WHOLE_WARP = ~0u;

// Any value as 32-bit words, the unit of a warp shuffle.
template <class T> struct Words {
    static constexpr int COUNT = (sizeof(T) + 3) / 4;
    u32 at[COUNT] = {};

    DEVICE static Words of(const T& value) {
        Words words;
        memcpy(words.at, &value, sizeof(T));
        return words;
    }
};

// A shuffle for any type: the `value` of lane `lane % 32`. Every lane of the warp must call this.
template <class T> DEVICE T from_lane(const T& value, int lane) {
    Words<T> words = Words<T>::of(value);
    UNROLLED for (u32& word : words.at) word = __shfl_sync(WHOLE_WARP, word, lane);
    return bit_cast<T>(words);
}

// Index arithmetic, from a flat position to an address. It is 64-bit, unless the host has proved that an `Index` of
// 32 bits holds every position and offset.
#pragma once
#include "prelude.cuh"

// A length with its reciprocal, since the GPU has no integer division. Exact for dividends below 2^63.
struct Divisor {
    u64 value, magic, shift;

    // Replaces n by its quotient, and returns the remainder.
    DEVICE i64 split(i64& n) const {
        const u64 quotient = (__umul64hi(n, magic) + n) >> shift;
        const i64 remainder = n - quotient * value;
        n = quotient;
        return remainder;
    }

    // The same in 32 bits, for a length and a dividend below 2^31.
    DEVICE i32 split(i32& n) const {
        const u32 quotient = (__umulhi(n, u32((magic - 1) >> 32) + 1) + n) >> u32(shift);
        const i32 remainder = n - quotient * u32(value);
        n = quotient;
        return remainder;
    }
};

template <int RANK, class Index = i64> struct Point {
    Index at[RANK];

    // Sets axes FIRST to END - 1 from a row-major position among them.
    template <int FIRST, int END> DEVICE void unravel(const Divisor (&shape)[RANK], Index position) {
        UNROLLED for (int axis = END - 1; axis > FIRST; --axis) at[axis] = shape[axis].split(position);
        at[FIRST] = position;
    }

    // `origin` plus the offset under these strides. That of axis DENSE, if one is given, is known to be 1.
    template <int DENSE = -1> DEVICE Index offset(const i64 (&strides)[RANK], Unsigned<Index> origin = 0) const {
        UNROLLED for (int axis = 0; axis < RANK; ++axis)
            origin += Unsigned<Index>(at[axis]) * Unsigned<Index>(axis == DENSE ? 1 : strides[axis]);
        return origin;
    }
};

// A strided array. Strides count elements.
template <int RANK> struct StridedArray {
    void* data;
    i64 strides[RANK];

    template <class T, class Index> DEVICE T* locate(const Point<RANK, Index>& point) const {
        return static_cast<T*>(data) + point.offset(strides);
    }
};

// How an operand's elements follow each other along the axis that threads take in packs.
enum class Access {
    Packed,     // adjacent, and every pack is aligned
    Adjacent,   // adjacent, but packs may be misaligned
    Broadcast,  // stride 0
    Strided,    // anything else
    Tiled,      // adjacent along another axis: goes through shared memory
};

// A pack of narrow elements. Both branches give whole words, or else each element would take a register at once.
template <int WIDTH, class T> DEVICE Pack<T, WIDTH> load_as_words(const T* first, int count) {
    constexpr int BYTES = WIDTH * sizeof(T);
    Pack<u32, BYTES / 4> words = {};
    if (count == WIDTH) words = *reinterpret_cast<const Pack<u32, BYTES / 4>*>(first);
    else UNROLLED for (int i = 0; i < BYTES - 1; ++i)
        if (i < count * int(sizeof(T))) words.at[i / 4] |= u32(reinterpret_cast<const u8*>(first)[i]) << i % 4 * 8;
    UNROLLED for (u32& word : words.at) asm("" : "+r"(word));
    return bit_cast<Pack<T, WIDTH>>(words);
}

// Loads `count` elements. `count` is at most WIDTH, and may be negative. The rest of the pack is zero, or for a
// broadcast the same again, so that the compiler sees which steps are common to the whole pack.
template <Access ACCESS, int WIDTH, class T> DEVICE Pack<T, WIDTH> load_pack(const T* first, i64 stride, int count) {
    if constexpr (ACCESS == Access::Packed && sizeof(T) < sizeof(u32) && WIDTH * sizeof(T) >= sizeof(u32))
        return load_as_words<WIDTH>(first, count);
    if (ACCESS == Access::Packed && count == WIDTH) return *reinterpret_cast<const Pack<T, WIDTH>*>(first);
    Pack<T, WIDTH> pack = {};
    UNROLLED for (int i = 0; i < WIDTH; ++i) {
        if (ACCESS == Access::Broadcast && i > 0) pack.at[i] = pack.at[0];
        else if (i < count) pack.at[i] = first[i * stride];
    }
    return pack;
}

// Stores the first `count` elements.
template <Access ACCESS, int WIDTH, class T>
DEVICE void store_pack(T* first, i64 stride, const Pack<T, WIDTH>& pack, int count) {
    if (ACCESS == Access::Packed && count == WIDTH) {
        *reinterpret_cast<Pack<T, WIDTH>*>(first) = pack;
        return;
    }
    UNROLLED for (int i = 0; i < WIDTH; ++i)
        if (i < count) first[i * (ACCESS == Access::Packed ? 1 : stride)] = pack.at[i];
}

// A batch of strided matrices.
template <class T> struct Matrices {
    T* data;
    i64 batch_stride, row_stride, column_stride;

    DEVICE T& operator()(i64 matrix, i64 row, i64 column) const {
        return data[matrix * batch_stride + row * row_stride + column * column_stride];
    }
};

// The tiles that cover each matrix of a batch, and the size of such a matrix.
struct Tiling {
    Divisor down, across;
    i64 rows, columns;
};

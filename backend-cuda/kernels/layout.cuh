// Index arithmetic, from a flat position to an address. All of it is 64-bit, so no array is too large for a kernel.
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
};

template <int RANK> struct Point {
    i64 at[RANK];

    // Sets axes FIRST to END - 1 from a row-major position among them.
    template <int FIRST, int END> DEVICE void unravel(const Divisor (&shape)[RANK], i64 position) {
        UNROLLED for (int axis = END - 1; axis > FIRST; --axis) at[axis] = shape[axis].split(position);
        at[FIRST] = position;
    }
};

// A strided array. Strides count elements.
template <int RANK> struct StridedArray {
    void* data;
    i64 strides[RANK];

    // The address of the element at `point`. The stride of axis DENSE, if one is given, is known to be 1.
    template <class T, int DENSE = -1> DEVICE T* locate(const Point<RANK>& point) const {
        i64 offset = 0;
        UNROLLED for (int axis = 0; axis < RANK; ++axis) offset += point.at[axis] * (axis == DENSE ? 1 : strides[axis]);
        return static_cast<T*>(data) + offset;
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

// Loads `count` elements and leaves the rest of the pack zero. `count` is at most WIDTH, and may be negative.
template <Access ACCESS, int WIDTH, class T> DEVICE Pack<T, WIDTH> load_pack(const T* first, i64 stride, int count) {
    if (ACCESS == Access::Packed && count == WIDTH) return *reinterpret_cast<const Pack<T, WIDTH>*>(first);
    Pack<T, WIDTH> pack = {};
    UNROLLED for (int i = 0; i < WIDTH; ++i)
        if (i < count) pack.at[i] = ACCESS == Access::Broadcast ? *first : first[i * stride];
    return pack;
}

// Stores the first `count` elements. `first` must be aligned for the pack.
template <int WIDTH, class T> DEVICE void store_pack(T* first, const Pack<T, WIDTH>& pack, int count) {
    if (count == WIDTH) {
        *reinterpret_cast<Pack<T, WIDTH>*>(first) = pack;
        return;
    }
    UNROLLED for (int i = 0; i < WIDTH; ++i)
        if (i < count) first[i] = pack.at[i];
}

// A batch of strided matrices.
template <class T> struct Matrices {
    T* data;
    i64 batch_stride, row_stride, column_stride;

    DEVICE T& operator()(i64 matrix, i64 row, i64 column) const {
        return data[matrix * batch_stride + row * row_stride + column * column_stride];
    }
};

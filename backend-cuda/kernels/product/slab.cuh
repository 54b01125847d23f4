// How the products on tensor cores walk along the inner axis. A line is a row of the left factor, or a column of the
// right one, and holds the terms of a sum. A complex product is a real one of twice the terms and twice the columns.
#pragma once
#include "layout.cuh"

// The terms in a step.
template <class T> constexpr int STEP = 128 / sizeof(T);
// The real numbers in an element.
template <class T> constexpr int REALS = is_complex<T> ? 2 : 1;

// A product's sizes, all below 2^30. If the results are too few to fill the card, its steps are shared among `parts`.
// Each part of each matrix is then a piece, with a result of its own.
struct InnerCut {
    i64 rows, columns, inner, steps;
    Divisor parts;

    DEVICE i32 first_step(i64 part) const {
        i64 step = part * steps;
        parts.split(step);
        return step;
    }
};

struct Piece {
    i64 matrix;
    i32 first_step, end_step;

    DEVICE Piece(const InnerCut& cut, i64 number) : matrix(number) {
        const i64 part = cut.parts.split(matrix);
        first_step = cut.first_step(part), end_step = cut.first_step(part + 1);
    }
};

// A thread's share of one step of a warp's 32 lines: squares of 4 × 4 elements, so that either layout loads well.
// The lines are a matrix's rows. If it IS_PACKED, it consists of whole, aligned packs of 16 bytes.
template <class T, bool COLUMN_MAJOR, bool IS_PACKED> struct Slab {
    enum { DEPTH = STEP<T> / 4, PAIRS = DEPTH * REALS<T> / 2, WIDTH = IS_PACKED ? 16 / sizeof(T) : 1 };
    T at[4][DEPTH];

    DEVICE static int first_line() { return threadIdx.x % 32 / 4 * 4; }
    DEVICE static int first_term() { return threadIdx.x % 4 * 4; }
    // How far the thread's term j lies from its first.
    DEVICE static int offset(int j) { return j / 4 * 16 + j % 4; }

    // `first` is the thread's first element, from which on so many `lines` and `terms` exist. The rest are zero.
    DEVICE void load(const T* first, i64 leading_stride, int lines, int terms) {
        constexpr int DOWN = COLUMN_MAJOR ? WIDTH : 1, ALONG = WIDTH / DOWN;
        using Run = Pack<T, WIDTH>;
        UNROLLED for (int r = 0; r < 4; r += DOWN) UNROLLED for (int j = 0; j < DEPTH; j += ALONG) {
            const T* address = first + (COLUMN_MAJOR ? offset(j) * leading_stride + r : r * leading_stride + offset(j));
            const Run run = r < lines && offset(j) < terms ? *reinterpret_cast<const Run*>(address) : Run{};
            UNROLLED for (int i = 0; i < WIDTH; ++i) at[r + i % DOWN][j + i % ALONG] = run.at[i];
        }
    }

    // The real numbers 2 i and 2 i + 1 of line r.
    DEVICE Pack<RealOf<T>, 2> pair(int r, int i) const {
        if constexpr (is_complex<T>) return {at[r][i].re, at[r][i].im};
        else return {at[r][2 * i], at[r][2 * i + 1]};
    }
};

// What a complex number on the left is multiplied by, for the real or the imaginary part of its product with `z`.
template <class R> DEVICE Pack<R, 2> as_real_column(Pack<R, 2> z, bool is_imaginary) {
    return {is_imaginary ? z.at[1] : z.at[0], is_imaginary ? z.at[0] : -z.at[1]};
}

// Stores the first `count` elements of a pack, in one access if they allow it. Only assembly keeps the compiler from
// merging that access into the single ones.
template <class T, int N> DEVICE void store_run(T* first, const Pack<T, N>& pack, int count) {
    const Words<Pack<T, N>> words = Words<Pack<T, N>>::of(pack);
    if (count < N || u64(first) % smaller<int>(sizeof pack, 16) != 0) {
        UNROLLED for (int i = 0; i < N; ++i)
            if (i < count) first[i] = pack.at[i];
    } else if constexpr (sizeof pack == 8) {
        asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(first), "r"(words.at[0]), "r"(words.at[1]));
    } else {
        UNROLLED for (int i = 0; i < words.COUNT; i += 4)
            asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(u64(first) + 4 * i), "r"(words.at[i]),
                         "r"(words.at[i + 1]), "r"(words.at[i + 2]), "r"(words.at[i + 3]));
    }
}

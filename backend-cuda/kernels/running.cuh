// The building blocks of every scan: a run of elements in one thread, and a carry from piece to piece.
//
// A float sum of non-negative values must never fall, nor rise at a zero, whatever the rounding. Both hold for a piece
// that is scanned in sequence. They still hold when two pieces are joined by adding the first one's last value to every
// value of the second. So sums are built in that way alone: an element takes its carries one at a time, the nearest
// first, as in `c2 + (c1 + (c0 + x))`, and a piece's total is computed exactly as its last value is. Adding up the
// carries beforehand would break that. Where there are many pieces, they are joined in pairs: Sklansky's scan.
#pragma once
#include "fold.cuh"

// The running totals of N consecutive elements, to which `prepend` joins the total of the piece before them.
template <class Fold, int N, bool = is_same<typename Fold::Item, typename Fold::Out>> struct ScanRun {
    using Item = typename Fold::Item;
    static constexpr bool NESTS_CARRIES = true;

    Pack<Item, N> totals;

    // Takes the first `count` values, and returns their total.
    DEVICE Item start(const Pack<Item, N>& values, int count = N) {
        totals.at[0] = count > 0 ? values.at[0] : Fold::identity();
        UNROLLED for (int i = 1; i < N; ++i)
            totals.at[i] = i < count ? Fold::join(totals.at[i - 1], values.at[i]) : totals.at[i - 1];
        return totals.at[N - 1];
    }

    DEVICE void prepend(Item carry) {
        UNROLLED for (Item& total : totals.at) total = Fold::join(carry, total);
    }

    DEVICE Pack<Item, N> results() const { return totals; }
};

// The run of a float product. Its Items would crowd the registers, so it keeps the values and multiplies them again at
// the end. The extra digits hide the order of the factors, so callers may join the carries beforehand.
template <class Fold, int N> struct ScanRun<Fold, N, false> {
    using Item = typename Fold::Item;
    using Values = Pack<typename Fold::Out, N>;
    static constexpr bool NESTS_CARRIES = false;

    Values values;
    Item before;

    DEVICE Item start(const Values& given, int count = N) {
        values = given, before = Fold::identity();
        Item total = count > 0 ? item(0) : before;
        UNROLLED for (int i = 1; i < N; ++i)
            if (i < count) total = i + 1 < N ? Fold::append(total, item(i)) : Fold::join(total, item(i));
        return total;
    }

    DEVICE void prepend(Item carry) { before = Fold::append(carry, before); }

    DEVICE Values results() const {
        Values results;
        Item total = before;
        UNROLLED for (int i = 0; i < N; ++i) results.at[i] = Fold::out(total = Fold::append(total, item(i)));
        return results;
    }

private:
    DEVICE Item item(int i) const { return Fold::item(values.at[i], 0); }
};

// Joins any number of pieces in sequence. A float sum is compensated by Kahan's method, which keeps the order above:
// the error is one more carry, and `total + error` rounds to `total`, which is the last value so far.
template <class Fold> struct Carry {
    using Item = typename Fold::Item;
    static constexpr bool IS_COMPENSATED = is_same<typename Fold::Total, fold::CompensatedTotal<Item>>;

    Item total = Fold::identity(), error = {};

    // Prepends the total of all earlier pieces to `piece`, and adds `piece_total` to the carry.
    template <class Piece> DEVICE void pass(Piece& piece, Item piece_total) {
        if constexpr (IS_COMPENSATED) {
            piece.prepend(error);
            piece_total = error + piece_total;
            error = fold::finite_or_zero(error_of_sum(total, piece_total, total + piece_total));
        }
        piece.prepend(total);
        total = Fold::join(total, piece_total);
    }
};

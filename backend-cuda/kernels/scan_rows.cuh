// Scans a segment of a dense row in registers, for `scan_long_rows.cu` and `scan_short_rows.cu`.
//
// A team of lanes holds DEPTH packs each. Each lane scans one pack, the team joins those with shuffles, and the total
// carries over to the next round of packs.
#pragma once
#include "expression.cuh"
#include "running.cuh"

using Fold = fold::FOLD<Value>;
using Item = Fold::Item;
constexpr bool NESTS_CARRIES = ScanRun<Fold, WIDTH>::NESTS_CARRIES;

struct Segment {
    // The position of this lane's first pack, and the elements from there to the row's end.
    i64 first;
    int left, lanes;
    ScanRun<Fold, WIDTH> runs[DEPTH];

    DEVICE int offset(int k) const { return k * lanes * WIDTH; }
    // Not clamped at 0 as well: for sm_90, NVRTC 13.0 miscompiles a comparison with a number clamped on both sides.
    DEVICE int count(int k) const { return smaller(WIDTH, left - offset(k)); }

    // Loads and scans the segment, and returns its total. Elements past the row's end reach only totals that nothing
    // uses. Packs are wider than 1 only if the expression has one axis.
    DEVICE Item scan(const Expression& expression) {
        Position points[DEPTH];
        Loaded loaded[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) points[k].unravel<0, RANK>(expression.shape, first + offset(k));
        if (is_whole()) UNROLLED for (int k = 0; k < DEPTH; ++k) loaded[k] = expression.load(points[k], WIDTH);
        else UNROLLED for (int k = 0; k < DEPTH; ++k) loaded[k] = expression.load(points[k], count(k));

        Item total;
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const Item across = scan_lanes(runs[k], runs[k].start(expression.compute(loaded[k], points[k])));
            if (k > 0) runs[k].prepend(total);
            total = k > 0 ? Fold::join(total, across) : across;
        }
        return total;
    }

    // Joins the team's runs, and returns the total of all. `last` is the total of this lane's run.
    DEVICE Item scan_lanes(ScanRun<Fold, WIDTH>& run, Item last) const {
        const int lane = threadIdx.x & (lanes - 1);
        UNROLLED for (int step = 1; step < 32; step *= 2) {
            if (step >= lanes) break;
            const Item carry = from_lane(last, (threadIdx.x & -step) - 1);
            if (lane & step) {
                last = Fold::append(carry, last);
                if (NESTS_CARRIES) run.prepend(carry);
            }
        }
        if (!NESTS_CARRIES) {
            const Item before = from_lane(last, threadIdx.x - 1);
            if (lane > 0) run.prepend(before);
        }
        return from_lane(last, threadIdx.x | (lanes - 1));
    }

    DEVICE void prepend(Item carry) {
        UNROLLED for (auto& run : runs) run.prepend(carry);
    }

    DEVICE void store(Value* out) const {
        Values packs[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) packs[k] = runs[k].results();
        out += first;
        if (is_whole()) UNROLLED for (int k = 0; k < DEPTH; ++k)
            store_pack<Access::Packed>(out + offset(k), 1, packs[k], WIDTH);
        else UNROLLED for (int k = 0; k < DEPTH; ++k)
            store_pack<Access::Packed>(out + offset(k), 1, packs[k], count(k));
    }

    DEVICE bool is_whole() const { return left >= offset(DEPTH - 1) + WIDTH; }
};

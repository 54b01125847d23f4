// Reduces an expression over its axes from KEPT on.
//
// A team of threads shares one output, or WIDTH adjacent outputs if packs lie along a kept axis. Where there are too
// few outputs to fill the device, the folded range is cut into parts, one for each block along y, and `merge_parts`
// combines their totals. There are no atomics, so the order of operations, and with it the result, is always the same.
#include "expression.cuh"
#include "fold.cuh"

using Fold = fold::FOLD<Value>;
using Item = Fold::Item;
using Total = Fold::Total;

constexpr bool BY_ROWS = PACK_AXIS >= KEPT;
// A kept axis that one pack spans, such as x, y and z, leaves the lanes to read adjacent memory too.
constexpr bool LANES_ARE_ADJACENT = BY_ROWS || PACK_SPANS_AXIS;
constexpr int OUTPUTS = BY_ROWS ? 1 : WIDTH;

// Adds DEPTH packs to the totals. In most rounds all packs are WHOLE, and need no bounds checks.
template <bool WHOLE>
DEVICE void add_round(Total (&totals)[OUTPUTS], const Expression& expression, const Loaded& fixed,
                      const Position (&points)[DEPTH], const int (&counts)[DEPTH]) {
    Loaded loaded[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k)
        loaded[k] = expression.load<~u32(FIXED_INPUTS)>(points[k], WHOLE ? WIDTH : counts[k], fixed);
    Item runs[WIDTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        const Values values = expression.compute(loaded[k], points[k]);
        const i64 position = expression.position_from<KEPT>(points[k]);
        UNROLLED for (int i = 0; i < WIDTH; ++i) {
            const Item item = Fold::item(values.at[i], position + (BY_ROWS ? i : 0));
            if (k == 0) runs[i] = WHOLE || i < counts[0] ? item : Fold::identity();
            else if (WHOLE) runs[i] = Fold::append(runs[i], item);
            else if (i < counts[k]) runs[i] = Fold::join(runs[i], item);
        }
    }
    UNROLLED for (int i = OUTPUTS; i < WIDTH; ++i) runs[0] = Fold::join(runs[0], runs[i]);
    UNROLLED for (int i = 0; i < OUTPUTS; ++i) totals[i].add(runs[i]);
}

// `slots` counts the kept positions and `steps` the folded ones, with a pack as one position. A part has `part_steps`
// steps. With one part the results go to `out`, and otherwise the totals go to `parts`. Only means
// have a `divisor`.
KERNEL_MIN_BLOCKS(THREADS, MIN_BLOCKS) reduce(const Expression expression, const i64 slots, const i64 steps,
                                              const i64 part_steps, const i64 lanes, Fold::Out* out, Total* parts,
                                              const f64 divisor) {
    const Teams<THREADS, LANES_ARE_ADJACENT> teams(lanes);
    const i64 slot = i64(blockIdx.x) * teams.count + teams.team;
    const Index end = slot < slots ? smaller(steps, (blockIdx.y + 1) * part_steps) : 0;

    Position start = {};
    start.unravel<0, KEPT>(expression.shape, slot);
    const int kept_count = BY_ROWS ? 1 : expression.enter_pack(start);
    // The inputs that do not change along the folded axes.
    const Loaded fixed = expression.load<FIXED_INPUTS>(start, slot < slots ? kept_count : 0);

    Total totals[OUTPUTS];
    UNROLLED for (int i = 0; i < OUTPUTS; ++i) totals[i] = Total::of(Fold::identity());

    _Pragma("unroll 1")
    for (Index first = blockIdx.y * part_steps + teams.lane; first < end; first += DEPTH * teams.lanes) {
        const int left = smaller<Index>(DEPTH * THREADS, end - first);
        Position points[DEPTH];
        int counts[DEPTH];
        bool is_whole = true;
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            points[k] = start;
            points[k].unravel<KEPT, RANK>(expression.shape, first + k * teams.lanes);
            const int count = BY_ROWS ? expression.enter_pack(points[k]) : kept_count;
            counts[k] = k * teams.lanes < left ? count : 0;
            is_whole &= counts[k] == WIDTH;
        }
        if (is_whole) add_round<true>(totals, expression, fixed, points, counts);
        else add_round<false>(totals, expression, fixed, points, counts);
    }

    const i64 output = expression.position_from<0, KEPT>(start);
    UNROLLED for (int i = 0; i < OUTPUTS; ++i) {
        const Total total = teams.merge(totals[i]);
        if (teams.lane != 0 || slot >= slots || i >= kept_count) continue;
        if (gridDim.y == 1) out[output + i] = fold::finish(Fold(), total.value(), divisor);
        else parts[(output + i) * gridDim.y + blockIdx.y] = total;
    }
}

KERNEL(THREADS) merge_parts(const Total* parts, const i64 part_count, const i64 lanes, const i64 outputs,
                            Fold::Out* out, const f64 divisor) {
    const Teams<THREADS, true> teams(lanes);
    const i64 output = i64(blockIdx.x) * teams.count + teams.team;
    Total total = Total::of(Fold::identity());
    if (output < outputs)
        for (i64 part = teams.lane; part < part_count; part += lanes) total.merge(parts[output * part_count + part]);
    total = teams.merge(total);
    if (output < outputs && teams.lane == 0) out[output] = fold::finish(Fold(), total.value(), divisor);
}

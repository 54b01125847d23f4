// Folds an expression over its axes from KEPT on.
//
// A team of threads shares one output, or with packs along a kept axis WIDTH neighbouring ones. Where there are too few
// outputs to fill the device, the folded range is cut into parts, one for each block along y; `finish` then merges
// their totals. There are no atomics, so the order of operations, and with it the result, is always the same.
#include "expression.cuh"
#include "fold.cuh"

using Fold = fold::FOLD<Value>;
using Item = Fold::Item;
using Total = Fold::Total;

constexpr bool BY_ROWS = PACK_AXIS >= KEPT;
constexpr int OUTPUTS = BY_ROWS ? 1 : WIDTH;

// `slots` counts the kept positions and `steps` the folded ones, with packs as one. A part has `part_steps`.
KERNEL(THREADS) reduce(const Expression expression, const i64 slots, const i64 steps, const i64 part_steps,
                       const i64 lanes, Fold::Out* out, Total* parts) {
    const Teams<THREADS, BY_ROWS> teams(lanes);
    const i64 slot = i64(blockIdx.x) * teams.count + teams.team;
    const i64 end = slot < slots ? smaller(steps, (blockIdx.y + 1) * part_steps) : 0;

    Position start;
    start.unravel<0, KEPT>(expression.shape, slot);
    const int own = BY_ROWS ? 1 : expression.enter_pack(start);

    Total totals[OUTPUTS];
    UNROLLED for (int i = 0; i < OUTPUTS; ++i) totals[i] = Total::of(Fold::identity());

    for (i64 first = blockIdx.y * part_steps + teams.lane; first < end; first += DEPTH * lanes) {
        Position points[DEPTH];
        Loaded loaded[DEPTH];
        int counts[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            if (first + k * lanes >= end) break;
            points[k] = start;
            points[k].unravel<KEPT, RANK>(expression.shape, first + k * lanes);
            counts[k] = BY_ROWS ? expression.enter_pack(points[k]) : own;
            loaded[k] = expression.load(points[k], counts[k]);
        }
        Item runs[WIDTH];
        UNROLLED for (int i = 0; i < WIDTH; ++i) runs[i] = Fold::identity();
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            if (first + k * lanes >= end) break;
            const Values values = expression.compute(loaded[k], points[k]);
            const i64 position = expression.position_from<KEPT>(points[k]);
            UNROLLED for (int i = 0; i < WIDTH; ++i)
                if (i < counts[k]) runs[i] = Fold::join(runs[i], Fold::item(values.at[i], position + (BY_ROWS ? i : 0)));
        }
        if constexpr (BY_ROWS) {
            UNROLLED for (int i = 1; i < WIDTH; ++i) runs[0] = Fold::join(runs[0], runs[i]);
        }
        UNROLLED for (int i = 0; i < OUTPUTS; ++i) totals[i].add(runs[i]);
    }

    const i64 output = expression.position_from<0, KEPT>(start);
    UNROLLED for (int i = 0; i < OUTPUTS; ++i) {
        const Total total = teams.merge(totals[i]);
        if (teams.lane != 0 || slot >= slots || i >= own) continue;
        if (gridDim.y == 1) out[output + i] = Fold::out(total.value());
        else parts[(output + i) * gridDim.y + blockIdx.y] = total;
    }
}

KERNEL(THREADS) finish(const Total* parts, const i64 part_count, const i64 lanes, const i64 outputs, Fold::Out* out) {
    const Teams<THREADS, true> teams(lanes);
    const i64 output = i64(blockIdx.x) * teams.count + teams.team;
    Total total = Total::of(Fold::identity());
    if (output < outputs)
        for (i64 part = teams.lane; part < part_count; part += lanes) total.merge(parts[output * part_count + part]);
    total = teams.merge(total);
    if (output < outputs && teams.lane == 0) out[output] = Fold::out(total.value());
}

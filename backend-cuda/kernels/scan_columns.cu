// A running sum or product of an expression, seen as lines of `length` elements that are `inner` apart.
//
// A team walks one line in tiles, and adjacent threads belong to adjacent teams. Each lane scans its own run of DEPTH
// elements, the team joins those runs, and a carry links the tiles. Where there are too few lines to fill the device,
// each is cut into parts, one for each block along y. Then `total_parts` and `build_part_tree` run before
// `scan_columns`.
#include "expression.cuh"
#include "running.cuh"

using Fold = fold::FOLD<Value>;
using Item = Fold::Item;
using LaneRun = ScanRun<Fold, DEPTH>;
using Lanes = Teams<THREADS, false>;
static_assert(WIDTH == 1);

struct Lines {
    Divisor inner;
    i64 count, length, part_length, lanes;
};

// One thread's view of the part of a line that its team scans.
struct LinePart {
    const Expression& expression;
    const Lanes teams;
    i64 line, origin, stride, begin, end;
    bool exists;

    DEVICE LinePart(const Expression& expression, const Lines& lines) : expression(expression), teams(lines.lanes) {
        line = i64(blockIdx.x) * teams.count + teams.team;
        stride = lines.inner.value;
        i64 outer = line;
        origin = lines.inner.split(outer);
        origin += outer * lines.length * stride;
        begin = blockIdx.y * lines.part_length;
        end = smaller(lines.length, begin + lines.part_length);
        exists = line < lines.count;
    }

    // The position of this lane's run in the tile at `tile`, and how many of its elements exist.
    DEVICE i64 first_in(i64 tile) const { return origin + (tile + teams.lane * DEPTH) * stride; }
    DEVICE int count_in(i64 tile) const { return exists ? smaller<i64>(DEPTH, end - tile - teams.lane * DEPTH) : 0; }

    // Loads and scans this lane's run in the tile at `tile`, and returns its total.
    DEVICE Item scan_run(i64 tile, LaneRun& run) const {
        const int count = count_in(tile);
        Position points[DEPTH];
        Loaded loaded[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            points[k].unravel<0, RANK>(expression.shape, first_in(tile) + k * stride);
            loaded[k] = expression.load(points[k], k < count);
        }
        Pack<Value, DEPTH> values;
        UNROLLED for (int k = 0; k < DEPTH; ++k) values.at[k] = expression.compute(loaded[k], points[k]).at[0];
        return run.start(values, count);
    }

    // Calls `use` with each tile and this lane's run in it, scanned from the start of the part. Returns the part's
    // total, which is its last value to the bit.
    template <class Use> DEVICE Item scan_part(Use use) const {
        // Double-buffered, so that each step of the scan needs only one barrier.
        __shared__ Item lasts[2][THREADS];
        int side = 0;
        const auto last_of = [&](int lane) { return lasts[side][lane * teams.count + teams.team]; };
        Carry<Fold> carry;
        _Pragma("unroll 1") for (i64 tile = begin; tile < end; tile += teams.lanes * DEPTH) {
            LaneRun run;
            Item last = scan_run(tile, run);
            _Pragma("unroll 1") for (int step = 1;; step *= 2) {
                side ^= 1;
                lasts[side][threadIdx.x] = last;
                __syncthreads();
                if (step == teams.lanes) break;
                if (teams.lane & step) {
                    const Item before = last_of((teams.lane & -step) - 1);
                    run.prepend(before);
                    last = Fold::join(before, last);
                }
            }
            carry.pass(run, last_of(teams.lanes - 1));
            use(tile, run);
        }
        return carry.total;
    }
};

KERNEL(THREADS) total_parts(const Expression expression, const Lines lines, Item* parts) {
    const LinePart part(expression, lines);
    const Item total = part.scan_part([](i64, LaneRun&) {});
    if (part.exists && part.teams.lane == 0) parts[part.line * gridDim.y + blockIdx.y] = total;
}

// Turns each line's totals into a Fenwick tree: entry n - 1 gets the total of parts `n - (n & -n)` to n - 1.
KERNEL(THREADS) build_part_tree(Item* parts, const i64 part_count, const i64 lanes, const i64 line_count) {
    const Teams<THREADS, true> teams(lanes);
    const i64 line = i64(blockIdx.x) * teams.count + teams.team;
    parts += line * part_count;
    for (i64 size = 2; size < part_count; size *= 2) {
        for (i64 n = (teams.lane + 1) * size; line < line_count && n < part_count; n += lanes * size)
            parts[n - 1] = Fold::join(parts[n - 1 - size / 2], parts[n - 1]);
        __syncthreads();
    }
}

KERNEL(THREADS) scan_columns(const Expression expression, const Lines lines, const Item* parts, Value* out) {
    const LinePart part(expression, lines);
    part.scan_part([&](i64 tile, LaneRun& run) {
        _Pragma("unroll 1") for (u32 n = part.exists ? blockIdx.y : 0; n != 0; n &= n - 1)
            run.prepend(parts[part.line * gridDim.y + n - 1]);
        const auto results = run.results();
        const int count = part.count_in(tile);
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (k < count) out[part.first_in(tile) + k * part.stride] = results.at[k];
    });
}

// A running sum or product of an expression, seen as lines of `length` elements that are `inner` apart.
//
// A team walks one line in tiles, and neighbouring threads are in neighbouring teams. Each lane scans its own run of
// DEPTH elements, the team scans the lanes' totals, and a compensated carry links the tiles. Where there are too few
// lines to fill the device, each is cut into parts, one for each block along y: `total_parts` runs first, and `scan`
// starts from the totals of the parts before its own.
#include "expression.cuh"
#include "fold.cuh"

using Fold = fold::FOLD<Value>;
using Total = Fold::Total;
using Lanes = Teams<THREADS, false>;
static_assert(WIDTH == 1);

struct Lines {
    Divisor inner;
    i64 count, length, part_length, lanes;
};

// One thread's view of its team's part of a line.
struct Walk {
    const Expression& expression;
    const Lanes teams;
    i64 line, origin, stride, begin, end;
    bool exists;

    DEVICE Walk(const Expression& expression, const Lines& lines) : expression(expression), teams(lines.lanes) {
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

    // Reads that run, scans it, and returns its total.
    DEVICE Value scan_run(i64 tile, Value (&run)[DEPTH]) const {
        const int count = count_in(tile);
        Position points[DEPTH];
        Loaded loaded[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            points[k].unravel<0, RANK>(expression.shape, first_in(tile) + k * stride);
            loaded[k] = expression.load(points[k], k < count);
        }
        Value total = Fold::identity();
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            if (k < count) total = Fold::join(total, expression.compute(loaded[k], points[k]).at[0]);
            run[k] = total;
        }
        return total;
    }
};

KERNEL(THREADS) total_parts(const Expression expression, const Lines lines, Total* parts) {
    const Walk walk(expression, lines);
    Total total = Total::of(Fold::identity());
    _Pragma("unroll 1") for (i64 tile = walk.begin; tile < walk.end; tile += lines.lanes * DEPTH) {
        Value run[DEPTH];
        total.add(walk.scan_run(tile, run));
    }
    total = walk.teams.merge(total);
    if (walk.exists && walk.teams.lane == 0) parts[walk.line * gridDim.y + blockIdx.y] = total;
}

KERNEL(THREADS) scan(const Expression expression, const Lines lines, const Total* parts, Value* out) {
    // Two copies, so that each step of the scan needs one barrier.
    __shared__ Value sums[2][THREADS];
    const Walk walk(expression, lines);
    const Lanes& teams = walk.teams;

    Total carry = Total::of(Fold::identity());
    if (blockIdx.y > 0) {
        for (i64 part = teams.lane; walk.exists && part < blockIdx.y; part += teams.lanes)
            carry.merge(parts[walk.line * gridDim.y + part]);
        carry = teams.merge(carry);
    }

    int side = 0;
    _Pragma("unroll 1") for (i64 tile = walk.begin; tile < walk.end; tile += lines.lanes * DEPTH) {
        Value run[DEPTH], sum = walk.scan_run(tile, run);
        for (int step = 1;; step *= 2) {
            side ^= 1;
            sums[side][threadIdx.x] = sum;
            __syncthreads();
            if (step == teams.lanes) break;
            if (teams.lane >= step) sum = Fold::join(sums[side][threadIdx.x - step * teams.count], sum);
        }
        Value before = carry.value();
        if (teams.lane > 0) before = Fold::join(before, sums[side][threadIdx.x - teams.count]);
        carry.add(sums[side][THREADS - teams.count + teams.team]);

        const int count = walk.count_in(tile);
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (k < count) out[walk.first_in(tile) + k * walk.stride] = Fold::join(before, run[k]);
    }
}

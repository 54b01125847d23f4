// A running sum or product of an expression, seen as lines of `length` elements that are `inner` apart.
//
// A team walks one line in tiles. Each lane scans its own run of DEPTH packs, the team scans the lanes' totals, and a
// compensated carry links the tiles. Where there are too few lines to fill the device, each is cut into parts, one for
// each block along y: `total_parts` runs first, and `scan` starts from the totals of the parts before its own.
#include "expression.cuh"
#include "fold.cuh"

using Fold = fold::FOLD<Value>;
using Total = Fold::Total;
using Lanes = Teams<THREADS, BY_ROWS>;

// Packs are wider than 1 only if the expression has one axis and `inner` is 1.
constexpr int RUN = DEPTH * WIDTH;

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

    // How many elements the pack at `index` has.
    DEVICE int count_at(i64 index) const { return exists && index < end ? smaller<i64>(WIDTH, end - index) : 0; }

    // Reads this lane's run in the tile at `tile`, scans it, and returns its total.
    DEVICE Value scan_run(i64 tile, Values (&run)[DEPTH]) const {
        const i64 first = tile + teams.lane * RUN;
        Position points[DEPTH];
        Loaded loaded[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            points[k].unravel<0, RANK>(expression.shape, origin + (first + k * WIDTH) * stride);
            loaded[k] = expression.load(points[k], count_at(first + k * WIDTH));
        }
        Value total = Fold::identity();
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            run[k] = expression.compute(loaded[k], points[k]);
            UNROLLED for (int i = 0; i < WIDTH; ++i) {
                if (i < count_at(first + k * WIDTH)) total = Fold::join(total, run[k].at[i]);
                run[k].at[i] = total;
            }
        }
        return total;
    }
};

KERNEL(THREADS) total_parts(const Expression expression, const Lines lines, Total* parts) {
    const Walk walk(expression, lines);
    Total total = Total::of(Fold::identity());
    for (i64 tile = walk.begin; tile < walk.end; tile += lines.lanes * RUN) {
        Values run[DEPTH];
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
    for (i64 tile = walk.begin; tile < walk.end; tile += lines.lanes * RUN) {
        Values run[DEPTH];
        Value sum = walk.scan_run(tile, run);
        for (int step = 1;; step *= 2) {
            side ^= 1;
            sums[side][threadIdx.x] = sum;
            __syncthreads();
            if (step == teams.lanes) break;
            if (teams.lane >= step) sum = Fold::join(sums[side][threadIdx.x - step * teams.spacing], sum);
        }
        Value before = carry.value();
        if (teams.lane > 0) before = Fold::join(before, sums[side][threadIdx.x - teams.spacing]);
        carry.add(sums[side][threadIdx.x + (teams.lanes - 1 - teams.lane) * teams.spacing]);

        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const i64 index = tile + teams.lane * RUN + k * WIDTH;
            UNROLLED for (int i = 0; i < WIDTH; ++i) run[k].at[i] = Fold::join(before, run[k].at[i]);
            store_pack(out + walk.origin + index * walk.stride, run[k], walk.count_at(index));
        }
    }
}

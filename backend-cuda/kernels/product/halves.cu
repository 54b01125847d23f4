// Products in single precision on Hopper's tensor cores, from the half-precision parts that `split.cu` has made.
//
// A product is high × high + (high × low + low × high) / 2^11. Tensor cores truncate their sums, so the first term
// leaves them ROUNDS times a step, and is added up with proper rounding while they work on the second. That one is
// small enough to stay in them to the end.
//
// A block takes tiles of PANEL × PANEL results in turn. One warp streams the steps through STAGES buffers by bulk
// copies, and two groups of four warps multiply 64 rows each. Tiles that cannot be trusted are left to `doubles.cu`.
#include "barrier.cuh"
#include "product/halves.cuh"
#include "wgmma.cuh"
#include "instance.cuh"

constexpr int MULTIPLIERS = 256;
// The tiles go down bands of so many panels, so that those under way share their factors in the cache.
constexpr u32 BAND = 12;

struct alignas(128) Stage {
    PanelStep left, right;
    // The rest comes only with a tile's last step.
    Line rows[PANEL], columns[PANEL];
    u32 is_last, piece, row, column, is_doubted;
};

struct Ring {
    Stage stages[STAGES];
    Barrier filled[STAGES], emptied[STAGES];
};

DEVICE void fetch_tiles(Ring& ring, const Halves& left, const Halves& right, const InnerCut& cut, u32 tiles) {
    const u32 down = left.panels, across = right.panels, lane = threadIdx.x % 32;
    u32 turn = 0;
    for (u32 tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        const u32 number = tile / (down * across), within = tile % (down * across);
        const u32 top = within / (BAND * across) * BAND, height = smaller(BAND, down - top);
        const u32 row = top + (within - top * across) % height, column = (within - top * across) / height;
        const Piece piece(cut, number);
        const u32 part = number - piece.matrix * cut.parts.value;
        const Line* rows = left.lines + (i64(left.count == 1 ? part : number) * down + row) * PANEL;
        const Line* columns = right.lines + (i64(right.count == 1 ? part : number) * across + column) * PANEL;
        const PanelStep* lefts = left.steps + ((left.count == 1 ? 0 : piece.matrix) * down + row) * cut.steps;
        const PanelStep* rights = right.steps + ((right.count == 1 ? 0 : piece.matrix) * across + column) * cut.steps;

        // A tile that is sure to be doubted gets only its last step.
        f32 least = 0;
        UNROLLED for (int line = 0; line < PANEL; line += 32)
            least += rows[line + lane].least + columns[line + lane].least;
        i32 step = __any_sync(WHOLE_WARP, least != least) ? piece.end_step - 1 : piece.first_step;
        for (; lane == 0 && step < piece.end_step; ++step, ++turn) {
            Stage& stage = ring.stages[turn % STAGES];
            Barrier& filled = ring.filled[turn % STAGES];
            if (turn >= STAGES) ring.emptied[turn % STAGES].wait(turn / STAGES - 1);
            const bool is_last = step + 1 == piece.end_step;
            stage.is_last = is_last;
            if (is_last) stage.piece = number, stage.row = row, stage.column = column, stage.is_doubted = false;
            filled.arrive_expecting(2 * sizeof(PanelStep) + (is_last ? 2 * sizeof stage.rows : 0));
            filled.fetch(stage.left.eights, lefts + step);
            filled.fetch(stage.right.eights, rights + step);
            if (is_last) filled.fetch(stage.rows, rows), filled.fetch(stage.columns, columns);
        }
        __syncwarp();
    }
}

// Queues the product of 16 terms: eight from each factor's address on, and eight that lie `gap` bytes further.
DEVICE void queue_product(Sums& sums, bool adds, u32 left, u32 right, u32 gap) {
    // The strides of a wgmma matrix descriptor, which counts in units of 16 bytes.
    const u64 strides = u64(gap / 16) << 16 | u64(sizeof(PanelStep) / (PANEL / 8) / 16) << 32;
    queue_wgmma(sums, strides | left / 16, strides | right / 16, adds);
}

DEVICE void multiply_step(const Stage& stage, bool is_first, Sums& highs, Sums& crossed, Sums& recent) {
    constexpr u32 EIGHT = 128, HALF = 4 * EIGHT;
    const u32 group = __shfl_sync(WHOLE_WARP, threadIdx.x / 128, 0);
    const u32 left = shared_address(stage.left.eights[8 * group]) % (1 << 18);
    const u32 right = shared_address(stage.right.eights) % (1 << 18);
    UNROLLED for (u32 start = 0; start < HALF; start += HALF / ROUNDS) {
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        UNROLLED for (u32 at = start; at < start + HALF / ROUNDS; at += 2 * EIGHT)
            queue_product(recent, at > start, left + at, right + HALF + at, EIGHT);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        UNROLLED for (u32 at = start; at < start + HALF / ROUNDS; at += EIGHT)
            queue_product(crossed, at > 0 || !is_first, left + at, right + at, HALF);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        await<1>(recent);
        UNROLLED for (int i = 0; i < 64; ++i) highs[i] += recent[i];
    }
    await<0>(crossed);
}

// Returns whether all of this thread's results are trusted.
DEVICE bool store_tile(const Stage& stage, const Sums& highs, const Sums& crossed, const Matrices<T>& out,
                       const InnerCut& cut) {
    bool is_trusted = true;
    const u32 lane = threadIdx.x % 32;
    const i64 left = i64(stage.column) * PANEL + lane % 4 * 4;
    UNROLLED for (int half = 0; half < 2; ++half) {
        const u32 line = line_at_place(threadIdx.x / 32 * 16 + half * 8 + lane / 4);
        const Line own = stage.rows[line];
        const i64 row = i64(stage.row) * PANEL + line;
        f32* start = reinterpret_cast<f32*>(&out(stage.piece, row, 0)) + left;
        const i32 count = row < cut.rows ? smaller<i64>(cut.columns * REALS<T> - left, PANEL) : 0;
        UNROLLED for (int run = 0; run < 8; ++run) {
            Pack<f32, 4> results;
            UNROLLED for (int j = 0; j < 4; ++j) {
                const Line other = stage.columns[16 * run + lane % 4 * 4 + j];
                const int i = run / 2 * 16 + 4 * j + 2 * half + run % 2;
                const f32 sum = fmaf(crossed[i], 1 / LOW_SCALE, highs[i]);
                is_trusted &= fabsf(sum) >= own.least + other.least;
                // The scale itself may lie outside the range.
                const f32 root = own.root_of_scale * other.root_of_scale;
                results.at[j] = sum * root * root;
            }
            store_run(start + 16 * run, results, count - 16 * run);
        }
    }
    return is_trusted;
}

DEVICE void multiply_tiles(Ring& ring, const Matrices<T>& out, const InnerCut& cut, u32 tiles, const Doubts& doubts) {
    Sums crossed = {}, recent = {};
    u32 turn = 0;
    const auto release = [&] {
        __syncwarp();
        if (threadIdx.x % 32 == 0) ring.emptied[turn % STAGES].arrive();
        ++turn;
    };
    for (u32 tile = blockIdx.x; tile < tiles; tile += gridDim.x, release()) {
        Sums highs = {};
        for (bool is_first = true;; is_first = false, release()) {
            ring.filled[turn % STAGES].wait(turn / STAGES);
            const bool is_last = __any_sync(WHOLE_WARP, ring.stages[turn % STAGES].is_last);
            multiply_step(ring.stages[turn % STAGES], is_first, highs, crossed, recent);
            if (is_last) break;
        }
        Stage& stage = ring.stages[turn % STAGES];
        const bool is_trusted = __all_sync(WHOLE_WARP, store_tile(stage, highs, crossed, out, cut));
        if (!is_trusted && threadIdx.x % 32 == 0 && !atomicExch(&stage.is_doubted, true))
            doubts.tiles[atomicAdd(doubts.count, 1)] = {stage.piece, stage.row, stage.column};
    }
}

// `out` has a row-major matrix for each piece, and the pieces have so many `tiles` in all.
KERNEL_MIN_BLOCKS(THREADS, 1) multiply_halves(const Halves left, const Halves right, const Matrices<T> out,
                                              const InnerCut cut, const i64 tiles, const Doubts doubts) {
    static_assert(sizeof(Ring) <= SHARED_BYTES);
    extern __shared__ Ring ring[];
    if (threadIdx.x == 0) {
        for (int i = 0; i < STAGES; ++i) ring->filled[i].start(1), ring->emptied[i].start(MULTIPLIERS / 32);
        asm volatile("fence.proxy.async;" ::: "memory");
    }
    __syncthreads();
    // Registers are traded by groups of four warps, so the fetching warp has three idle companions.
    if (threadIdx.x >= MULTIPLIERS) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x < MULTIPLIERS + 32) fetch_tiles(*ring, left, right, cut, tiles);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        multiply_tiles(*ring, out, cut, tiles, doubts);
    }
}

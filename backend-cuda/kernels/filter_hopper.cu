// Computes the dot products of queries and rows on Hopper's tensor cores, and filters them into the candidate lists of
// `lists.cuh` while they are still in registers.
//
// A block multiplies one piece after another, each of QUERIES queries by TILE rows. One thread streams both sides
// through STAGES buffers of shared memory, 64 coordinates at a time. Groups of four warps each sum the products of
// 64 queries, and meet only at those buffers: while one filters, the others multiply. Blocks that run together share
// their rows, and take their queries from one BAND of pieces, so that both stay in the cache.
#include "barrier.cuh"
#include "lists.cuh"
#include "wgmma.cuh"
#include "instance.cuh"

// The sketch stores CHUNK words of GROUP points together.
constexpr int GROUP = 64;
// The scores that a thread offers at once. With more, it would too often search them all for one that passes.
constexpr int OFFERED = 8;
using Chunk = u32[GROUP * CHUNK];
// The threads that multiply. One more warp fetches.
constexpr int MULTIPLIERS = 2 * QUERIES;

struct alignas(128) Stage {
    Chunk queries[QUERIES / GROUP], rows[TILE / GROUP];
    // These come only with a piece's last chunk.
    f32 offsets[TILE], lengths[TILE];
};

// Queues the products of a chunk's coordinates, from 16 × STEP on. They start new sums unless `adds` is set.
template <int STEP> DEVICE void queue_steps(Sums& products, const Chunk& queries, const Chunk& rows, u32 adds) {
    // The wgmma matrix descriptor, in units of 16 bytes: where the matrix starts, and the strides between its 8 × 8
    // squares along coordinates and along points.
    const auto describe = [](const Chunk& chunk) {
        return (shared_address(chunk) % (1 << 18) / 16 | 8ull << 16 | u64(2 * CHUNK) << 32) + 16 * STEP;
    };
    queue_wgmma(products, describe(queries), describe(rows), adds);
    if constexpr (STEP + 1 < CHUNK / 8) queue_steps<STEP + 1>(products, queries, rows, 1);
}

// Directions have `chunks` chunks. Each row of the grid has a band of queries, and `tiles` tiles from `first_tile` on.
KERNEL_MIN_BLOCKS(THREADS, 1) filter_hopper(const Chunk* query_directions, const Chunk* row_directions,
                                            const i64 chunks, const i64 first_tile, const i64 tiles,
                                            const Scoring scoring, const Lists lists) {
    extern __shared__ Stage stages[];
    __shared__ Barrier filled[STAGES], emptied[STAGES];
    if (threadIdx.x == 0) {
        for (int at = 0; at < STAGES; ++at) filled[at].start(1), emptied[at].start(MULTIPLIERS / 32);
        asm volatile("fence.proxy.async;" ::: "memory");
    }
    __syncthreads();

    const u32 band_query = blockIdx.y * BAND * QUERIES;
    const u32 across = smaller<u32>(BAND, (scoring.queries - band_query + QUERIES - 1) / QUERIES);
    const auto first_query_of = [&](u32 piece) { return band_query + piece % across * QUERIES; };
    const auto first_row_of = [&](u32 piece) { return (u32(first_tile) + piece / across) * TILE; };
    // The shuffle tells the compiler that a warp agrees on its role.
    const u32 pieces = across * tiles, lane = threadIdx.x % 32, warp = __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0);
    // The number of chunks that have passed through the buffers.
    u32 turn = 0;

    if (warp >= MULTIPLIERS / 32) {
        if (lane != 0) return;
        for (u32 piece = blockIdx.x; piece < pieces; piece += gridDim.x) {
            const u32 row = first_row_of(piece);
            const Chunk* queries = query_directions + first_query_of(piece) / GROUP * chunks;
            const Chunk* rows = row_directions + row / GROUP * chunks;
            for (u32 chunk = 0; chunk < chunks; ++chunk, ++turn) {
                Stage& stage = stages[turn % STAGES];
                Barrier& barrier = filled[turn % STAGES];
                const bool is_last = chunk + 1 == chunks;
                if (turn >= STAGES) emptied[turn % STAGES].wait(turn / STAGES - 1);
                barrier.arrive_expecting(is_last ? sizeof stage : sizeof stage.queries + sizeof stage.rows);
                UNROLLED for (int i = 0; i < QUERIES / GROUP; ++i)
                    barrier.fetch(stage.queries[i], queries + i * chunks + chunk);
                UNROLLED for (int i = 0; i < TILE / GROUP; ++i) barrier.fetch(stage.rows[i], rows + i * chunks + chunk);
                if (!is_last) continue;
                barrier.fetch(stage.offsets, scoring.offsets + row);
                barrier.fetch(stage.lengths, scoring.row_lengths + row);
            }
        }
    } else {
        const auto release_previous = [&] {
            __syncwarp();
            if (lane == 0) emptied[(turn - 1) % STAGES].arrive();
        };
        Sums products = {};
        _Pragma("unroll 1") for (u32 piece = blockIdx.x; piece < pieces; piece += gridDim.x) {
            const u32 query = first_query_of(piece) + warp * 16 + lane / 4, first_row = first_row_of(piece);
            Query queries[2] = {scoring.query(query, lists), scoring.query(query + 8, lists)};
            _Pragma("unroll 1") for (u32 chunk = 0; chunk < chunks; ++chunk, ++turn) {
                const Stage& stage = stages[turn % STAGES];
                filled[turn % STAGES].wait(turn / STAGES);
                __syncwarp();
                asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
                queue_steps<0>(products, stage.queries[warp / 4], stage.rows[0], chunk);
                asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
                if (chunk > 0) release_previous();
            }
            await<0>(products);

            const Stage& stage = stages[(turn - 1) % STAGES];
            const auto row_in_tile = [&](int i) { return i / 2 * 8 + lane % 4 * 2 + i % 2; };
            // Scores take the products' place, since there are no registers for both.
            const auto score = [&](int half, int i) -> f32& { return products[i / 2 * 4 + half * 2 + i % 2]; };
            UNROLLED for (int i = 0; i < TILE / 4; ++i) {
                const f32 length = stage.lengths[row_in_tile(i)], offset = stage.offsets[row_in_tile(i)];
                UNROLLED for (int half = 0; half < 2; ++half)
                    score(half, i) = queries[half].score(score(half, i), length, offset);
            }
            release_previous();
            UNROLLED for (int first = 0; first < TILE / 4; first += OFFERED) {
                const auto row_at = [&](int i) { return first_row + row_in_tile(first + i); };
                UNROLLED for (int half = 0; half < 2; ++half) {
                    const auto score_at = [&](int i) { return score(half, first + i); };
                    lists.offer<OFFERED>(query + 8 * half, queries[half].threshold, score_at, row_at);
                }
            }
        }
    }
}

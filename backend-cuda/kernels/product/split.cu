// Scales and splits both factors of a product for `halves.cu`, and judges which results that can be trusted with.
//
// A team of warps takes 32 lines of one piece. It finds each line's largest element, and then reads the lines again,
// backwards and so mostly from the cache, to split them.
#include "product/halves.cuh"
#include "instance.cuh"

constexpr int WARPS = THREADS / 32;
// An element below this, once scaled, is lost: it may move a result by 2^-19, whatever its own size.
constexpr f32 LEAST_KEPT = 0x1p-13f;
// That is within the rounding of a result of this size.
constexpr f32 LEAST_PER_LOST = 32;

struct Census {
    u32 largest_bits, kept, nonzero;

    DEVICE f32 root_of_scale(int sign) const {
        const int exponent = int(largest_bits >> 23) - 127;
        return bit_cast<f32>((127 + sign * ((exponent - 13) >> 1)) << 23);
    }

    // Splitting costs each term about a rounding. A plain sum loses more than that only if it has many terms, so a
    // line that is nearly all zeros is never trusted. That also keeps products with permutations exact.
    DEVICE f32 least(u32 terms) const {
        if (largest_bits == 0) return lowest<f32>();
        const bool is_finite = largest_bits < bit_cast<u32>(highest<f32>());
        return is_finite && kept >= 16 + terms / 16 ? LEAST_PER_LOST * (nonzero - kept) : not_a_number<f32>();
    }
};

DEVICE u32 to_halves(f32 first, f32 second) {
    u32 halves;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(halves) : "f"(first), "f"(second));
    return halves;
}

DEVICE void split_pair(Pack<f32, 2> pair, u32& high, u32& low) {
    high = to_halves(pair.at[0], pair.at[1]);
    f32 first, second;
    asm("{ .reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
        : "=f"(first), "=f"(second)
        : "r"(high));
    low = to_halves((pair.at[0] - first) * LOW_SCALE, (pair.at[1] - second) * LOW_SCALE);
}

template <bool IS_RIGHT>
DEVICE void split_lines(const Matrices<const T>& factor, i64 all_lines, const Halves& halves, const InnerCut& cut,
                        u32 block, u32 log_team, Census (&censuses)[WARPS][32]) {
    // A complex column makes two real ones.
    constexpr int COPIES = IS_RIGHT ? REALS<T> : 1;
    constexpr bool COLUMN_MAJOR = IS_RIGHT ? B_COLUMN_MAJOR : A_COLUMN_MAJOR;
    using Share = Slab<T, COLUMN_MAJOR, IS_RIGHT ? B_IS_PACKED : A_IS_PACKED>;
    const u32 warp = threadIdx.x / 32, member = warp % (1 << log_team), team = (block * WARPS + warp) >> log_team;
    const u32 teams = halves.panels * (PANEL / 32 / COPIES), number = team / teams, first = team % teams * 32;
    const Piece piece(cut, number);
    const bool exists = piece.matrix < halves.count;
    const i32 first_step = piece.first_step + member, end_step = exists ? piece.end_step : 0;
    const auto load = [&](Share& slab, i32 step) {
        const i32 line = first + Share::first_line(), term = step * STEP<T> + Share::first_term();
        const i64 leading_stride = COLUMN_MAJOR ? factor.column_stride : factor.row_stride;
        slab.load(&factor(piece.matrix, line, term), leading_stride, all_lines - line, cut.inner - term);
    };
    Census* census = &censuses[warp - member][Share::first_line()];

    u32 largest[4] = {};
    i32 step = first_step;
    for (Share slab; step < end_step; step += 1 << log_team) {
        load(slab, step);
        UNROLLED for (int r = 0; r < 4; ++r) UNROLLED for (int i = 0; i < 4; ++i)
            UNROLLED for (f32 x : slab.pair(r, i).at) largest[r] = max(largest[r], bit_cast<u32>(x) << 1);
    }
    UNROLLED for (int r = 0; r < 4; ++r) atomicMax(&census[r].largest_bits, largest[r] >> 1);
    __syncthreads();

    const u32 first_line = (first + Share::first_line()) * COPIES;
    PanelStep* steps = halves.steps + (piece.matrix * halves.panels + first_line / PANEL) * cut.steps;
    u32 kept[4] = {}, nonzero[4] = {};
    for (Share slab; (step -= 1 << log_team) >= first_step;) {
        load(slab, step);
        UNROLLED for (int r = 0; r < 4; ++r) {
            const f32 root = census[r].root_of_scale(-1);
            Pack<f32, 2> pairs[4];
            UNROLLED for (int i = 0; i < 4; ++i) {
                pairs[i] = slab.pair(r, i);
                UNROLLED for (f32& x : pairs[i].at) nonzero[r] += x != 0, x = x * root * root;
                UNROLLED for (f32 x : pairs[i].at) kept[r] += fabsf(x) >= LEAST_KEPT;
            }
            UNROLLED for (int copy = 0; copy < COPIES; ++copy) {
                Pack<u32, 4> high, low;
                UNROLLED for (int i = 0; i < 4; ++i)
                    split_pair(COPIES == 2 ? as_real_column(pairs[i], copy) : pairs[i], high.at[i], low.at[i]);
                const u32 place = place_of_line(first_line % PANEL + r * COPIES + copy);
                auto& eights = steps[step].eights[place / 8];
                eights[IS_RIGHT][threadIdx.x % 4][place % 8] = high;
                eights[!IS_RIGHT][threadIdx.x % 4][place % 8] = low;
            }
        }
    }
    UNROLLED for (int r = 0; r < 4; ++r) atomicAdd(&census[r].kept, kept[r]), atomicAdd(&census[r].nonzero, nonzero[r]);
    __syncthreads();

    if (member != 0 || !exists) return;
    const Census& own = censuses[warp][threadIdx.x % 32];
    Line* lines = halves.lines + number * halves.panels * PANEL + (first + threadIdx.x % 32) * COPIES;
    const Line line = {own.root_of_scale(1), own.least(32 * (end_step - first_step))};
    UNROLLED for (int copy = 0; copy < COPIES; ++copy) lines[copy] = line;
}

// The rows of `b` are the right factor's columns. The first `left_blocks` blocks take `a`.
KERNEL_MIN_BLOCKS(THREADS, 1)
split_factors(const Matrices<const T> a, const Matrices<const T> b, const Halves left, const Halves right,
              const InnerCut cut, const i64 left_blocks, const u64 log_team, const Doubts doubts) {
    __shared__ Census censuses[WARPS][32];
    censuses[threadIdx.x / 32][threadIdx.x % 32] = {};
    if (blockIdx.x == 0 && threadIdx.x == 0) *doubts.count = 0;
    __syncthreads();
    if (blockIdx.x < left_blocks) split_lines<false>(a, cut.rows, left, cut, blockIdx.x, log_team, censuses);
    else split_lines<true>(b, cut.columns, right, cut, blockIdx.x - left_blocks, log_team, censuses);
}

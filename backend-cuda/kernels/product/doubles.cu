// Products on Hopper's tensor cores in double precision, which are as fast as its plain ones in single. They take
// factors with a short side at the speed of memory, and the tiles that `halves.cu` doubts.
//
// A block computes 128 rows of COLUMNS real columns. The left factor streams through STAGES buffers of shared memory,
// from which each warp widens its own 32 rows. The right one, which they all need, is widened on its way in. A short
// side on the left is the same product, with its result TRANSPOSED.
#include "product/halves.cuh"
#include "instance.cuh"

using Real = RealOf<T>;
using Share = Slab<T, COLUMN_MAJOR, true>;
// One instruction takes eight columns, and a pair of real terms from each thread.
constexpr int WARPS = THREADS / 32, EIGHTS = COLUMNS / 8, PAIRS = Share::PAIRS;
static_assert(THREADS == PANEL && WARPS % PAIRS == 0);

#define COPY(cache)                                                                                    \
    asm volatile("cp.async." cache ".shared.global.L2::256B [%0], [%1], %2, %3;" ::"r"(to), "l"(from), \
                 "n"(int(BYTES)), "r"(bytes))

// One step of the left factor, laid out as in memory but for some padding, which spreads the runs over the banks.
struct alignas(16) Rows {
    enum { RUNS = COLUMN_MAJOR ? STEP<T> : PANEL, LENGTH = PANEL * STEP<T> / RUNS, STRIDE = LENGTH + 16 / sizeof(T) };
    enum { BYTES = IS_PACKED ? 16 : sizeof(T), WIDTH = BYTES / sizeof(T), AT_ONCE = THREADS * WIDTH / LENGTH };
    T at[RUNS][STRIDE];

    // Starts to copy from the block's `corner` on, where so many `rows` and `terms` exist. The rest become zero.
    DEVICE void fetch(const T* corner, i64 leading_stride, int rows, int terms) {
        const int first = threadIdx.x * WIDTH / LENGTH, place = threadIdx.x * WIDTH % LENGTH;
        const int runs = place < (COLUMN_MAJOR ? rows : terms) ? (COLUMN_MAJOR ? terms : rows) - first : 0;
        const T* from = corner + first * leading_stride + place;
        UNROLLED for (int run = 0; run < RUNS; run += AT_ONCE, from += AT_ONCE * leading_stride) {
            const u32 to = __cvta_generic_to_shared(&at[first + run][place]), bytes = run < runs ? BYTES : 0;
            // Memory is faster in runs of 256 bytes, whose second half the next step finds in the cache.
            if constexpr (IS_PACKED) COPY("cg");
            else COPY("ca");
        }
    }

    DEVICE Share share() const {
        const int line = threadIdx.x / 32 * 32 + Share::first_line(), term = Share::first_term();
        Share slab;
        slab.load(COLUMN_MAJOR ? &at[term][line] : &at[line][term], STRIDE, 4, STEP<T>);
        return slab;
    }
};

// A thread's share of one step of the right factor. A warp loads one of the pairs, in every SPACING-th eight.
struct Columns {
    enum { SPACING = WARPS / PAIRS, OWN = (EIGHTS + SPACING - 1) / SPACING };
    using Staged = Pack<f64, 2>[EIGHTS][PAIRS][32];
    Pack<T, 2 / REALS<T>> at[OWN];

    DEVICE static int pair() { return threadIdx.x / 32 % PAIRS; }
    DEVICE static int eight(int i) { return threadIdx.x / 32 / PAIRS + i * SPACING; }
    DEVICE static int first_column() { return (8 * eight(0) + threadIdx.x % 32 / 4) / REALS<T>; }
    DEVICE static int first_term() { return Share::first_term() + Share::offset(2 / REALS<T> * pair()); }

    // As `Slab::load`.
    DEVICE void load(const T* first, const Matrices<const T>& b, int columns, int terms) {
        UNROLLED for (int i = 0; i < OWN; ++i) UNROLLED for (int j = 0; j < 2 / REALS<T>; ++j) {
            const int column = i * (8 * SPACING / REALS<T>);
            at[i].at[j] = column < columns && j < terms ? first[j * b.row_stride + column * b.column_stride] : T{};
        }
    }

    DEVICE void store(Staged& staged) const {
        UNROLLED for (int i = 0; i < OWN; ++i) {
            auto terms = bit_cast<Pack<Real, 2>>(at[i]);
            if (is_complex<T>) terms = as_real_column(terms, threadIdx.x / 4 % 2);
            if (EIGHTS >= SPACING || eight(i) < EIGHTS)
                staged[eight(i)][pair()][threadIdx.x % 32] = {terms.at[0], terms.at[1]};
        }
    }
};

struct Buffers {
    Rows rows[STAGES];
    Columns::Staged columns[2];
};
static_assert(sizeof(Buffers) <= SHARED_BYTES);

// Adds to two columns of two of the thread's rows.
DEVICE void multiply(f64 (&upper)[2], f64 (&lower)[2], Pack<Real, 2> above, Pack<Real, 2> below, Pack<f64, 2> right) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
        " {%0, %1, %2, %3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
        : "d"(f64(above.at[0])), "d"(f64(below.at[0])), "d"(f64(above.at[1])), "d"(f64(below.at[1])),
          "d"(right.at[0]), "d"(right.at[1]));
}

// `sums` are for the four rows from `row` on, and in each eight for the two real columns from `column` on.
DEVICE void store(const f64 (&sums)[4][EIGHTS][2], const Matrices<T>& out, i64 piece, i32 row, i32 column,
                  const InnerCut& cut) {
    constexpr int ACROSS = 2 / REALS<T>;
    UNROLLED for (int eight = 0; eight < EIGHTS; ++eight, column += 8 / REALS<T>) {
        Pack<T, ACROSS> results[4];
        UNROLLED for (int r = 0; r < 4; ++r)
            results[r] = bit_cast<Pack<T, ACROSS>>(Pack<Real, 2>{Real(sums[r][eight][0]), Real(sums[r][eight][1])});
        UNROLLED for (int r = 0; r < 4 && !TRANSPOSED; ++r)
            if (row + r < cut.rows) store_run(&out(piece, row + r, column), results[r], cut.columns - column);
        UNROLLED for (int c = 0; c < ACROSS && TRANSPOSED; ++c) {
            const Pack<T, 4> run = {results[0].at[c], results[1].at[c], results[2].at[c], results[3].at[c]};
            if (column + c < cut.columns) store_run(&out(piece, row, column + c), run, cut.rows - row);
        }
    }
}

DEVICE void multiply_tile(const Matrices<const T>& a, const Matrices<const T>& b, const Matrices<T>& out,
                          const InnerCut& cut, i64 number, i32 down, i32 across) {
    extern __shared__ Buffers buffers[];
    const Piece piece(cut, number);
    const i32 top = down * PANEL, side = across * (COLUMNS / REALS<T>), column = side + Columns::first_column();
    const i32 columns = smaller<i32>(cut.columns, side + COLUMNS / REALS<T>) - column;
    const auto fetch_left = [&](u32 step) {
        const i32 term = step * STEP<T>;
        const i64 leading_stride = COLUMN_MAJOR ? a.column_stride : a.row_stride;
        Rows& rows = buffers->rows[step % STAGES];
        if (step < piece.end_step)
            rows.fetch(&a(piece.matrix, top, term), leading_stride, cut.rows - top, cut.inner - term);
        asm volatile("cp.async.commit_group;" ::: "memory");
    };
    Columns next;
    const auto load_right = [&](u32 step) {
        const i32 term = step * STEP<T> + Columns::first_term();
        if (step < piece.end_step) next.load(&b(piece.matrix, term, column), b, columns, cut.inner - term);
    };

    f64 sums[4][EIGHTS][2] = {};
    load_right(piece.first_step);
    for (int ahead = 0; ahead < STAGES - 1; ++ahead) fetch_left(piece.first_step + ahead);
    _Pragma("unroll 1") for (u32 step = piece.first_step; step < piece.end_step; ++step) {
        next.store(buffers->columns[step % 2]);
        load_right(step + 1);
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();
        fetch_left(step + STAGES - 1);
        const Share slab = buffers->rows[step % STAGES].share();
        UNROLLED for (int pair = 0; pair < PAIRS; ++pair) UNROLLED for (int eight = 0; eight < EIGHTS; ++eight) {
            const Pack<f64, 2> factors = buffers->columns[step % 2][eight][pair][threadIdx.x % 32];
            UNROLLED for (int r = 0; r < 4; r += 2)
                multiply(sums[r][eight], sums[r + 1][eight], slab.pair(r, pair), slab.pair(r + 1, pair), factors);
        }
    }
    const i32 row = top + threadIdx.x / 32 * 32 + Share::first_line();
    store(sums, out, number, row, side + threadIdx.x % 4 * 2 / REALS<T>, cut);
}

// `out` has a matrix for each piece, of `down` × `across` tiles.
KERNEL_MIN_BLOCKS(THREADS, MIN_BLOCKS)
multiply_doubles(const Matrices<const T> a, const Matrices<const T> b, const Matrices<T> out, const InnerCut cut,
                 const Divisor down, const Divisor across) {
    i64 piece = blockIdx.x;
    const i64 column = across.split(piece), row = down.split(piece);
    multiply_tile(a, b, out, cut, piece, row, column);
}

KERNEL_MIN_BLOCKS(THREADS, MIN_BLOCKS)
settle_doubts(const Matrices<const T> a, const Matrices<const T> b, const Matrices<T> out, const InnerCut cut,
              const Doubts doubts) {
    constexpr int STRIPS = PANEL / COLUMNS;
    for (u32 strip = blockIdx.x; strip / STRIPS < *doubts.count; strip += gridDim.x) {
        const auto [piece, row, column] = doubts.tiles[strip / STRIPS];
        multiply_tile(a, b, out, cut, piece, row, column * STRIPS + strip % STRIPS);
        __syncthreads();
    }
}

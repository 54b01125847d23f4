// One pass of a stable radix sort of long rows, by the four bits of the key from `args.shift`. A workgroup owns a tile.
//
// `count_digits` fills `counts[row, digit, tile]`. The host scans each row of that, which gives every tile's digits
// their places, and `move_tile` sends the values there. No workgroup waits for another, and subgroups are not needed.

const DIGITS = 16u;
const THREADS = 1u << LOG_THREADS;
const TILE = THREADS * PER_THREAD;

fn own_row() -> u32 { return group / args.tiles; }
fn own_tile() -> u32 { return group % args.tiles; }
fn tile_len() -> u32 { return min(TILE, args.len - own_tile() * TILE); }
fn tile_value(index: u32) -> Value { return source(own_row(), own_tile() * TILE + index, 0u); }

fn digit_of(value: Value) -> u32 {
    let key = key_#(value);
    return (select(key.x, key.y, args.shift >= 32u) >> (args.shift % 32u)) % DIGITS;
}

// Copies of the histogram. Each digit has a counter in every bank, so that a warp never contends with itself.
const COPIES = 32u;

var<workgroup> histogram: array<atomic<u32>, DIGITS * COPIES>;

fn count_digits() {
    for (var i = thread; i < DIGITS * COPIES; i += THREADS) {
        atomicStore(&histogram[i], 0u);
    }
    var digits: array<u32, PER_THREAD>;
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        digits[i] = digit_of(tile_value(min(thread + i * THREADS, tile_len() - 1u)));
    }
    workgroupBarrier();
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        atomicAdd(&histogram[digits[i] * COPIES + thread % COPIES], u32(thread + i * THREADS < tile_len()));
    }
    workgroupBarrier();
    if thread < DIGITS {
        var total = 0u;
        for (var i = 0u; i < COPIES; i++) {
            total += atomicLoad(&histogram[thread * COPIES + (thread + i) % COPIES]);
        }
        set_counts(own_row(), thread, own_tile(), total);
    }
}

var<workgroup> tile: array<Value, TILE>;
// At first, a counter for each digit and thread, in that order, which is the sorted order too. The later digits have
// the upper halves of the words. Then, for each rank, the digit and the index of the value that has it.
var<workgroup> ranks: array<u32, TILE>;
var<workgroup> stretch_totals: array<array<u32, THREADS>, 2>;
// From a rank in the tile to a place in the row.
var<workgroup> digit_offsets: array<u32, DIGITS>;

// The words of counters for each thread, with a spare one. Odd, like PER_THREAD, so that threads that go through a
// stretch each stay in different banks.
const STRETCH = 9u;

fn word_of(digit: u32, owner: u32) -> u32 { return digit % 8u * THREADS + owner; }
fn half_of(word: u32, digit: u32) -> u32 { return (word >> (digit / 8u * 16u)) & 0xffffu; }

// Replaces each counter by the sum of those before it.
fn scan_ranks() {
    var counted: array<u32, STRETCH>;
    var own = 0u;
    @unroll for (var i = 0u; i < STRETCH; i++) {
        counted[i] = ranks[thread * STRETCH + i];
        own += counted[i];
    }
    var through = own;
    @unroll for (var step = 0u; step < LOG_THREADS; step++) {
        const GAP = 1u << step;
        stretch_totals[step % 2][thread] = through;
        workgroupBarrier();
        through += select(0u, stretch_totals[step % 2][(thread - GAP) % THREADS], thread >= GAP);
    }
    stretch_totals[LOG_THREADS % 2][thread] = through;
    workgroupBarrier();
    var before = through - own + (stretch_totals[LOG_THREADS % 2][THREADS - 1u] << 16u);
    @unroll for (var i = 0u; i < STRETCH; i++) {
        ranks[thread * STRETCH + i] = before;
        before += counted[i];
    }
}

fn move_tile() {
    let last = tile_len() - 1u;
    var loaded: array<Value, PER_THREAD>;
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        loaded[i] = tile_value(min(thread + i * THREADS, last));
    }
    @unroll for (var i = 0u; i < STRETCH; i++) {
        ranks[thread + i * THREADS] = 0u;
    }
    var before = 0u;
    let cell = thread * args.tiles + own_tile();
    if thread < DIGITS && cell > 0u {
        before = counts(own_row(), 0u, cell - 1u);
    }
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        tile[thread + i * THREADS] = loaded[i];
    }
    workgroupBarrier();

    // A thread ranks neighbouring values. Those past the end count as the last digit, and so rank last.
    var digits: array<u32, PER_THREAD>;
    var own_ranks: array<u32, PER_THREAD>;
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        digits[i] = select(DIGITS - 1u, digit_of(tile[thread * PER_THREAD + i]), thread * PER_THREAD + i <= last);
        own_ranks[i] = ranks[word_of(digits[i], thread)];
        ranks[word_of(digits[i], thread)] = own_ranks[i] + (1u << (digits[i] / 8u * 16u));
    }
    workgroupBarrier();
    scan_ranks();
    workgroupBarrier();
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        own_ranks[i] = half_of(own_ranks[i] + ranks[word_of(digits[i], thread)], digits[i]);
    }
    if thread < DIGITS {
        digit_offsets[thread] = before - half_of(ranks[word_of(thread, 0u)], thread);
    }
    workgroupBarrier();
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        ranks[own_ranks[i]] = (thread * PER_THREAD + i) * DIGITS + digits[i];
    }
    workgroupBarrier();

    // In order of rank, so that the writes coalesce.
    var places: array<u32, PER_THREAD>;
    var values: array<Value, PER_THREAD>;
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        let ranked = ranks[thread + i * THREADS];
        places[i] = digit_offsets[ranked % DIGITS] + thread + i * THREADS;
        values[i] = tile[ranked / DIGITS];
    }
    let row = own_row();
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        if thread + i * THREADS <= last {
            set_values(row, places[i], 0u, values[i]);
        }
    }
    if args.wants_indices == 0u {
        return;
    }
    let first = own_tile() * TILE;
    for (var rank = thread; rank <= last; rank += THREADS) {
        var index = Wide(first + ranks[rank] / DIGITS, 0u);
        if args.shift > 0u {
            index = earlier_indices(row, index.x, 0u);
        }
        set_indices(row, digit_offsets[ranks[rank] % DIGITS] + rank, 0u, index);
    }
}

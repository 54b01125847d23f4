// One pass of a stable radix sort of long rows, by the four bits of the key from `args.shift`. A workgroup owns a tile.
//
// `count_digits` fills `counts[row, digit, tile]`. The host scans each row of that, which gives every tile's digits
// their places, and `move_tile` sends the values there. No workgroup waits for another, and subgroups are not needed.

const DIGITS = 16u;
const TILE = THREADS * PER_THREAD;

fn own_row() -> u32 { return group / args.tiles; }
fn own_tile() -> u32 { return group % args.tiles; }
fn tile_len() -> u32 { return min(TILE, args.len - own_tile() * TILE); }
fn tile_value(index: u32) -> Value { return source(own_row(), own_tile() * TILE + index, 0u); }

fn digit_of(value: Value) -> u32 {
    let key = key_#(value);
    return (select(key.x, key.y, args.shift >= 32u) >> (args.shift % 32u)) % DIGITS;
}

// Each digit has a counter in every bank, so that a warp never contends with itself.
const COPIES = 32u;

var<workgroup> tallies: array<atomic<u32>, DIGITS * COPIES>;

fn count_digits() {
    for (var i = thread; i < DIGITS * COPIES; i += THREADS) {
        atomicStore(&tallies[i], 0u);
    }
    var digits: array<u32, PER_THREAD>;
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        digits[i] = digit_of(tile_value(min(thread + i * THREADS, tile_len() - 1u)));
    }
    workgroupBarrier();
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        atomicAdd(&tallies[digits[i] * COPIES + thread % COPIES], u32(thread + i * THREADS < tile_len()));
    }
    workgroupBarrier();
    if thread < DIGITS {
        var total = 0u;
        for (var i = 0u; i < COPIES; i++) {
            total += atomicLoad(&tallies[thread * COPIES + (thread + i) % COPIES]);
        }
        set_counts(own_row(), thread, own_tile(), total);
    }
}

// A counter for each digit and thread, in that order, which is the sorted order too.
var<workgroup> ranks: array<u32, DIGITS * THREADS * 33u / 32u>;
var<workgroup> stretch_totals: array<u32, THREADS>;
// Where in the tile the value of each rank lies.
var<workgroup> ranked: array<u32, TILE>;
// From a rank in the tile to a place in the row.
var<workgroup> digit_offsets: array<u32, DIGITS>;

// Padded, so that the threads' stretches start in different banks.
fn padded(counter: u32) -> u32 { return counter + counter / 32u; }

// Replaces each counter by the sum of those before it. A thread owns a stretch of DIGITS.
fn scan_ranks() {
    let first = padded(thread * DIGITS);
    var own = 0u;
    @unroll for (var i = 0u; i < DIGITS; i++) {
        own += ranks[first + i];
    }
    var through = own;
    for (var gap = 1u; gap < THREADS; gap *= 2u) {
        stretch_totals[thread] = through;
        workgroupBarrier();
        through += select(0u, stretch_totals[(thread - gap) % THREADS], thread >= gap);
        workgroupBarrier();
    }
    var before = through - own;
    @unroll for (var i = 0u; i < DIGITS; i++) {
        let counted = ranks[first + i];
        ranks[first + i] = before;
        before += counted;
    }
}

fn move_tile() {
    // A thread ranks neighbouring values. Those past the end count as the last digit, and so rank last.
    var counters: array<u32, PER_THREAD>;
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        let index = thread * PER_THREAD + i;
        let digit = select(DIGITS - 1u, digit_of(tile_value(min(index, tile_len() - 1u))), index < tile_len());
        counters[i] = padded(digit * THREADS + thread);
    }
    @unroll for (var digit = 0u; digit < DIGITS; digit++) {
        ranks[padded(digit * THREADS + thread)] = 0u;
    }
    var earlier: array<u32, PER_THREAD>;
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        earlier[i] = ranks[counters[i]];
        ranks[counters[i]] = earlier[i] + 1u;
    }
    workgroupBarrier();
    scan_ranks();
    workgroupBarrier();
    @unroll for (var i = 0u; i < PER_THREAD; i++) {
        ranked[ranks[counters[i]] + earlier[i]] = thread * PER_THREAD + i;
    }
    if thread < DIGITS {
        let cell = thread * args.tiles + own_tile();
        let before = select(counts(own_row(), 0u, max(cell, 1u) - 1u), 0u, cell == 0u);
        digit_offsets[thread] = before - ranks[padded(thread * THREADS)];
    }
    workgroupBarrier();

    // In order of rank, so that the writes coalesce. The values are read again, from the cache.
    for (var rank = thread; rank < tile_len(); rank += THREADS) {
        let value = tile_value(ranked[rank]);
        let place = digit_offsets[digit_of(value)] + rank;
        set_values(own_row(), place, 0u, value);
        if args.wants_indices != 0u {
            var index = Wide(own_tile() * TILE + ranked[rank], 0u);
            if args.shift > 0u {
                index = earlier_indices(own_row(), index.x, 0u);
            }
            set_indices(own_row(), place, 0u, index);
        }
    }
}

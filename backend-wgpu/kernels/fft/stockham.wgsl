// Stockham's self-sorting FFT along the middle axis of `[outer, n, inner]`. A stage merges RADIX transforms of length
// `span` into one. `roots[k]` is exp(−2πik/n).
//
// `merge_stage` is one stage through device memory, in which a thread owns one butterfly. `transform_rows` keeps whole
// rows of a power-of-two length in workgroup memory through all their stages, POINTS points to a workgroup.

const THREADS = 256u;

fn merge_stage() {
    let butterflies = args.n / RADIX;
    let at = own_index(butterflies, args.inner);
    if own_item() >= args.items {
        return;
    }
    let k = at.y % args.span;
    var v: array<T, RADIX>;
    v[0] = oriented(source(at.x, at.y, at.z), args.is_inverse);
    @unroll for (var r = 1u; r < RADIX; r++) {
        let point = oriented(source(at.x, at.y + r * butterflies, at.z), args.is_inverse);
        v[r] = times(point, load_roots(r * k * (butterflies / args.span)));
    }
    v = butterfly(v);
    @unroll for (var r = 0u; r < RADIX; r++) {
        set_out(at.x, (at.y - k) * RADIX + k + r * args.span, at.z, oriented(v[r], args.is_inverse));
    }
}

var<workgroup> points: array<T, POINTS>;

// Spreads the strided writes of the early stages over the banks.
fn swizzled(index: u32) -> u32 { return index ^ ((index >> 4u) & 15u); }

fn transform_rows() {
    let first = group * POINTS;
    @unroll for (var i = 0u; i < POINTS_PER_THREAD; i++) {
        let index = thread + i * THREADS;
        points[swizzled(index)] = oriented(load_source(min(first + index, args.total - 1u)), args.is_inverse);
    }
    let log_n = firstTrailingBit(args.n);
    let quarter = args.n / 4u;
    for (var log_span = 0u; log_span + 2u <= log_n; log_span += 2u) {
        var v: array<array<T, 4>, QUADS_PER_THREAD>;
        var places: array<u32, QUADS_PER_THREAD>;
        workgroupBarrier();
        @unroll for (var i = 0u; i < QUADS_PER_THREAD; i++) {
            let index = thread + i * THREADS;
            let j = index & (quarter - 1u);
            let k = j & ((1u << log_span) - 1u);
            let row = 4u * (index - j);
            let turn = k << (log_n - 2u - log_span);
            v[i][0] = points[swizzled(row + j)];
            @unroll for (var r = 1u; r < 4; r++) {
                v[i][r] = times(points[swizzled(row + j + r * quarter)], load_roots(r * turn));
            }
            v[i] = dft4(v[i]);
            places[i] = row + 4u * (j - k) + k;
        }
        workgroupBarrier();
        @unroll for (var i = 0u; i < QUADS_PER_THREAD; i++) {
            @unroll for (var r = 0u; r < 4; r++) {
                points[swizzled(places[i] + (u32(r) << log_span))] = v[i][r];
            }
        }
    }
    workgroupBarrier();
    // An odd power of two ends in a stage of radix 2, which is done on the way out.
    let half = args.n / 2u;
    for (var index = thread; index < min(POINTS, args.total - first); index += THREADS) {
        var z = points[swizzled(index)];
        if log_n % 2u == 1u {
            let odd = times(points[swizzled(index | half)], load_roots(index & (args.n - 1u)));
            z = points[swizzled(index & ~half)] + odd;
        }
        store_out(first + index, oriented(z, args.is_inverse));
    }
}

// Stockham's self-sorting FFT along the middle axis of `[outer, n, inner]`. A stage merges RADIX transforms of length
// `span` into one.
//
// `merge_stage` is one stage through device memory, in which a thread owns one butterfly, and `roots[k]` is
// exp(−2πik/n). `transform_rows` keeps whole rows of a power-of-two length in workgroup memory through all their
// stages, 16 points to a thread. Its `roots` are those of `fill_twiddles`, which neighbours read side by side.

const THREADS = 256u;

fn merge_stage() {
    let butterflies = args.n / RADIX;
    let at = own_index(butterflies, args.inner);
    if own_item() >= args.items {
        return;
    }
    let k = at.y % args.span;
    var v: array<T, RADIX>;
    var all_bits = u$(0);
    @unroll for (var r = 0u; r < RADIX; r++) {
        v[r] = swap_parts_if(source(at.x, at.y + r * butterflies, at.z), args.is_inverse);
        all_bits |= or_of_parts(v[r]);
    }
    if are_tiny(all_bits) {
        @unroll for (var r = 0u; r < RADIX; r++) { v[r] = scaled_up(v[r]); }
    }
    @unroll for (var r = 1u; r < RADIX; r++) {
        v[r] = times(v[r], load_roots(r * k * (butterflies / args.span)));
    }
    v = butterfly(v);
    if are_tiny(all_bits) {
        @unroll for (var r = 0u; r < RADIX; r++) { v[r] = scaled_down(v[r]); }
    }
    @unroll for (var r = 0u; r < RADIX; r++) {
        set_out(at.x, (at.y - k) * RADIX + k + r * args.span, at.z, swap_parts_if(v[r], args.is_inverse));
    }
}

const POINTS = 16u * THREADS;

var<workgroup> points: array<T, POINTS>;

// Spreads the strided writes of the early stages over the banks.
fn swizzled(index: u32) -> u32 { return index ^ ((index >> 4u) & 15u); }

// Input r of one of the workgroup's butterflies.
fn butterfly_input(butterfly: u32, r: u32, radix: u32) -> T {
    let j = butterfly & (args.n / radix - 1u);
    return points[swizzled(radix * (butterfly - j) + j + r * (args.n / radix))];
}

fn twiddle(butterfly: u32, r: u32, radix: u32, span: u32) -> T {
    return load_roots((radix + r) * span + (butterfly & (span - 1u)));
}

fn set_butterfly_output(butterfly: u32, r: u32, radix: u32, span: u32, point: T) {
    let k = butterfly & (span - 1u);
    points[swizzled(radix * (butterfly - k) + k + r * span)] = point;
}

fn merge_sixteen(span: u32) {
    var v: array<T, 16>;
    var all_bits = u$(0);
    @unroll for (var r = 0u; r < 16; r++) {
        v[r] = butterfly_input(thread, r, 16u);
        all_bits |= or_of_parts(v[r]);
    }
    if are_tiny(all_bits) {
        @unroll for (var r = 0u; r < 16; r++) { v[r] = scaled_up(v[r]); }
    }
    @unroll for (var r = 1u; r < 16; r++) {
        v[r] = times(v[r], twiddle(thread, r, 16u, span));
    }
    v = dft16(v);
    if are_tiny(all_bits) {
        @unroll for (var r = 0u; r < 16; r++) { v[r] = scaled_down(v[r]); }
    }
    workgroupBarrier();
    @unroll for (var r = 0u; r < 16; r++) {
        set_butterfly_output(thread, r, 16u, span, v[r]);
    }
    workgroupBarrier();
}

fn merge_four(span: u32) {
    var v: array<array<T, 4>, 4>;
    @unroll for (var i = 0u; i < 4; i++) {
        var all_bits = u$(0);
        @unroll for (var r = 0u; r < 4; r++) {
            v[i][r] = butterfly_input(thread + i * THREADS, r, 4u);
            all_bits |= or_of_parts(v[i][r]);
        }
        if are_tiny(all_bits) {
            @unroll for (var r = 0u; r < 4; r++) { v[i][r] = scaled_up(v[i][r]); }
        }
        @unroll for (var r = 1u; r < 4; r++) {
            v[i][r] = times(v[i][r], twiddle(thread + i * THREADS, r, 4u, span));
        }
        v[i] = dft4(v[i]);
        if are_tiny(all_bits) {
            @unroll for (var r = 0u; r < 4; r++) { v[i][r] = scaled_down(v[i][r]); }
        }
    }
    workgroupBarrier();
    @unroll for (var e = 0u; e < 16; e++) {
        set_butterfly_output(thread + e / 4 * THREADS, e % 4, 4u, span, v[e / 4][e % 4]);
    }
    workgroupBarrier();
}

fn transform_rows() {
    let first = group * POINTS;
    @unroll for (var i = 0u; i < 16; i++) {
        let index = thread + i * THREADS;
        points[swizzled(index)] = swap_parts_if(load_source(min(first + index, args.total - 1u)), args.is_inverse);
    }
    workgroupBarrier();
    var span = 1u;
    for (; 16u * span <= args.n; span *= 16u) {
        merge_sixteen(span);
    }
    for (; 4u * span <= args.n; span *= 4u) {
        merge_four(span);
    }
    // An odd power of two ends in a stage of radix 2, which is done on the way out.
    for (var index = thread; index < min(POINTS, args.total - first); index += THREADS) {
        var z = points[swizzled(index)];
        if span < args.n {
            let v = array(points[swizzled(index & ~span)], points[swizzled(index | span)]);
            let is_tiny = are_tiny(or_of_parts(v[0]) | or_of_parts(v[1]));
            let odd = times(scaled_up_if(is_tiny, v[1]), load_roots(3u * span + (index & (span - 1u))));
            z = scaled_down_if(is_tiny, scaled_up_if(is_tiny, v[0]) + select(odd, -odd, (index & span) != 0u));
        }
        store_out(first + index, swap_parts_if(z, args.is_inverse));
    }
}

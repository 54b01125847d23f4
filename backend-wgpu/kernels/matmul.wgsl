// Matrix products of any strides: `out = a b`, or `out ± a b`, with `b` conjugated on request.
//
// In `multiply_tiles`, 16 × 16 threads own a square tile of `out`. Each keeps QUADS² blocks of 4 × 4 sums in
// registers. Slabs of SLAB inner positions pass through workgroup memory, while the next are already being loaded.
// In `multiply_directly`, for small and thin products, LANES neighbouring threads own one element.
//
// The hardware may flush subnormals. Both kernels watch their operands, and where that could matter they start again:
// the first on operands that are lifted (scaled by a power of two), and the second in exact arithmetic.

const THREADS = 256u;

fn b_element(matrix: u32, i: u32, j: u32) -> T {
    let element = b(matrix, i, j);
    return select(element, conj(element), args.conjugates != 0u);
}

fn store_product(matrix: u32, i: u32, j: u32, product: T) {
    var result = product;
    if args.accumulates != 0u {
        let earlier = out(matrix, i, j);
        result = gradual_plus(earlier, select(product, negated(product), args.subtracts != 0u));
    }
    set_out(matrix, i, j, result);
}

const SIDE_QUADS = 16u * QUADS;
const SLAB = 16u / QUADS;
// A spare quad in each line keeps writes down a column out of each other's banks. Wide types have no room for one.
const PITCH = SIDE_QUADS + HAS_SPARE;

var<workgroup> a_slab: array<Quad, SLAB * PITCH>;
var<workgroup> b_slab: array<Quad, SLAB * PITCH>;

// The inner position and the quad that this thread loads. Neighbours follow the operand's unit stride.
fn slab_slot(inner_stride: u32) -> vec2<u32> {
    let across = vec2(thread / SIDE_QUADS, thread % SIDE_QUADS);
    return select(across, vec2(thread % SLAB, thread / SLAB), inner_stride == 1u);
}

// Past the last row or column, `a_quad` and `b_quad` repeat it, for sums that are never stored.
fn a_quad(matrix: u32, row: u32, inner: u32) -> Quad {
    var quad: Quad;
    if inner < args.k {
        @unroll for (var i = 0u; i < 4; i++) {
            quad[i] = a(matrix, min(row + i, args.m - 1u), inner);
        }
    }
    return quad;
}

fn b_quad(matrix: u32, inner: u32, column: u32) -> Quad {
    var quad: Quad;
    if inner < args.k {
        @unroll for (var j = 0u; j < 4; j++) {
            quad[j] = b_element(matrix, inner, min(column + j, args.n - 1u));
        }
    }
    return quad;
}

// The least of all threads' exponent fields. It reuses `a_slab`, since a small adapter has no room beside the slabs.
fn least_in_workgroup(fields: vec2<u32>) -> vec2<u32> {
    a_slab[thread][0] = field_as_element(fields.x);
    a_slab[thread][1] = field_as_element(fields.y);
    for (var spacing = 1u; spacing < THREADS; spacing *= 16u) {
        workgroupBarrier();
        if thread % (16u * spacing) == 0u {
            var least = vec2(~0u);
            @unroll for (var i = 0u; i < 16; i++) {
                let at = thread + i * spacing;
                least = min(least, vec2(element_as_field(a_slab[at][0]), element_as_field(a_slab[at][1])));
            }
            a_slab[thread][0] = field_as_element(least.x);
            a_slab[thread][1] = field_as_element(least.y);
        }
    }
    let quad = workgroupUniformLoad(&a_slab[0]);
    return vec2(element_as_field(quad[0]), element_as_field(quad[1]));
}

// The part of a tile's operands that this thread loads.
struct Loader {
    matrix: u32,
    corner: vec2<u32>,
    a_slot: vec2<u32>,
    b_slot: vec2<u32>,
}

fn load_quads(loader: Loader, first: u32) -> array<Quad, 2> {
    return array(
        a_quad(loader.matrix, loader.corner.x + 4u * loader.a_slot.y, first + loader.a_slot.x),
        b_quad(loader.matrix, first + loader.b_slot.x, loader.corner.y + 4u * loader.b_slot.y),
    );
}

// Whether to lift `a`, and whether `b`. Both are lifted, unless they or their sums would overflow. If there is room for
// only one, the operand with the least element goes first.
fn lifts_for(loader: Loader, least: vec2<u32>) -> vec2<bool> {
    const TOP = 2u * u32(BIAS$) + 1u;
    const LIFT = FRACTION$ + 1u;
    // Spare bits for the carries of a long, complex sum.
    const SPARE = 17u;
    var own = vec2<u$>();
    for (var first = 0u; first < args.k; first += SLAB) {
        let quads = load_quads(loader, first);
        @unroll for (var i = 0u; i < 4; i++) {
            own = max(own, vec2(finite_size(quads[0][i]), finite_size(quads[1][i])));
        }
    }
    let most = TOP - least_in_workgroup(TOP - vec2(field_of$(own.x), field_of$(own.y)));
    let fits = most + LIFT <= vec2(TOP);
    let sum_fits = most.x + most.y + SPARE + vec2(LIFT, 2u * LIFT) <= vec2(TOP + u32(BIAS$));
    let goes_first = vec2(least.x <= least.y, least.y < least.x) | !fits.yx;
    return fits & select(goes_first & sum_fits.xx, sum_fits.yy, sum_fits.y);
}

fn multiply_tiles() {
    const SIDE = 4u * SIDE_QUADS;
    let tiles = (vec2(args.m, args.n) + SIDE - 1u) / SIDE;
    let corner = vec2(group / tiles.y % tiles.x, group % tiles.y) * SIDE;
    let loader = Loader(group / (tiles.x * tiles.y), corner, slab_slot(args.a.z), slab_slot(args.b.y));
    let own = vec2(thread / 16u, thread % 16u);

    var sums: array<array<array<Quad, 4>, QUADS>, QUADS>;
    var lifts = vec2(false);
    loop {
        sums = array<array<array<Quad, 4>, QUADS>, QUADS>();
        var least = vec2(~u$(0));
        var next = load_quads(loader, 0u);
        for (var first = 0u; first < args.k; first += SLAB) {
            @unroll for (var side = 0u; side < 2; side++) {
                @unroll for (var i = 0u; i < 4; i++) {
                    least[side] = min(least[side], least_size(next[side][i]));
                }
                if lifts[side] {
                    @unroll for (var i = 0u; i < 4; i++) {
                        next[side][i] = lifted(next[side][i]);
                    }
                }
            }
            a_slab[loader.a_slot.x * PITCH + loader.a_slot.y] = next[0];
            b_slab[loader.b_slot.x * PITCH + loader.b_slot.y] = next[1];
            workgroupBarrier();
            next = load_quads(loader, first + SLAB);
            for (var inner = 0u; inner < SLAB; inner++) {
                @unroll for (var p = 0u; p < QUADS; p++) {
                    let left = a_slab[inner * PITCH + own.x + 16u * p];
                    @unroll for (var q = 0u; q < QUADS; q++) {
                        let right = b_slab[inner * PITCH + own.y + 16u * q];
                        @unroll for (var e = 0u; e < 16; e++) {
                            const I = e / 4;
                            sums[p][q][I][e % 4] = plus_product(sums[p][q][I][e % 4], left[I], right[e % 4]);
                        }
                    }
                }
            }
            workgroupBarrier();
        }
        let fields = least_in_workgroup(vec2(field_of$(least.x), field_of$(least.y)));
        if any(lifts) || !may_underflow$(fields) {
            break;
        }
        lifts = lifts_for(loader, fields);
        if !any(lifts) {
            break;
        }
    }

    @unroll for (var p = 0u; p < QUADS; p++) {
        @unroll for (var q = 0u; q < QUADS; q++) {
            @unroll for (var e = 0u; e < 16; e++) {
                let at = corner + 4u * (own + 16u * vec2<u32>(p, q)) + vec2<u32>(e / 4, e % 4);
                if at.x < args.m && at.y < args.n {
                    var sum = sums[p][q][e / 4][e % 4];
                    if any(lifts) {
                        sum = lowered(sum, u32(lifts.x) + u32(lifts.y));
                    }
                    store_product(loader.matrix, at.x, at.y, sum);
                }
            }
        }
    }
}

var<workgroup> lane_sums: array<T, THREADS>;

fn multiply_directly() {
    let element = min(group * (THREADS / LANES) + thread / LANES, args.elements);
    let lane = thread % LANES;
    let matrix = element / (args.m * args.n);
    let at = vec2(element / args.n % args.m, element % args.n);
    let end = select(0u, args.k, element < args.elements);
    var total = T();
    var least = vec2(~u$(0));
    for (var inner = lane; inner < end; inner += LANES) {
        let left = a(matrix, at.x, inner);
        let right = b_element(matrix, inner, at.y);
        least = min(least, vec2(least_size(left), least_size(right)));
        total = plus_product(total, left, right);
    }
    if may_underflow$(vec2(field_of$(least.x), field_of$(least.y))) {
        total = T();
        for (var inner = lane; inner < end; inner += LANES) {
            total = gradual_plus_product(total, a(matrix, at.x, inner), b_element(matrix, inner, at.y));
        }
    }
    for (var half = LANES / 2u; half > 0u; half /= 2u) {
        if lane >= half && lane < 2u * half {
            lane_sums[thread] = total;
        }
        workgroupBarrier();
        if lane < half {
            total = gradual_plus(total, lane_sums[thread + half]);
        }
    }
    if lane == 0u && element < args.elements {
        store_product(matrix, at.x, at.y, total);
    }
}

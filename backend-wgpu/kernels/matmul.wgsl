// Matrix products of any strides: `out = a b`, or `out ± a b`, with `b` conjugated on request.
//
// In `multiply_tiles`, 16 × 16 threads own a square tile of `out`. Each keeps QUADS² blocks of 4 × 4 sums in
// registers. Slabs of SLAB inner positions pass through workgroup memory, while the next are already being loaded.
// In `multiply_directly`, for small and thin products, LANES neighbouring threads own one element.

const THREADS = 256u;

fn b_element(member: u32, i: u32, j: u32) -> T {
    let element = b(member, i, j);
    return select(element, conj(element), args.conjugates != 0u);
}

fn deliver(member: u32, i: u32, j: u32, product: T) {
    var result = product;
    if args.accumulates != 0u {
        let earlier = out(member, i, j);
        result = select(plus(earlier, product), minus(earlier, product), args.subtracts != 0u);
    }
    set_out(member, i, j, result);
}

const SIDE_QUADS = 16u * QUADS;
const SLAB = 16u / QUADS;
// A spare quad in each line keeps writes down a column out of each other's banks. Wide types have no room for one.
const PITCH = SIDE_QUADS + HAS_SPARE;

var<workgroup> a_slab: array<Quad, SLAB * PITCH>;
var<workgroup> b_slab: array<Quad, SLAB * PITCH>;

// The inner position and the quad that this thread loads. Neighbours follow the operand's unit stride.
fn slab_duty(inner_stride: u32) -> vec2<u32> {
    let across = vec2(thread / SIDE_QUADS, thread % SIDE_QUADS);
    return select(across, vec2(thread % SLAB, thread / SLAB), inner_stride == 1u);
}

// Past the last row or column these repeat it, for sums that are never delivered.
fn a_quad(member: u32, row: u32, inner: u32) -> Quad {
    var quad: Quad;
    if inner < args.k {
        @unroll for (var i = 0u; i < 4; i++) {
            quad[i] = a(member, min(row + i, args.m - 1u), inner);
        }
    }
    return quad;
}

fn b_quad(member: u32, inner: u32, column: u32) -> Quad {
    var quad: Quad;
    if inner < args.k {
        @unroll for (var j = 0u; j < 4; j++) {
            quad[j] = b_element(member, inner, min(column + j, args.n - 1u));
        }
    }
    return quad;
}

fn multiply_tiles() {
    const SIDE = 4u * SIDE_QUADS;
    let tiles = (vec2(args.m, args.n) + SIDE - 1u) / SIDE;
    let member = group / (tiles.x * tiles.y);
    let corner = vec2(group / tiles.y % tiles.x, group % tiles.y) * SIDE;
    let own = vec2(thread / 16u, thread % 16u);
    let a_duty = slab_duty(args.a.z);
    let b_duty = slab_duty(args.b.y);

    var sums: array<array<array<Quad, 4>, QUADS>, QUADS>;
    var a_next = a_quad(member, corner.x + 4u * a_duty.y, a_duty.x);
    var b_next = b_quad(member, b_duty.x, corner.y + 4u * b_duty.y);
    for (var first = 0u; first < args.k; first += SLAB) {
        a_slab[a_duty.x * PITCH + a_duty.y] = a_next;
        b_slab[b_duty.x * PITCH + b_duty.y] = b_next;
        workgroupBarrier();
        a_next = a_quad(member, corner.x + 4u * a_duty.y, first + SLAB + a_duty.x);
        b_next = b_quad(member, first + SLAB + b_duty.x, corner.y + 4u * b_duty.y);
        for (var inner = 0u; inner < SLAB; inner++) {
            @unroll for (var p = 0u; p < QUADS; p++) {
                let left = a_slab[inner * PITCH + own.x + 16u * p];
                @unroll for (var q = 0u; q < QUADS; q++) {
                    let right = b_slab[inner * PITCH + own.y + 16u * q];
                    @unroll for (var e = 0u; e < 16; e++) {
                        sums[p][q][e / 4][e % 4] = plus_product(sums[p][q][e / 4][e % 4], left[e / 4], right[e % 4]);
                    }
                }
            }
        }
        workgroupBarrier();
    }

    @unroll for (var p = 0u; p < QUADS; p++) {
        @unroll for (var q = 0u; q < QUADS; q++) {
            @unroll for (var e = 0u; e < 16; e++) {
                let at = corner + 4u * (own + 16u * vec2<u32>(p, q)) + vec2<u32>(e / 4, e % 4);
                if at.x < args.m && at.y < args.n {
                    deliver(member, at.x, at.y, sums[p][q][e / 4][e % 4]);
                }
            }
        }
    }
}

var<workgroup> lane_sums: array<T, THREADS>;

fn multiply_directly() {
    let element = min(group * (THREADS / LANES) + thread / LANES, args.elements);
    let lane = thread % LANES;
    let member = element / (args.m * args.n);
    let at = vec2(element / args.n % args.m, element % args.n);
    var total = T();
    for (var inner = lane; inner < select(0u, args.k, element < args.elements); inner += LANES) {
        total = plus_product(total, a(member, at.x, inner), b_element(member, inner, at.y));
    }
    for (var half = LANES / 2u; half > 0u; half /= 2u) {
        if lane >= half && lane < 2u * half {
            lane_sums[thread] = total;
        }
        workgroupBarrier();
        if lane < half {
            total = plus(total, lane_sums[thread + half]);
        }
    }
    if lane == 0u && element < args.elements {
        deliver(member, at.x, at.y, total);
    }
}

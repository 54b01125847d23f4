// The parts that the Jacobi methods of eigh.wgsl and svd.wgsl share. Columns are paired as in a round-robin
// tournament, so the pairs of a round are disjoint. A sweep is one round for each `turn` in `0..round_count()`.
//
// `activity[matrix]` counts the sweeps in which a matrix needed a rotation, and the word after the last matrix holds
// the largest count. A matrix has converged once it has gone through a whole sweep without a rotation.

// The rounds in a sweep: an odd number. All columns cycle through so many places, but the last of an even count.
fn round_count() -> u32 { return (args.n - 1u) | 1u; }
fn pair_count() -> u32 { return (args.n + 1u) / 2u; }

// With an odd count, the second column of pair 0 does not exist.
fn pair_of(turn: u32, pair: u32) -> vec2<u32> {
    let places = round_count();
    return vec2((turn + pair) % places, select((turn + places - pair) % places, places, pair == 0u));
}

fn is_unconverged(matrix: u32, sweep: u32) -> bool { return load_activity(matrix) >= sweep; }

fn note_rotation(matrix: u32, sweep: u32) {
    raise_activity(matrix, sweep + 1u);
    raise_activity(args.count, sweep + 1u);
}

// A staged matrix keeps every number far inside the range. So the hardware's estimates and a Newton step, or two for
// doubles, come within an ulp, at a fraction of the cost of correct rounding.
const NEWTON_STEPS32 = 1;
const NEWTON_STEPS64 = 2;

fn quick_ratio(a: Real, b: Real) -> Real {
    let inverse = opaque$(1.0 / b);
    var ratio = a * inverse;
    @unroll for (var i = 0u; i < NEWTON_STEPS$; i++) {
        ratio = fma(fma(-ratio, b, a), inverse, ratio);
    }
    return ratio;
}

// The square root of a positive number.
fn quick_root(a: Real) -> Real {
    var root = opaque$(sqrt(a));
    let half_inverse = 0.5 / root;
    @unroll for (var i = 0u; i < NEWTON_STEPS$; i++) {
        root = fma(fma(-root, root, a), half_inverse, root);
    }
    return root;
}

const TINY32 = 1e-37;
const TINY64 = 1e-300;

// Exact where either part is zero, and rough where both are tiny.
fn quick_hypot(parts: vec2<Real>) -> Real {
    let larger = max(abs(parts.x), abs(parts.y));
    let slope = quick_ratio(min(abs(parts.x), abs(parts.y)), max(larger, TINY$));
    return larger * quick_root(fma(slope, slope, 1.0));
}

struct Rotation {
    sine: T,
    // sine / (1 + cosine). With it a small rotation is a small correction, and rounding does not pile up.
    half_tangent: T,
    // How much moves from the first diagonal element to the second.
    shift: Real,
}

// The rotation of two columns that makes the Hermitian matrix [first, coupling; ·, second] diagonal.
fn diagonalising(first: Real, second: Real, coupling: T, size: Real) -> Rotation {
    let gap = 0.5 * (second - first);
    let steepness = quick_ratio(size, abs(gap) + quick_hypot(vec2(gap, size)));
    let tangent = select(steepness, -steepness, gap < 0.0);
    let secant = quick_root(1.0 + tangent * tangent);
    let parts = parts_of(coupling);
    let phase = from_parts(vec2(quick_ratio(parts.x, size), quick_ratio(parts.y, size)));
    let sine = phase * quick_ratio(tangent, secant);
    return Rotation(sine, phase * quick_ratio(tangent, 1.0 + secant), tangent * size);
}

fn rotated(by: Rotation, x: T, y: T) -> array<T, 2> {
    return array(
        x - times(conj(by.sine), y + times(by.half_tangent, x)),
        y + times(by.sine, x - times(conj(by.half_tangent), y)),
    );
}

// The vectors lie as `basis[matrix, column, row]`, with `args.basis_len` rows: none if they are not wanted.
fn rotate_basis(matrix: u32, pair: vec2<u32>, i: u32, by: Rotation) {
    let turned = rotated(by, basis(matrix, pair.x, i), basis(matrix, pair.y, i));
    set_basis(matrix, pair.x, i, turned[0]);
    set_basis(matrix, pair.y, i, turned[1]);
}

// For tiny matrices: a thread owns one, and takes it through sweeps `args.sweep..args.end`.
fn sweep_in_one_thread() {
    let matrix = own_team();
    if matrix >= args.teams {
        return;
    }
    for (var sweep = args.sweep; sweep < args.end && is_unconverged(matrix, sweep); sweep++) {
        for (var turn = 0u; turn < round_count(); turn++) {
            round_in_one_thread(matrix, sweep, turn);
        }
    }
}

// One-sided Jacobi SVD: the columns of `work[matrix, column, row]` are rotated until they are orthogonal, and their
// lengths are then the singular values. A team owns a pair of columns, and its lanes own rows.

fn orthogonalise(matrix: u32, sweep: u32, pair: vec2<u32>) {
    var own = vec4<Real>();
    for (var i = own_lane(); i < args.m; i += TEAM) {
        let x = work(matrix, pair.x, i);
        let y = work(matrix, pair.y, i);
        own += vec4(parts_of(times(conj(x), y)), squared_modulus(x), squared_modulus(y));
    }
    let sums = team_sum(own);
    let coupling = from_parts(sums.xy);
    let size = quick_hypot(sums.xy);
    let lengths = sqrt(sums.zw);
    // Rounding alone leaves this much of a computed cosine.
    let tolerance = EPSILON$ * (1.0 + 0.5 * sqrt(Real(min(args.m, 64u))));
    if min(sums.z, sums.w) <= SHORTEST$ * SHORTEST$ || size <= tolerance * lengths.x * lengths.y {
        return;
    }
    let by = diagonalising(sums.z, sums.w, coupling, size);
    for (var i = own_lane(); i < args.m; i += TEAM) {
        let turned = rotated(by, work(matrix, pair.x, i), work(matrix, pair.y, i));
        set_work(matrix, pair.x, i, turned[0]);
        set_work(matrix, pair.y, i, turned[1]);
    }
    for (var i = own_lane(); i < args.basis_len; i += TEAM) {
        rotate_basis(matrix, pair, i, by);
    }
    if own_lane() == 0u {
        note_rotation(matrix, sweep);
    }
}

// Beside a peak near 1, a column this short is far below rounding error, and is left alone.
const SHORTEST32 = 1e-12;
const SHORTEST64 = 1e-32;

fn rotate_pairs() {
    let matrix = own_team() / pair_count();
    let pair = pair_of(args.turn, own_team() % pair_count());
    if own_team() < args.teams && pair.y < args.n && is_unconverged(matrix, args.sweep) {
        orthogonalise(matrix, args.sweep, pair);
    }
}

// A whole round by one thread.
fn round_in_one_thread(matrix: u32, sweep: u32, turn: u32) {
    for (var pair = args.n % 2u; pair < pair_count(); pair++) {
        orthogonalise(matrix, sweep, pair_of(turn, pair));
    }
}

// A team owns a column, records its length, and makes it a unit vector, or zero if it is shorter than SHORTEST.
fn normalise_columns() {
    if own_team() >= args.teams {
        return;
    }
    let matrix = own_team() / args.n;
    let j = own_team() % args.n;
    var own = Real(0);
    for (var i = own_lane(); i < args.m; i += TEAM) {
        own += squared_modulus(work(matrix, j, i));
    }
    let size = root$(team_sum(vec4(own)).x);
    let factor = select(Real(0), ratio$(1.0, size), size > SHORTEST$);
    for (var i = own_lane(); i < args.m; i += TEAM) {
        set_work(matrix, j, i, work(matrix, j, i) * factor);
    }
    if own_lane() == 0u {
        set_lengths(matrix, 0u, j, size);
    }
}

// One-sided Jacobi SVD: the columns of `work[member, column, row]` are rotated until they are orthogonal, and their
// lengths are then the singular values. A team owns a pair of columns, and its lanes own rows.

fn orthogonalise(member: u32, sweep: u32, pair: vec2<u32>) {
    var own = vec4<Real>();
    for (var i = own_lane(); i < args.m; i += TEAM) {
        let x = work(member, pair.x, i);
        let y = work(member, pair.y, i);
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
        let turned = rotated(by, work(member, pair.x, i), work(member, pair.y, i));
        set_work(member, pair.x, i, turned[0]);
        set_work(member, pair.y, i, turned[1]);
    }
    for (var i = own_lane(); i < args.basis_len; i += TEAM) {
        rotate_basis(member, pair, i, by);
    }
    if own_lane() == 0u {
        note_rotation(member, sweep);
    }
}

// Beside a peak near 1, a column this short is far below rounding error, and is left alone.
const SHORTEST32 = 1e-12;
const SHORTEST64 = 1e-32;

fn rotate_pairs() {
    let member = own_team() / pair_count();
    let pair = pair_of(args.turn, own_team() % pair_count());
    if own_team() < args.teams && pair.y < args.n && is_busy(member, args.sweep) {
        orthogonalise(member, args.sweep, pair);
    }
}

fn play_alone(member: u32, sweep: u32, turn: u32) {
    for (var pair = args.n % 2u; pair < pair_count(); pair++) {
        orthogonalise(member, sweep, pair_of(turn, pair));
    }
}

// A team owns a column, records its length, and makes it a unit vector, or zero if it has no direction to speak of.
fn normalise_columns() {
    if own_team() >= args.teams {
        return;
    }
    let member = own_team() / args.n;
    let j = own_team() % args.n;
    var own = Real(0);
    for (var i = own_lane(); i < args.m; i += TEAM) {
        own += squared_modulus(work(member, j, i));
    }
    let size = root$(team_sum(vec4(own)).x);
    let factor = select(Real(0), ratio$(1.0, size), size > SHORTEST$);
    for (var i = own_lane(); i < args.m; i += TEAM) {
        set_work(member, j, i, work(member, j, i) * factor);
    }
    if own_lane() == 0u {
        set_lengths(member, 0u, j, size);
    }
}

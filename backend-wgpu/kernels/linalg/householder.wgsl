// Householder QR of staged matrices, which lie as `columns[matrix, column, row]`. A team owns one column, and a lane
// always has the same rows of it, so it only reads back what it wrote itself.
//
// Reflector k is I − weight v vᴴ, where v is `head` followed by what lies below the diagonal of column k, unscaled.
// `reflectors[matrix, k]` holds the head, the weight, and the diagonal element of R.

// This lane's first row from k on.
fn first_own_row(k: u32) -> u32 {
    return k + (own_lane() + TEAM - k % TEAM) % TEAM;
}

fn v_at(matrix: u32, k: u32, head: T, i: u32) -> T {
    return select(columns(matrix, k, i), head, i == k);
}

// One dispatch is one step. Each team works the reflector out for itself, which saves a dispatch.
fn reflect_columns() {
    if own_team() >= args.teams {
        return;
    }
    let k = args.k;
    let matrix = own_team() / (args.n - k);
    let j = k + own_team() % (args.n - k);
    let first = columns(matrix, k, k);
    let own_first = columns(matrix, j, k);
    var own = vec4<Real>();
    for (var i = first_own_row(k + 1u); i < args.m; i += TEAM) {
        let v = columns(matrix, k, i);
        own += vec4(parts_of(times(conj(v), columns(matrix, j, i))), squared_modulus(v), 0.0);
    }
    let sums = team_sum(own);
    team_sync();

    let size = root$(squared_modulus(first) + sums.z);
    let is_needed = size >= NEGLIGIBLE$ && (sums.z != 0.0 || parts_of(first).y != 0.0);
    let diagonal = select(size, -size, real_part(first) >= 0.0);
    let head = first - from_real(diagonal);
    let weight = select(T(), over(from_real(-1.0), conj(head) * diagonal), is_needed);
    if j == k {
        if own_lane() == 0u {
            set_reflectors(matrix, k, 0u, head);
            set_reflectors(matrix, k, 1u, weight);
            set_reflectors(matrix, k, 2u, select(first, from_real(diagonal), is_needed));
        }
        return;
    }
    let share = -times(conj(weight), plus_product(from_parts(sums.xy), conj(head), own_first));
    for (var i = first_own_row(k); i < args.m; i += TEAM) {
        set_columns(matrix, j, i, plus_product(columns(matrix, j, i), v_at(matrix, k, head, i), share));
    }
}

// Applies reflectors `first..end` to the columns of `q`, last first. The dispatch with the last one starts from the
// identity, which on request takes the signs of R's diagonal, so that Q equals input that was orthonormal already.
fn form_q() {
    if own_team() >= args.teams {
        return;
    }
    let matrix = own_team() / args.n;
    let j = own_team() % args.n;
    if args.end == args.steps {
        let is_flipped = args.keeps_signs != 0u && real_part(reflectors(matrix, min(j, args.steps - 1u), 2u)) < 0.0;
        for (var i = own_lane(); i < args.m; i += TEAM) {
            set_q(matrix, j, i, from_real(select(Real(0), select(Real(1), Real(-1), is_flipped), i == j)));
        }
    }
    for (var after = min(args.end, j + 1u); after > args.first; after--) {
        let k = after - 1u;
        let head = reflectors(matrix, k, 0u);
        var overlap = T();
        for (var i = first_own_row(k); i < args.m; i += TEAM) {
            overlap = plus_product(overlap, conj(v_at(matrix, k, head, i)), q(matrix, j, i));
        }
        let share = -times(reflectors(matrix, k, 1u), from_parts(team_sum(vec4(parts_of(overlap), 0.0, 0.0)).xy));
        for (var i = first_own_row(k); i < args.m; i += TEAM) {
            set_q(matrix, j, i, plus_product(q(matrix, j, i), v_at(matrix, k, head, i), share));
        }
    }
}

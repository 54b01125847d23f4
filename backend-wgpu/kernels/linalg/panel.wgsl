// The leaves of recursive LU and Cholesky factorizations: columns `first..end` of `factors`, in place, from the
// diagonal down. A team owns a matrix, and its lanes own rows. The host updates the columns to the right.

// The values of `Solve::max_amplification` and `Cholesky::least_pivot` in ndkeel-core.
const MAX_AMPLIFICATION32 = 0x1p16;
const MAX_AMPLIFICATION64 = 0x1p36;
const LEAST_PIVOT32 = 0x1p-15;
const LEAST_PIVOT64 = 0x1p-49;
// The smallest normal number over ε.
const UNDERFLOW32 = 0x1p-103;
const UNDERFLOW64 = 0x1p-970;

// The first bad pivot decides the status. A pivot that overflowed would give a finite, wrong answer.
fn judged(outcome: u32, pivot: T) -> u32 {
    return select(outcome, select(NON_FINITE, select(OK, SINGULAR, is_zero(pivot)), is_finite(pivot)), outcome == OK);
}

// The Solve job estimates its error by substitutions. This is a row's `known` terms ± its scale, whichever is larger.
fn pushed_outwards(known: T, scale: Real) -> T {
    return known + from_real(select(scale, -scale, real_part(known) < 0.0));
}

// An unknown of that estimate's back substitution, in a matrix with this `largest` element.
fn amplified_error(known: T, scale: u$, largest: u$, pivot: T) -> T {
    return roughly_over(pushed_outwards(known, float$(scale) + float$(max(largest, ONE$)) * UNDERFLOW$), pivot);
}

fn judged_by_error(outcome: u32, error: T) -> u32 {
    return select(outcome, SINGULAR, outcome == OK && peak(error) >= bits$(MAX_AMPLIFICATION$));
}

// Step k of elimination with partial pivoting. Whole rows are exchanged. Returns the pivot.
fn eliminate_column(matrix: u32, k: u32, end: u32) -> T {
    var best = Candidate(0, k);
    for (var i = k + own_lane(); i < args.n; i += TEAM) {
        let size = peak(factors(matrix, i, k));
        if size > best.size {
            best = Candidate(size, i);
        }
    }
    let chosen = team_best(best);
    team_sync();
    for (var j = own_lane(); j < select(args.n, 0u, chosen == k); j += TEAM) {
        let displaced = factors(matrix, k, j);
        set_factors(matrix, k, j, factors(matrix, chosen, j));
        set_factors(matrix, chosen, j, displaced);
    }
    if own_lane() == 0u {
        let displaced = rows(matrix, k, 0u);
        set_rows(matrix, k, 0u, rows(matrix, chosen, 0u));
        set_rows(matrix, chosen, 0u, displaced);
    }
    team_sync();
    let pivot = factors(matrix, k, k);
    for (var i = k + 1u + own_lane(); i < args.n; i += TEAM) {
        let multiple = over(factors(matrix, i, k), pivot);
        set_factors(matrix, i, k, multiple);
        for (var j = k + 1u; j < end; j++) {
            set_factors(matrix, i, j, plus_product(factors(matrix, i, j), -multiple, factors(matrix, k, j)));
        }
    }
    team_sync();
    return pivot;
}

fn lu_panel() {
    let matrix = own_team();
    if matrix >= args.teams {
        return;
    }
    for (var i = own_lane(); i < select(0u, args.n, args.first == 0u); i += TEAM) {
        set_rows(matrix, i, 0u, Wide(i, 0u));
    }
    var outcome = load_status(matrix);
    for (var k = args.first; k < args.end; k++) {
        outcome = judged(outcome, eliminate_column(matrix, k, args.end));
    }
    if own_lane() == 0u {
        store_status(matrix, outcome);
    }
}

fn cholesky_panel() {
    let matrix = own_team();
    if matrix >= args.teams {
        return;
    }
    var is_definite = true;
    for (var k = args.first; k < args.end; k++) {
        let square = real_part(factors(matrix, k, k));
        is_definite &= bits$(square) - 1 < INFINITY$ - 1 && square >= LEAST_PIVOT$ * real_part(a(matrix, k, k));
        let pivot = root$(square);
        team_sync();
        for (var i = k + own_lane(); i < args.n; i += TEAM) {
            set_factors(matrix, k, i, T());
            set_factors(matrix, i, k, select(over_real(factors(matrix, i, k), pivot), from_real(pivot), i == k));
        }
        team_sync();
        for (var i = k + 1u + own_lane(); i < args.n; i += TEAM) {
            let own = -factors(matrix, i, k);
            for (var j = k + 1u; j < min(i + 1u, args.end); j++) {
                set_factors(matrix, i, j, plus_product(factors(matrix, i, j), own, conj(factors(matrix, j, k))));
            }
        }
        team_sync();
    }
    if own_lane() == 0u && !is_definite && load_status(matrix) == OK {
        store_status(matrix, NOT_POSITIVE_DEFINITE);
    }
}

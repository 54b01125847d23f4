// Solves systems of up to TEAM unknowns by the elimination of panel.wgsl, with its arrays moved to workgroup memory.
// A team owns a system, and a lane owns a row.

// The odd pitch keeps the lanes of a column in different banks.
var<workgroup> shared_factors: array<array<T, TEAM + 1u>, TEAM>;
var<workgroup> shared_rows: array<u32, TEAM>;
var<workgroup> solved: array<T, TEAM>;

fn factors(matrix: u32, i: u32, j: u32) -> T { return shared_factors[i][j]; }
fn set_factors(matrix: u32, i: u32, j: u32, value: T) { shared_factors[i][j] = value; }
fn rows(matrix: u32, i: u32, j: u32) -> u32 { return shared_rows[i]; }
fn set_rows(matrix: u32, i: u32, j: u32, value: u32) { shared_rows[i] = value; }
fn team_sync() { workgroupBarrier(); }

fn solve_in_workgroup() {
    let matrix = group;
    let i = thread;
    var is_all_finite = true;
    if i < args.n {
        shared_rows[i] = i;
        // Across the rows, so that the loads coalesce.
        for (var row = 0u; row < args.n; row++) {
            let element = a(matrix, row, i);
            shared_factors[row][i] = element;
            is_all_finite &= is_finite(element);
        }
        for (var side = 0u; side < args.sides; side++) {
            is_all_finite &= is_finite(b(matrix, i, side));
        }
    }
    var outcome = team_best(Candidate(u$(!is_all_finite), select(NON_FINITE, OK, is_all_finite)));
    for (var k = 0u; k < args.n; k++) {
        outcome = judged(outcome, eliminate_column(matrix, k, args.n));
    }

    // Lanes without a row repeat the last one, and keep it to themselves.
    let row = min(i, args.n - 1u);
    var scale = u$(0);
    var largest_upper = u$(0);
    var largest_pivot = u$(0);
    for (var j = 0u; j < args.n; j++) {
        scale = max(scale, peak(a(matrix, shared_rows[row], j)));
        largest_upper = max(largest_upper, select(u$(0), peak(shared_factors[row][j]), j > row));
        largest_pivot = max(largest_pivot, peak(shared_factors[j][j]));
    }
    var known = T();
    for (var k = 0u; k < args.n; k++) {
        if i == k {
            solved[k] = pushed_outwards(known, float$(scale));
        }
        workgroupBarrier();
        known = plus_product(known, -shared_factors[row][k], solved[k]);
    }
    scale = max(peak(solved[row]), largest_upper);
    known = T();
    workgroupBarrier();
    for (var done = 0u; done < args.n; done++) {
        let k = args.n - 1u - done;
        if i == k {
            solved[k] = amplified_error(known, scale, largest_pivot, shared_factors[k][k]);
        }
        workgroupBarrier();
        known = plus_product(known, -shared_factors[row][k], solved[k]);
        outcome = judged_by_error(outcome, solved[k]);
    }
    workgroupBarrier();

    for (var side = 0u; side < args.sides; side++) {
        var y = b(matrix, shared_rows[row], side);
        for (var k = 0u; k < args.n; k++) {
            if i == k {
                solved[k] = y;
            }
            workgroupBarrier();
            y = select(y, gradual_plus_product(y, -shared_factors[row][k], solved[k]), i > k);
        }
        workgroupBarrier();
        for (var done = 0u; done < args.n; done++) {
            let k = args.n - 1u - done;
            if i == k {
                solved[k] = over(y, shared_factors[k][k]);
            }
            workgroupBarrier();
            y = gradual_plus_product(y, -shared_factors[row][k], solved[k]);
            outcome = select(outcome, NON_FINITE, outcome == OK && !is_finite(solved[k]));
        }
        if i < args.n {
            set_x(matrix, i, side, solved[i]);
        }
        workgroupBarrier();
    }
    if i == 0u {
        store_status(matrix, outcome);
    }
    for (var side = 0u; outcome != OK && i < args.n && side < args.sides; side++) {
        set_x(matrix, i, side, not_a_number());
    }
}

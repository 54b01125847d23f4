// Two-sided Jacobi for Hermitian matrices. A round takes two dispatches. In the first, a thread owns a pair: it chooses
// the rotation and applies it to the pair's own 2 × 2 block. In the second, a thread owns the block where two
// pairs cross, with its mirror image, or one row of a pair of eigenvectors.

fn choose_rotation(matrix: u32, sweep: u32, turn: u32, index: u32) {
    let pair = pair_of(turn, index);
    var by = Rotation();
    if pair.y < args.n {
        let first = real_part(work(matrix, pair.x, pair.x));
        let second = real_part(work(matrix, pair.y, pair.y));
        let coupling = work(matrix, pair.x, pair.y);
        let size = quick_hypot(parts_of(coupling));
        // The threshold is relative to the pair's diagonal, so a graded matrix's small eigenvalues keep their digits.
        if size > EPSILON$ * 0.5 * sqrt(max(abs(first * second), 4.0 * EPSILON$ * EPSILON$)) {
            by = diagonalising(first, second, coupling, size);
            set_work(matrix, pair.x, pair.x, from_real(first - by.shift));
            set_work(matrix, pair.y, pair.y, from_real(second + by.shift));
            set_mirrored(matrix, pair.x, pair.y, T());
            note_rotation(matrix, sweep);
        }
    }
    set_rotations(matrix, index, 0u, by.sine);
    set_rotations(matrix, index, 1u, by.half_tangent);
}

fn chosen_rotation(matrix: u32, index: u32) -> Rotation {
    return Rotation(rotations(matrix, index, 0u), rotations(matrix, index, 1u), 0.0);
}

fn set_mirrored(matrix: u32, i: u32, j: u32, value: T) {
    set_work(matrix, i, j, value);
    set_work(matrix, j, i, conj(value));
}

// Applies the rotation of pair `index` at one `task`: the crossing with another pair, or past those a row of the basis.
fn apply_rotation(matrix: u32, turn: u32, index: u32, task: u32) {
    let pair = pair_of(turn, index);
    let by = chosen_rotation(matrix, index);
    if task >= pair_count() {
        if !is_zero(by.sine) {
            rotate_basis(matrix, pair, task - pair_count(), by);
        }
        return;
    }
    let across = chosen_rotation(matrix, task);
    if task <= index || (is_zero(by.sine) && is_zero(across.sine)) {
        return;
    }
    // Only pair 0 can lack a column, and the crossing one comes later.
    let other = pair_of(turn, task);
    let second = select(pair.x, pair.y, pair.y < args.n);
    let upper = rotated(across, work(matrix, pair.x, other.x), work(matrix, pair.x, other.y));
    let lower = rotated(across, work(matrix, second, other.x), work(matrix, second, other.y));
    @unroll for (var j = 0u; j < 2; j++) {
        let turned = rotated(by, conj(upper[j]), conj(lower[j]));
        set_mirrored(matrix, other[j], pair.x, turned[0]);
        set_mirrored(matrix, other[j], second, turned[1]);
    }
}

fn choose_rotations() {
    let at = own_index(1u, pair_count());
    if own_item() < args.teams && is_unconverged(at.x, args.sweep) {
        choose_rotation(at.x, args.sweep, args.turn, at.z);
    }
}

fn apply_rotations() {
    let at = own_index(pair_count(), pair_count() + args.basis_len);
    if own_item() < args.teams && is_unconverged(at.x, args.sweep + 1u) {
        apply_rotation(at.x, args.turn, at.y, at.z);
    }
}

// A whole round by one thread.
fn round_in_one_thread(matrix: u32, sweep: u32, turn: u32) {
    for (var index = 0u; index < pair_count(); index++) {
        choose_rotation(matrix, sweep, turn, index);
    }
    let tasks = pair_count() + args.basis_len;
    for (var item = 0u; item < pair_count() * tasks; item++) {
        apply_rotation(matrix, turn, item / tasks, item % tasks);
    }
}

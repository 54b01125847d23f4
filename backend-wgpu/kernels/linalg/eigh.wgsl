// Two-sided Jacobi for Hermitian matrices. A round takes two dispatches. In the first, a thread owns a pair: it chooses
// the rotation and settles the pair's own 2 × 2 block. In the second, a thread owns the block where two pairs cross,
// with its mirror image, or one row of a pair of eigenvectors.

fn choose_rotation(member: u32, sweep: u32, turn: u32, index: u32) {
    let pair = pair_of(turn, index);
    var by = Rotation();
    if pair.y < args.n {
        let first = real_part(work(member, pair.x, pair.x));
        let second = real_part(work(member, pair.y, pair.y));
        let coupling = work(member, pair.x, pair.y);
        let size = quick_hypot(parts_of(coupling));
        // Judged beside its own diagonal, so that the small eigenvalues of a graded matrix keep their digits.
        if size > EPSILON$ * 0.5 * sqrt(max(abs(first * second), 4.0 * EPSILON$ * EPSILON$)) {
            by = diagonalising(first, second, coupling, size);
            set_work(member, pair.x, pair.x, from_real(first - by.shift));
            set_work(member, pair.y, pair.y, from_real(second + by.shift));
            set_mirrored(member, pair.x, pair.y, T());
            note_rotation(member, sweep);
        }
    }
    set_rotations(member, index, 0u, by.sine);
    set_rotations(member, index, 1u, by.half_tangent);
}

fn chosen_rotation(member: u32, index: u32) -> Rotation {
    return Rotation(rotations(member, index, 0u), rotations(member, index, 1u), 0.0);
}

fn set_mirrored(member: u32, i: u32, j: u32, value: T) {
    set_work(member, i, j, value);
    set_work(member, j, i, conj(value));
}

// Tasks are the other pairs, and then the rows of the basis.
fn apply_rotation(member: u32, turn: u32, index: u32, task: u32) {
    let pair = pair_of(turn, index);
    let by = chosen_rotation(member, index);
    if task >= pair_count() {
        if !is_zero(by.sine) {
            rotate_basis(member, pair, task - pair_count(), by);
        }
        return;
    }
    let across = chosen_rotation(member, task);
    if task <= index || (is_zero(by.sine) && is_zero(across.sine)) {
        return;
    }
    // Only pair 0 can lack a column, and the crossing one comes later.
    let other = pair_of(turn, task);
    let second = select(pair.x, pair.y, pair.y < args.n);
    let upper = rotated(across, work(member, pair.x, other.x), work(member, pair.x, other.y));
    let lower = rotated(across, work(member, second, other.x), work(member, second, other.y));
    @unroll for (var j = 0u; j < 2; j++) {
        let turned = rotated(by, conj(upper[j]), conj(lower[j]));
        set_mirrored(member, other[j], pair.x, turned[0]);
        set_mirrored(member, other[j], second, turned[1]);
    }
}

fn choose_rotations() {
    let at = own_index(1u, pair_count());
    if own_item() < args.teams && is_busy(at.x, args.sweep) {
        choose_rotation(at.x, args.sweep, args.turn, at.z);
    }
}

fn apply_rotations() {
    let at = own_index(pair_count(), pair_count() + args.basis_len);
    if own_item() < args.teams && is_busy(at.x, args.sweep + 1u) {
        apply_rotation(at.x, args.turn, at.y, at.z);
    }
}

fn play_alone(member: u32, sweep: u32, turn: u32) {
    for (var index = 0u; index < pair_count(); index++) {
        choose_rotation(member, sweep, turn, index);
    }
    let tasks = pair_count() + args.basis_len;
    for (var item = 0u; item < pair_count() * tasks; item++) {
        apply_rotation(member, turn, item / tasks, item % tasks);
    }
}

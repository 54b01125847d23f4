// The steps before and after a factorization. A thread owns one element of `[count, rows, columns]`.
//
// `find_levels` finds each matrix's largest exponent, as a level. `stage` copies the matrix to where it will be
// factored, and gives it its first status. A matrix that is not finite becomes zeros, on which iterations end at once.

const THREADS = 256u;

// A level is this plus the exponent, 0 for zero, and twice this for NaN and infinity.
const UNIT_LEVEL = 2048u;

fn exponent_at(level: u32) -> i32 {
    return select(i32(level) - i32(UNIT_LEVEL), 0, level % (2u * UNIT_LEVEL) == 0u);
}

// The element of `a` at an index. A Hermitian matrix is input_element by its lower triangle.
fn input_element(at: vec3<u32>) -> T {
    if args.is_hermitian == 0u {
        return a(at.x, at.y, at.z);
    }
    let lower = a(at.x, max(at.y, at.z), min(at.y, at.z));
    return select(select(lower, conj(lower), at.y < at.z), from_real(real_part(lower)), at.y == at.z);
}

fn clear() {
    if own_item() < args.items {
        store_words(own_item(), 0u);
    }
}

fn find_levels() {
    let at = own_index(args.rows, args.columns);
    if own_item() < args.items {
        let size = peak(input_element(at));
        let level = select(u32(unpack$(size).exponent + i32(UNIT_LEVEL)), 0u, size == 0);
        raise_levels(at.x, select(2u * UNIT_LEVEL, level, is_finite(a(at.x, at.y, at.z))));
    }
}

fn stage() {
    let at = own_index(args.rows, args.columns);
    if own_item() >= args.items {
        return;
    }
    let level = load_levels(at.x);
    let is_all_finite = level < 2u * UNIT_LEVEL;
    let element = rescaled(input_element(at), select(0, -exponent_at(level), args.scales != 0u));
    set_work(at.x, at.y, at.z, select(T(), element, is_all_finite));
    if at.y == 0u && at.z == 0u {
        store_status(at.x, select(NON_FINITE, OK, is_all_finite));
    }
}

fn set_identity() {
    let at = own_index(args.rows, args.columns);
    if own_item() < args.items {
        set_out(at.x, at.y, at.z, from_real(Real(at.y == at.z)));
    }
}

// The triangle that householder.wgsl left in its columns, with the matrix's own scale.
fn extract_triangle() {
    let at = own_index(args.rows, args.columns);
    if own_item() >= args.items {
        return;
    }
    var element = T();
    if at.y < at.z {
        element = work(at.x, at.z, at.y);
    } else if at.y == at.z {
        element = reflectors(at.x, at.y, 2u);
    }
    set_out(at.x, at.y, at.z, rescaled(element, exponent_at(load_levels(at.x))));
}

// Sorts a real spectrum, by counting the values that go before each, and gives it the matrix's own scale.
fn rank_values() {
    let at = own_index(args.rows, args.columns);
    if own_item() >= args.items {
        return;
    }
    let value = unsorted(at.x, 0u, at.z);
    var place = 0u;
    for (var j = 0u; j < args.columns; j++) {
        let own = ordinal_f$(bits$(value));
        let other = ordinal_f$(bits$(unsorted(at.x, 0u, j)));
        place += u32(select((other > own) == (args.descends != 0u), j < at.z, other == own));
    }
    set_order(at.x, 0u, place, at.z);
    set_out(at.x, 0u, place, rescaled(value, exponent_at(load_levels(at.x))));
    if at.z == 0u && load_activity(at.x) >= args.sweeps {
        store_status(at.x, NO_CONVERGENCE);
    }
}

// Puts the rows of `source` in the order of the spectrum.
fn arrange() {
    let at = own_index(args.rows, args.columns);
    if own_item() < args.items {
        let element = source(at.x, order(at.x, 0u, at.y), at.z);
        set_out(at.x, at.y, at.z, select(element, conj(element), args.conjugates != 0u));
    }
}

fn fill_failed_with_nan() {
    let at = own_index(args.rows, args.columns);
    if own_item() < args.items && load_status(at.x) != OK {
        set_out(at.x, at.y, at.z, not_a_number());
    }
}

// The steps around an FFT: its tables, Bluestein's products, and the packing of real signals. A thread owns one
// element of `out`, which is `[.., len, inner]`.

const THREADS = 256u;

// exp(−2πik/n). The angle is reduced in integers, so that it is as accurate for large k as for small.
fn unit_root(k: u32, n: u32) -> T {
    let quadrant = (4u * k + n / 2u) / n;
    let rest = ratio$(Real(bitcast<i32>(4u * k - quadrant * n)), Real(n)) * (PI / 2);
    return conj(cos_sin$(Angle$(quadrant, rest)));
}

// exp(−πik²/n)
fn chirp(k: u32) -> T {
    return unit_root(remainder_u64(multiply_u64(Wide(k, 0u), Wide(k, 0u)), Wide(2u * args.n, 0u)).x, 2u * args.n);
}

fn fill_roots() {
    if own_item() < args.items {
        store_out(own_item(), unit_root(own_item(), args.n));
    }
}

// The twiddles for a power of two, whose stages have radix 16, then 4 and then 2. A stage that makes transforms of
// length `radix × span` finds the factor for input r of butterfly k at `(radix + r) × span + k`.
fn fill_twiddles() {
    let log_length = firstLeadingBit(max(own_item(), 2u));
    let log_span = log_length - (1u << min(firstTrailingBit(log_length), 2u));
    let within = own_item() % (1u << log_length);
    if own_item() < args.items {
        store_out(own_item(), unit_root((within >> log_span) * (within % (1u << log_span)), 1u << log_length));
    }
}

// The chirp, wrapped around both ends of a longer table.
fn fill_chirp() {
    let k = min(own_item(), args.len - own_item());
    if own_item() < args.items {
        store_out(own_item(), select(T(), chirp(k), k < args.n));
    }
}

// Multiplies the first n points by a table, and pads them with zeros.
fn modulate() {
    let at = own_index(args.len, args.inner);
    if own_item() >= args.items {
        return;
    }
    var z = T();
    if at.y < args.n {
        let factor = select(load_factors(at.y), conj(load_factors(at.y)), args.conjugates != 0u);
        let point = swap_parts_if(source(at.x, at.y, at.z), args.swaps_source);
        let is_tiny = are_tiny(or_of_parts(point));
        let scale = bitcast<Real>(power_of_two$(-i32(args.halvings)));
        z = scaled_down_if(is_tiny, times(scaled_up_if(is_tiny, point), factor) * scale);
    }
    set_out(at.x, at.y, at.z, swap_parts_if(z, args.swaps_out));
}

// A real signal of even length n is transformed as n/2 complex points. This turns their spectrum into the signal's.
fn unpack_real_spectrum() {
    let at = own_index(args.len, 1u);
    if own_item() < args.items {
        let half = args.n / 2u;
        let v = array(source(at.x, at.y % half, 0u), source(at.x, (half - at.y) % half, 0u));
        let is_tiny = are_tiny(or_of_parts(v[0]) | or_of_parts(v[1]));
        let z = scaled_up_if(is_tiny, v[0]);
        let mirror = conj(scaled_up_if(is_tiny, v[1]));
        let bin = 0.5 * (z + mirror + times_minus_i(times(unit_root(at.y, args.n), z - mirror)));
        set_out(at.x, at.y, 0u, scaled_down_if(is_tiny, bin));
    }
}

// The inverse of `unpack_real_spectrum`.
fn pack_real_spectrum() {
    let at = own_index(args.len, 1u);
    if own_item() < args.items {
        let v = array(source(at.x, at.y, 0u), source(at.x, args.n / 2u - at.y, 0u));
        let is_tiny = are_tiny(or_of_parts(v[0]) | or_of_parts(v[1]));
        let z = scaled_up_if(is_tiny, v[0]);
        let mirror = conj(scaled_up_if(is_tiny, v[1]));
        let point = z + mirror - times_minus_i(times(conj(unit_root(at.y, args.n)), z - mirror));
        set_out(at.x, at.y, 0u, scaled_down_if(is_tiny, point));
    }
}

// Other real signals are transformed as complex ones.
fn widen() {
    let at = own_index(args.len, 1u);
    if own_item() < args.items {
        set_out(at.x, at.y, 0u, from_real(source(at.x, at.y, 0u)));
    }
}

// Completes half a spectrum by Hermitian symmetry.
fn mirror_spectrum() {
    let at = own_index(args.len, 1u);
    if own_item() < args.items {
        let z = source(at.x, min(at.y, args.n - at.y), 0u);
        set_out(at.x, at.y, 0u, select(z, T(z.x, negated(z).y), 2u * at.y > args.n));
    }
}

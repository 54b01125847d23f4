// The arithmetic of matrix and FFT kernels that real and complex floats share.

const EPSILON32 = 1.1920928955078125e-7;
const EPSILON64 = 2.220446049250313e-16;
// In a matrix whose peak is near 1, the square of anything shorter than this loses digits to underflow.
const NEGLIGIBLE32 = 1e-12;
const NEGLIGIBLE64 = 1e-138;

fn plus(a: T, b: T) -> T { return a + b; }
fn minus(a: T, b: T) -> T { return a - b; }
fn real_part(a: T) -> Real { return parts_of(a).x; }
fn is_zero(a: T) -> bool { return peak(a) == 0; }
fn is_finite(a: T) -> bool { return peak(a) < INFINITY$; }

// The functions from here on keep subnormals, which the hardware may flush. `gradual` stands for gradual underflow.

fn bits_of(a: T) -> vec2<u$> { return vec2(bits$(parts_of(a).x), bits$(parts_of(a).y)); }
fn from_bits(a: vec2<u$>) -> T { return from_parts(vec2(bitcast<Real>(a.x), bitcast<Real>(a.y))); }
fn gradual_plus(a: T, b: T) -> T { return from_bits(add_c$(bits_of(a), bits_of(b))); }
fn negated(a: T) -> T { return from_bits(bits_of(a) ^ vec2(SIGN$)); }

// A size is a part's bits, doubled to drop the sign. `least_size` ignores zeros, and `finite_size`, the largest,
// ignores infinity and NaN: each adds an offset that makes those wrap around.
fn least_size(a: T) -> u$ { return min(2 * bits_of(a).x - 1, 2 * bits_of(a).y - 1); }
fn finite_size(a: T) -> u$ { return max(2 * (bits_of(a).x + HIDDEN$), 2 * (bits_of(a).y + HIDDEN$)); }
fn gradual_plus_product(total: T, a: T, b: T) -> T {
    if may_underflow$(vec2(field_of$(least_size(a)), field_of$(least_size(b)))) || field_of$(least_size(total)) == 0u {
        return gradual_plus(total, gradual_times(a, b));
    }
    return plus_product(total, a, b);
}

// Converts an exponent field to and from a T, to pass it through workgroup memory of that type.
fn field_as_element(field: u32) -> T { return from_real(Real(field)); }
fn element_as_field(a: T) -> u32 { return u32(real_part(a)); }

// A lift multiplies by 2^(FRACTION + 1), which makes every subnormal normal.
fn lifted(a: T) -> T { return from_parts(vec2(lifted_part(parts_of(a).x), lifted_part(parts_of(a).y))); }

fn lifted_part(x: Real) -> Real {
    let subnormal = float$(to_subnormal_units$(bits$(x))) * bitcast<Real>(power_of_two$(2 - BIAS$));
    return select(x * Real(2 * HIDDEN$), subnormal, abs_f$(bits$(x)) < HIDDEN$);
}

// Undoes one or two lifts.
fn lowered(a: T, lifts: u32) -> T {
    let power = i32(lifts * (FRACTION$ + 1u));
    return from_parts(vec2(lowered_part(parts_of(a).x, power), lowered_part(parts_of(a).y, power)));
}

fn lowered_part(x: Real, power: i32) -> Real {
    let steps = x * bitcast<Real>(power_of_two$(BIAS$ + i32(FRACTION$) - 1 - power));
    let normal = bits$(x * bitcast<Real>(power_of_two$(-power)));
    let is_subnormal = abs_f$(bits$(x)) < power_of_two$(1 - BIAS$ + power);
    return bitcast<Real>(select(normal, from_subnormal_units$(bits$(steps)), is_subnormal));
}

// Products of floats, carried with twice the digits and an exponent that never overflows.
//
// A product keeps the relative error of every step. Near 1 those errors share a sign, so with no spare digits a long
// product drifts. The hardware sees only numbers near 1, and their errors. Every rounded step is `opaque`, and errors
// are found without `fma`, which WGSL does not promise to fuse.

alias State = Extended_%;

fn lift(value: Value, position: Wide) -> State { return extend_float_%(value); }
fn neutral(seen: State) -> State { return extended_one_%(); }
fn combine(a: State, b: State) -> State { return multiply_extended_%(a, b); }
fn finish(state: State) -> Value { return round_extended_%(state); }
fn keep_monotonic(product: State, own: State, last: State, after: State) -> State { return product; }

// `(high + low) × 2^exponent`, where `high` is that sum rounded, and lies in [1, 2). Or else `high` is zero, infinite
// or NaN, and stands alone. The size is padded to a power of two.
struct Extended_f$ {
    high: u$,
    low: u$,
    @size($ / 4) exponent: Wide,
}

// Each part has its own exponent, so that the smaller one survives.
struct Extended_c$ {
    re: Extended_f$,
    im: Extended_f$,
}

fn high_only$(high: u$) -> Extended_f$ { return Extended_f$(high, 0, Wide()); }
fn extended_one_f$() -> Extended_f$ { return high_only$(ONE$); }
fn extended_one_c$() -> Extended_c$ { return Extended_c$(high_only$(ONE$), high_only$(0)); }

fn extend_float_f$(a: u$) -> Extended_f$ {
    let parts = unpack$(a);
    let high = select(a, copysign_f$(bits$(mantissa$(parts)), a), is_regular_f$(a));
    return Extended_f$(high, 0, extend_i32(bitcast<u32>(parts.exponent)));
}

fn extend_float_c$(a: vec2<u$>) -> Extended_c$ { return Extended_c$(extend_float_f$(a.x), extend_float_f$(a.y)); }

// The exponent, clamped to ±4096, which is past the range of every float.
fn clamped_exponent(exponent: Wide) -> i32 {
    let far = select(4096i, -4096i, is_negative_i64(exponent));
    return select(far, bitcast<i32>(exponent.x), less_u64(abs_i64(exponent), Wide(4096u, 0u)));
}

fn round_extended_f$(a: Extended_f$) -> u$ { return scale_f$(a.high, clamped_exponent(a.exponent)); }
fn round_extended_c$(a: Extended_c$) -> vec2<u$> { return vec2(round_extended_f$(a.re), round_extended_f$(a.im)); }

// Knuth's two-sum: `a + b` rounded, and exactly what that took from it.
fn two_sum$(a: f$, b: f$) -> vec2<f$> {
    let sum = opaque$(a + b);
    let taken = opaque$(sum - a);
    return vec2(sum, opaque$(opaque$(a - opaque$(sum - taken)) + opaque$(b - taken)));
}

// The leading half of a number's digits, rounded, and the rest. Products of such halves are exact.
fn split$(a: u$) -> vec2<f$> {
    let last_bit = u$(1) << (FRACTION$ / 2u + 1u);
    let leading = float$((a + last_bit / 2) & ~(last_bit - 1));
    return vec2(leading, opaque$(float$(a) - leading));
}

// `(high + low) × 2^exponent`, for a `high` that is that sum rounded, and a normal number.
fn normalised$(high: f$, low: f$, exponent: Wide) -> Extended_f$ {
    let power = i32(abs_f$(bits$(high)) >> FRACTION$) - BIAS$;
    let scale = bitcast<f$>(power_of_two$(-power));
    return Extended_f$(bits$(high * scale), bits$(low * scale), add_u64(exponent, extend_i32(bitcast<u32>(power))));
}

fn multiply_extended_f$(a: Extended_f$, b: Extended_f$) -> Extended_f$ {
    if !is_regular_f$(a.high) | !is_regular_f$(b.high) {
        let larger = max(abs_f$(a.high), abs_f$(b.high));
        let of_zero = select(NAN$, u$(0), larger < INFINITY$);
        let magnitude = select(larger, of_zero, min(abs_f$(a.high), abs_f$(b.high)) == 0);
        return high_only$(magnitude | ((a.high ^ b.high) & SIGN$));
    }
    // Dekker's product.
    let x = split$(a.high);
    let y = split$(b.high);
    let product = opaque$(float$(a.high) * float$(b.high));
    let error = opaque$(opaque$(opaque$(opaque$(x.x * y.x - product) + x.x * y.y) + x.y * y.x) + x.y * y.y);
    let rest = opaque$(error + float$(a.high) * float$(b.low) + float$(a.low) * float$(b.high));
    let rounded = opaque$(product + rest);
    return normalised$(rounded, opaque$(rest - opaque$(rounded - product)), add_u64(a.exponent, b.exponent));
}

fn add_extended$(a: Extended_f$, b: Extended_f$) -> Extended_f$ {
    if !is_regular_f$(a.high) | !is_regular_f$(b.high) {
        // The sum of a zero and a regular number is the latter's `high`, and that of the others stands alone.
        let is_a = is_regular_f$(a.high);
        return Extended_f$(add_f$(a.high, b.high), select(b.low, a.low, is_a), select(b.exponent, a.exponent, is_a));
    }
    // The power -BIAS gives zero.
    let gap = clamped_exponent(subtract_u64(a.exponent, b.exponent));
    let x = vec2(float$(a.high), float$(a.low)) * float$(power_of_two$(clamp(gap, -BIAS$, 0)));
    let y = vec2(float$(b.high), float$(b.low)) * float$(power_of_two$(clamp(-gap, -BIAS$, 0)));
    let highs = two_sum$(opaque$(x.x), opaque$(y.x));
    let sum = two_sum$(highs.x, opaque$(highs.y + x.y + y.y));
    if abs_f$(bits$(sum.x)) < HIDDEN$ {
        return high_only$(0);
    }
    return normalised$(sum.x, sum.y, select(a.exponent, b.exponent, gap < 0));
}

fn is_extended_one$(a: Extended_c$) -> bool {
    return (a.re.high == ONE$) & (abs_f$(a.re.low | a.im.high) == 0) & is_zero_u64(a.re.exponent);
}

// Skips factors of one, since a complex one times an infinity is NaN.
fn multiply_extended_c$(a: Extended_c$, b: Extended_c$) -> Extended_c$ {
    if is_extended_one$(a) {
        return b;
    }
    if is_extended_one$(b) {
        return a;
    }
    let minus_im = Extended_f$(negate_f$(a.im.high), negate_f$(a.im.low), a.im.exponent);
    return Extended_c$(
        add_extended$(multiply_extended_f$(a.re, b.re), multiply_extended_f$(minus_im, b.im)),
        add_extended$(multiply_extended_f$(a.re, b.im), multiply_extended_f$(a.im, b.re)),
    );
}

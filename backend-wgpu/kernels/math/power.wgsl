// Powers, decimal logarithms and `hypot`. In exp(y ln x) the error of the logarithm grows several hundredfold, so it is
// carried as the unevaluated sum of two floats, high part first. `fma` may round twice in WGSL, so products are split.

const TWO_THIRDS32 = vec2<f32>(0.666666686534881591796875, -1.98682149251302083e-8);
const TWO_THIRDS64 = vec2<f64>(0.66666666666666663, 3.7007434154171883e-17);
const LOG10_E32 = vec2<f32>(0.434294492006301879882812, -1.01030500522316e-8);
const LOG10_E64 = vec2<f64>(0.4342944819032518, 1.098319650216765e-17);

fn exact_sum$(a: f$, b: f$) -> vec2<f$> {
    let x = opaque$(a);
    let y = opaque$(b);
    let total = opaque$(x + y);
    let from_y = opaque$(total - x);
    return vec2(total, opaque$(x - opaque$(total - from_y)) + opaque$(y - from_y));
}

fn upper_half$(x: f$) -> f$ { return float$(bits$(x) & ~((u$(2) << (FRACTION$ / 2u)) - 1)); }

fn pair_sum$(a: vec2<f$>, b: vec2<f$>) -> vec2<f$> {
    let total = exact_sum$(a.x, b.x);
    return exact_sum$(total.x, total.y + a.y + b.y);
}

// The product of the upper halves is exact, and the others are small enough to be rounded.
fn pair_product$(a: vec2<f$>, b: vec2<f$>) -> vec2<f$> {
    let x = upper_half$(a.x);
    let y = upper_half$(b.x);
    let x_rest = opaque$(a.x - x) + a.y;
    let y_rest = opaque$(b.x - y) + b.y;
    return exact_sum$(x * y, x * y_rest + x_rest * b.x);
}

fn pair_log$(a: u$) -> vec2<f$> {
    let x = log_parts$(a);
    let divisor = exact_sum$(2.0, x.excess);
    let rough = upper_half$(x.excess / divisor.x);
    let back = pair_product$(vec2(rough, 0.0), divisor);
    let s = exact_sum$(rough, ratio$(opaque$(x.excess - back.x) - back.y, divisor.x));
    let z = pair_product$(s, s);
    let series = pair_sum$(TWO_THIRDS$, vec2(z.x * atanh_tail$(z.x), 0.0));
    let near_one = pair_sum$(2.0 * s, pair_product$(pair_product$(s, z), series));
    return pair_sum$(exact_sum$(f$(x.power) * LN2_HIGH$, f$(x.power) * LN2_LOW$), near_one);
}

// Computed in pairs of floats, so that powers of ten give whole numbers.
fn log10_f$(a: u$) -> u$ { return logarithm_of$(a, pair_product$(pair_log$(a), LOG10_E$).x); }

fn power_f$(a: u$, b: u$) -> u$ {
    if a == ONE$ || abs_f$(b) == 0 {
        return ONE$;
    }
    // Beyond this, every exponent is even, and overflows or underflows alike.
    let y = clamp_magnitude$(b, 18446744073709551616.0);
    let is_whole = trunc_f$(b) == b;
    if !are_ordered_f$(a, b) || (a > SIGN$ && is_finite_f$(a) && !is_whole) {
        return NAN$;
    }
    let is_odd = is_whole && trunc_f$(bits$(0.5 * y)) != bits$(0.5 * y);
    let z = pair_product$(pair_log$(a), vec2(y, 0.0));
    let regular = exp_value$(exp_parts$(clamp_magnitude$(bits$(z.x), f$(BIAS$)), clamp(z.y, f$(-0.125), f$(0.125))));
    let extreme = select(u$(0), INFINITY$, (abs_f$(a) == 0) == (b >= SIGN$));
    return select(extreme, regular, is_regular_f$(a)) | select(u$(0), a & SIGN$, is_odd);
}

fn hypot_f$(a: u$, b: u$) -> u$ {
    let larger = max(abs_f$(a), abs_f$(b));
    let smaller = min(abs_f$(a), abs_f$(b));
    let x = unpack$(larger);
    let y = unpack$(smaller);
    let other = mantissa$(y) * bitcast<f$>(power_of_two$(max(y.exponent - x.exponent, -60)));
    let regular = scale_f$(bits$(root$(mantissa$(x) * mantissa$(x) + other * other)), x.exponent);
    return select(select(larger, INFINITY$, smaller == INFINITY$), regular, smaller != 0 && larger < INFINITY$);
}

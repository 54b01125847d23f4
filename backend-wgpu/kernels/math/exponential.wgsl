// Exponentials, logarithms and the hyperbolic functions, within a few ulps. WGSL's own have loose bounds, and do not
// exist in double precision. Each reduces its argument exactly and sums a series. Values are bits, as in float.wgsl.

const INVERSE_FACTORIALS = array(
    1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800,
    1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800, 1.0 / 87178291200, 1.0 / 1307674368000, 1.0 / 20922789888000,
    1.0 / 355687428096000, 1.0 / 6402373705728000,
);
const EXP_TERMS32 = 6;
const EXP_TERMS64 = 12;
const LOG_TERMS32 = 4;
const LOG_TERMS64 = 11;

const LN2 = 0.6931471805599453094;
const LOG2_E = 1.4426950408889634074;
// ln 2 in two parts, the first so short that its product with any exponent is exact.
const LN2_HIGH32 = 0.693145751953125;
const LN2_LOW32 = 1.42860682030941723212e-6;
const LN2_HIGH64 = 6.93147180369123816490e-1;
const LN2_LOW64 = 1.90821492927058770002e-10;

fn ratio$(a: f$, b: f$) -> f$ { return bitcast<f$>(divide_f$(bits$(a), bits$(b))); }
fn root$(a: f$) -> f$ { return bitcast<f$>(sqrt_f$(bits$(a))); }

// Whether a function that starts as `x + O(x²)` returns `x` itself.
fn is_tiny_or_nan$(a: u$) -> bool { return abs_f$(a) < power_of_two$(-i32(FRACTION$) - 2) || is_nan_f$(a); }

// `a`, clamped to ±limit.
fn clamp_magnitude$(a: u$, limit: f$) -> f$ { return float$(copysign_f$(min(abs_f$(a), bits$(limit)), a)); }

// `(1 + excess) × 2^power`
struct ExpParts$ {
    excess: f$,
    power: i32,
}

// exp(x + tail)
fn exp_parts$(x: f$, tail: f$) -> ExpParts$ {
    let k = floor(x * LOG2_E + 0.5);
    let r = opaque$(x - k * LN2_HIGH$) + (tail - k * LN2_LOW$);
    var series = f$(0);
    @unroll for (var i = 0u; i < EXP_TERMS$; i++) {
        series = series * r + INVERSE_FACTORIALS[EXP_TERMS$ + 1 - i];
    }
    return ExpParts$(opaque$(r + r * r * series), i32(k));
}

fn exp_value$(e: ExpParts$) -> u$ {
    let factor = bits$(1.0 + e.excess);
    if abs(e.power) < BIAS$ - 1 {
        return factor + power_of_two$(e.power) - ONE$;
    }
    return scale_f$(factor, e.power);
}

// The value minus 1. 2^power must be a normal number.
fn expm1_value$(e: ExpParts$) -> f$ {
    let unit = bitcast<f$>(power_of_two$(e.power));
    return opaque$(unit * e.excess + opaque$(unit - 1.0));
}

fn exp_f$(a: u$) -> u$ { return select(exp_value$(exp_parts$(clamp_magnitude$(a, f$(BIAS$)), 0.0)), a, is_nan_f$(a)); }

fn expm1_f$(a: u$) -> u$ {
    let e = exp_parts$(clamp_magnitude$(a, select(f$(BIAS$), f$(60), a >= SIGN$)), 0.0);
    return select(select(bits$(expm1_value$(e)), exp_value$(e), e.power > 60), a, is_tiny_or_nan$(a));
}

fn sinh_f$(a: u$) -> u$ {
    let e = exp_parts$(clamp_magnitude$(abs_f$(a), f$(BIAS$)), 0.0);
    let t = expm1_value$(ExpParts$(e.excess, min(e.power, 30)));
    let large = exp_value$(ExpParts$(e.excess, e.power - 1));
    let size = select(bits$(0.5 * (t + ratio$(t, t + 1.0))), large, e.power > 30);
    return select(copysign_f$(size, a), a, is_tiny_or_nan$(a));
}

fn cosh_f$(a: u$) -> u$ {
    let e = exp_parts$(clamp_magnitude$(abs_f$(a), f$(BIAS$)), 0.0);
    let half = exp_value$(ExpParts$(e.excess, e.power - 1));
    return select(select(bits$(float$(half) + ratio$(0.25, float$(half))), half, e.power > 30), a, is_nan_f$(a));
}

fn tanh_f$(a: u$) -> u$ {
    let t = expm1_value$(exp_parts$(2.0 * clamp_magnitude$(abs_f$(a), 20.0), 0.0));
    return select(copysign_f$(bits$(ratio$(t, t + 2.0)), a), a, is_tiny_or_nan$(a));
}

// A regular number as `(1 + excess) × 2^power`, with the first factor between √½ and √2.
fn log_parts$(a: u$) -> ExpParts$ {
    let parts = unpack$(a);
    let is_high = mantissa$(parts) > 1.4142135623730951;
    return ExpParts$(opaque$(mantissa$(parts) * select(f$(1), f$(0.5), is_high) - 1.0), parts.exponent + i32(is_high));
}

// 2/5 + 2z/7 + 2z²/9 + …: with s = f / (2 + f) and z = s², ln(1 + f) = 2 atanh s = s (2 + z (2/3 + z × this)).
fn atanh_tail$(z: f$) -> f$ {
    var series = f$(0);
    @unroll for (var i = 0u; i < LOG_TERMS$; i++) {
        series = series * z + 2.0 / (2 * (LOG_TERMS$ - i) + 3);
    }
    return series;
}

// ln(1 + f). Since 2s = f − s f, the error of the quotient reaches only a small correction.
fn log_near_one$(f: f$) -> f$ {
    let s = f / (2.0 + f);
    let z = s * s;
    return f - opaque$(s * (f - z * (2.0 / 3 + z * atanh_tail$(z))));
}

fn natural_log$(a: u$) -> f$ {
    let x = log_parts$(a);
    return opaque$(f$(x.power) * LN2_HIGH$ + opaque$(log_near_one$(x.excess) + f$(x.power) * LN2_LOW$));
}

// A logarithm of `a`: `regular` where that is finite, and otherwise the special value.
fn logarithm_of$(a: u$, regular: f$) -> u$ {
    let special = select(select(a, NAN$, a > SIGN$), SIGN$ | INFINITY$, abs_f$(a) == 0);
    return select(special, bits$(regular), a - 1 < INFINITY$ - 1);
}

fn log_f$(a: u$) -> u$ { return logarithm_of$(a, natural_log$(a)); }

fn log2_f$(a: u$) -> u$ {
    let x = log_parts$(a);
    return logarithm_of$(a, f$(x.power) + log_near_one$(x.excess) * LOG2_E);
}

// The logarithm of the rounded sum, corrected by what the rounding lost.
fn log1p_f$(a: u$) -> u$ {
    let total = opaque$(1.0 + float$(a));
    let lost = (float$(a) - opaque$(total - 1.0)) / total;
    return select(logarithm_of$(bits$(total), natural_log$(bits$(total)) + lost), a, is_tiny_or_nan$(a));
}

// ln(1 + moderate), or ln 2x where x is so large that its square might overflow.
fn inverse_hyperbolic$(size: u$, moderate: f$) -> u$ {
    let is_large = size > power_of_two$(60);
    let logarithm = log1p_f$(select(bits$(moderate), size, is_large));
    return select(logarithm, bits$(float$(logarithm) + LN2), is_large);
}

fn asinh_f$(a: u$) -> u$ {
    let x = float$(abs_f$(a));
    let size = inverse_hyperbolic$(abs_f$(a), x + ratio$(x * x, 1.0 + root$(1.0 + x * x)));
    return select(copysign_f$(size, a), a, is_tiny_or_nan$(a));
}

fn acosh_f$(a: u$) -> u$ {
    let t = opaque$(float$(a) - 1.0);
    return select(inverse_hyperbolic$(a, t + root$(t * (t + 2.0))), NAN$, a < ONE$ || a > INFINITY$);
}

fn atanh_f$(a: u$) -> u$ {
    let x = float$(abs_f$(a));
    let size = bits$(0.5 * float$(log1p_f$(bits$(ratio$(2.0 * x, 1.0 - x)))));
    return select(select(copysign_f$(size, a), NAN$, abs_f$(a) > ONE$), a, is_tiny_or_nan$(a));
}

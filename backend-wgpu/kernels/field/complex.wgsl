// The arithmetic of matrix and FFT kernels, for a T that is a complex float. real.wgsl describes the functions.

alias Real = f$;
alias T = vec2<f$>;

fn from_real(x: Real) -> T { return T(x, 0.0); }
fn from_parts(parts: vec2<Real>) -> T { return parts; }
fn parts_of(a: T) -> vec2<Real> { return a; }
fn conj(a: T) -> T { return T(a.x, -a.y); }
fn times(a: T, b: T) -> T { return T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
fn gradual_times(a: T, b: T) -> T { return from_bits(multiply_c$(bits_of(a), bits_of(b))); }
fn plus_product(total: T, a: T, b: T) -> T { return fma(a.yy, T(-b.y, b.x), fma(a.xx, b, total)); }
fn over_real(a: T, b: Real) -> T { return T(ratio$(a.x, b), ratio$(a.y, b)); }
fn squared_modulus(a: T) -> Real { return a.x * a.x + a.y * a.y; }
fn peak(a: T) -> u$ { return max(abs_f$(bits$(a.x)), abs_f$(bits$(a.y))); }
fn roughly_over(a: T, b: T) -> T { return over(a, b); }
fn not_a_number() -> T { return T(float$(NAN$)); }

fn rescaled(a: T, power: i32) -> T {
    return T(bitcast<Real>(scale_f$(bits$(a.x), power)), bitcast<Real>(scale_f$(bits$(a.y), power)));
}

// Smith's method, which squares nothing. Dividing both by i first makes the divisor's real part the larger.
// The quotient keeps subnormals, as the real one does.
fn over(a: T, b: T) -> T {
    // Halving both keeps the denominator below from overflowing.
    let is_huge = peak(b) >= power_of_two$(BIAS$);
    let z = select(bits_of(a), bits_of(a * 0.5), is_huge);
    let w = select(bits_of(b), bits_of(b * 0.5), is_huge);
    let is_steep = abs_f$(w.y) > abs_f$(w.x);
    let top = select(z, vec2(z.y, negate_f$(z.x)), is_steep);
    let bottom = select(w, vec2(w.y, negate_f$(w.x)), is_steep);
    let slope = bits$(ratio$(bitcast<Real>(bottom.y), bitcast<Real>(bottom.x)));
    let turned = add_c$(top, vec2(multiply_f$(top.y, slope), multiply_f$(top.x, negate_f$(slope))));
    return over_real(from_bits(turned), bitcast<Real>(add_f$(bottom.x, multiply_f$(bottom.y, slope))));
}

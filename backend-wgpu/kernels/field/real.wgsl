// The arithmetic of matrix and FFT kernels, for a T that is a real float. They compute in the hardware's own
// arithmetic, and write `+`, `-` and products with a Real as operators. Only `over` (division) and roots are corrected.

alias Real = f$;
alias T = f$;

fn from_real(x: Real) -> T { return x; }
fn from_parts(parts: vec2<Real>) -> T { return parts.x; }
fn parts_of(a: T) -> vec2<Real> { return vec2(a, 0.0); }
fn conj(a: T) -> T { return a; }
fn times(a: T, b: T) -> T { return a * b; }
fn gradual_times(a: T, b: T) -> T { return bitcast<T>(multiply_f$(bits$(a), bits$(b))); }
fn plus_product(total: T, a: T, b: T) -> T { return fma(a, b, total); }
fn over(a: T, b: T) -> T { return ratio$(a, b); }
fn over_real(a: T, b: Real) -> T { return ratio$(a, b); }
fn squared_modulus(a: T) -> Real { return a * a; }
// The bits of the largest part's magnitude, which order as integers, with NaN on top.
fn peak(a: T) -> u$ { return abs_f$(bits$(a)); }
fn rescaled(a: T, power: i32) -> T { return bitcast<T>(scale_f$(bits$(a), power)); }
fn not_a_number() -> T { return float$(NAN$); }
// The hardware's uncorrected quotient, for estimates.
fn roughly_over(a: T, b: T) -> T { return a / b; }

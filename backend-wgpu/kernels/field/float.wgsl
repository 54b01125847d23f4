// What real and complex floats share.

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

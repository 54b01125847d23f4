// The arithmetic of matrix products, for a T that is a wrapping integer. See real.wgsl and float.wgsl.

alias T = Value;

fn conj(a: T) -> T { return a; }
fn plus(a: T, b: T) -> T { return add_%(a, b); }
fn negated(a: T) -> T { return negate_%(a); }
fn plus_product(total: T, a: T, b: T) -> T { return add_%(total, multiply_%(a, b)); }

// Integers do not underflow.
fn least_size(a: T) -> u32 { return ~0u; }
fn finite_size(a: T) -> u32 { return 0u; }
fn field_as_element(field: u32) -> T { return T(); }
fn element_as_field(a: T) -> u32 { return 255u; }
fn lifted(a: T) -> T { return a; }
fn lowered(a: T, lifts: u32) -> T { return a; }
fn gradual_plus(a: T, b: T) -> T { return plus(a, b); }
fn gradual_plus_product(total: T, a: T, b: T) -> T { return plus_product(total, a, b); }

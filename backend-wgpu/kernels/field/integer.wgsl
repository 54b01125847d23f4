// T as an integer that wraps, with as much of real.wgsl as a matrix product needs.

alias T = Value;

fn conj(a: T) -> T { return a; }
fn plus(a: T, b: T) -> T { return add_%(a, b); }
fn minus(a: T, b: T) -> T { return subtract_%(a, b); }
fn plus_product(total: T, a: T, b: T) -> T { return add_%(total, multiply_%(a, b)); }

// The fold of a product of 64-bit integers, which wraps.

alias State = Wide;

fn lift(value: Value, position: Wide) -> State { return value; }
fn neutral(seen: State) -> State { return Wide(1u, 0u); }
fn combine(a: State, b: State) -> State { return multiply_u64(a, b); }
fn finish(state: State) -> Value { return state; }
fn keep_monotonic(product: State, own: State, last: State, after: State) -> State { return product; }

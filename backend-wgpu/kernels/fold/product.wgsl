// Products.

alias State = Value;

fn one_u64() -> Wide { return Wide(1u, 0u); }
fn one_f$() -> u$ { return ONE$; }
fn one_c$() -> vec2<u$> { return vec2(ONE$, 0); }

fn lift(value: Value, position: Wide) -> State { return value; }
fn neutral(seen: State) -> State { return one_%(); }
fn combine(a: State, b: State) -> State { return multiply_%(a, b); }
fn finish(state: State) -> Value { return state; }

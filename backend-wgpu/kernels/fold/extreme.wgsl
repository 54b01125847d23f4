// The maximum, or with SEEKS_LEAST the minimum. NaN wins.

alias State = Value;

fn beats(a: Value, b: Value) -> bool {
    let is_better = select(less_#(b, a), less_#(a, b), SEEKS_LEAST != 0u);
    return is_better | (!equal_%(a, a) & equal_%(b, b));
}

fn lift(value: Value, position: Wide) -> State { return value; }
fn neutral(seen: State) -> State { return seen; }
fn combine(a: State, b: State) -> State { return select(a, b, beats(b, a)); }
fn finish(state: State) -> Value { return state; }

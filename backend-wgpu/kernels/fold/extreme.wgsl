// The fold of the maximum, or with `args.seeks_least` the minimum. NaN wins.

alias State = Value;

fn beats(a: Value, b: Value) -> bool {
    let is_better = less_#(select(b, a, args.seeks_least != 0u), select(a, b, args.seeks_least != 0u));
    return is_better | (!equal_%(a, a) & equal_%(b, b));
}

fn lift(value: Value, position: Wide) -> State { return value; }
fn neutral(seen: State) -> State { return seen; }
fn combine(a: State, b: State) -> State { return select(a, b, beats(b, a)); }
fn finish(state: State) -> Value { return state; }

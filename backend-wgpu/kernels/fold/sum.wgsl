// Sums. Like every fold, it lifts values to states, combines those, and finishes a state as a result. `neutral` gives
// a state that changes nothing when it is combined with a total that already includes its argument.

alias State = Value;

fn lift(value: Value, position: Wide) -> State { return value; }
fn neutral(seen: State) -> State { return State(); }
fn combine(a: State, b: State) -> State { return add_%(a, b); }
fn finish(state: State) -> Value { return state; }

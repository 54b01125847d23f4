// The fold of a sum. Like every fold, it lifts values to states, combines those, and finishes a state as a result.
// `neutral` gives a state that changes nothing when it is combined with a total that already includes its argument.

alias State = Value;

fn lift(value: Value, position: Wide) -> State { return value; }
fn neutral(seen: State) -> State { return State(); }
fn combine(a: State, b: State) -> State { return add_%(a, b); }
fn finish(state: State) -> Value { return state; }

// Keeps a scan monotonic. `sum` is a carry plus `own`, a running sum within a run that ends in `last`. The next run's
// carry is `after`, which was rounded in another order. So `sum` is clamped to be to `after` as `own` is to `last`:
// below, equal or above. Then sums of non-negative values never fall, nor rise at a zero.
fn keep_monotonic(sum: State, own: State, last: State, after: State) -> State {
    return keep_monotonic_%(sum, own, last, after);
}

fn keep_monotonic_f$(sum: u$, own: u$, last: u$, after: u$) -> u$ {
    let overshoots = (less_f$(own, last) & less_f$(after, sum)) | (less_f$(last, own) & less_f$(sum, after));
    return select(sum, after, overshoots | equal_f$(own, last));
}

fn keep_monotonic_c$(sum: vec2<u$>, own: vec2<u$>, last: vec2<u$>, after: vec2<u$>) -> vec2<u$> {
    return vec2(keep_monotonic_f$(sum.x, own.x, last.x, after.x), keep_monotonic_f$(sum.y, own.y, last.y, after.y));
}

fn keep_monotonic_u$(sum: State, own: State, last: State, after: State) -> State { return sum; }

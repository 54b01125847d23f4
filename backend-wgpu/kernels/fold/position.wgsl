// The fold of `argmax` and `argmin`: the position of the first extreme value, as extreme.wgsl ranks them.

struct State {
    value: Value,
    position: Wide,
}

fn lift(value: Value, position: Wide) -> State { return State(value, position); }
fn finish(state: State) -> Wide { return state.position; }

fn combine(a: State, b: State) -> State {
    let takes_b = beats(b.value, a.value) | (!beats(a.value, b.value) & less_u64(b.position, a.position));
    return State(select(a.value, b.value, takes_b), select(a.position, b.position, takes_b));
}

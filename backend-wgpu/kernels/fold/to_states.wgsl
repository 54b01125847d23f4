// For a level of a fold whose states go on to a later one.

fn finish(state: State) -> State { return state; }

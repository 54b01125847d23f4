// For a level of a fold that reads the states of an earlier one.

fn lift(state: State, position: Wide) -> State { return state; }

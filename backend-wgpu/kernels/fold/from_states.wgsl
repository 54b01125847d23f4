// Overrides `lift` for a level of a fold that reads the states of an earlier level.

fn lift(state: State, position: Wide) -> State { return state; }

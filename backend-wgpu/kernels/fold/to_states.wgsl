// Overrides `finish` for a level of a fold whose states go on to a later level.

fn finish(state: State) -> State { return state; }

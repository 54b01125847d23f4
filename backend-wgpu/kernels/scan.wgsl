// One level of a running fold along the middle axis of `data`, in place. A thread owns a run of RUN elements.
//
// `total_runs` folds each run. Once those totals are scanned by the next level, `scan_runs` adds to each element the
// carry of its run. No workgroup ever waits for another, and the error grows with the number of levels.

const THREADS = 256u;

// The running folds within one run. Past the end of the axis, the last one is repeated.
fn scan_within(at: vec3<u32>) -> array<State, RUN> {
    var states: array<State, RUN>;
    @unroll for (var i = 0u; i < RUN; i++) {
        states[i] = lift(data(at.x, min(at.y * RUN + i, args.len - 1u), at.z), Wide());
    }
    @unroll for (var i = 1u; i < RUN; i++) {
        if at.y * RUN + i < args.len {
            states[i] = combine(states[i - 1u], states[i]);
        } else {
            states[i] = states[i - 1u];
        }
    }
    return states;
}

fn store_run(at: vec3<u32>, states: array<State, RUN>) {
    @unroll for (var i = 0u; i < RUN; i++) {
        if at.y * RUN + i < args.len {
            set_data(at.x, at.y * RUN + i, at.z, finish(states[i]));
        }
    }
}

fn scan_lone_runs() {
    let at = own_index(args.runs, args.inner);
    if own_item() < args.items {
        store_run(at, scan_within(at));
    }
}

fn total_runs() {
    let at = own_index(args.runs, args.inner);
    if own_item() < args.items {
        set_totals(at.x, at.y, at.z, scan_within(at)[RUN - 1u]);
    }
}

fn scan_runs() {
    let at = own_index(args.runs, args.inner);
    if own_item() >= args.items {
        return;
    }
    var states = scan_within(at);
    if at.y > 0u || args.continues != 0u {
        let before = carries(at.x, at.y, at.z);
        let after = totals(at.x, at.y, at.z);
        @unroll for (var i = 0u; i < RUN; i++) {
            states[i] = keep_monotonic(combine(before, states[i]), states[i], states[RUN - 1u], after);
        }
    }
    store_run(at, states);
}

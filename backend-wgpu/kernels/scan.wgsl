// One level of a running fold along the middle axis of `data`, in place. A thread owns a run of RUN elements.
//
// `total_runs` folds each run. Once those totals are scanned in their turn, `scan_runs` adds to each element what came
// before its run. No workgroup ever waits for another, and the error grows with the number of levels.

const THREADS = 256u;

fn total_runs() {
    let at = own_index(args.runs, args.inner);
    if own_item() >= args.items {
        return;
    }
    var total = lift(data(at.x, at.y * RUN, at.z), Wide());
    for (var i = at.y * RUN + 1u; i < min((at.y + 1u) * RUN, args.len); i++) {
        total = combine(total, lift(data(at.x, i, at.z), Wide()));
    }
    set_totals(at.x, at.y, at.z, total);
}

fn scan_runs() {
    let at = own_index(args.runs, args.inner);
    if own_item() >= args.items {
        return;
    }
    var running: State;
    for (var i = at.y * RUN; i < min((at.y + 1u) * RUN, args.len); i++) {
        let next = lift(data(at.x, i, at.z), Wide());
        if i == at.y * RUN {
            running = next;
        } else {
            running = combine(running, next);
        }
        var result = running;
        if at.y > 0u || args.continues != 0u {
            result = combine(carries(at.x, at.y, at.z), running);
        }
        set_data(at.x, i, at.z, finish(result));
    }
}

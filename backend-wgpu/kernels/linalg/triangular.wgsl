// The leaf of a recursive triangular solve, by substitution in place. A thread owns one right-hand side.

const THREADS = 64u;

fn substitute() {
    let at = own_index(1u, args.sides);
    if own_item() >= args.items {
        return;
    }
    let is_upper = args.is_upper != 0u;
    for (var done = 0u; done < args.n; done++) {
        let i = select(done, args.n - 1u - done, is_upper);
        let first = select(0u, i + 1u, is_upper);
        var rest = x(at.x, i, at.z);
        for (var j = first; j < first + done; j++) {
            rest = gradual_plus_product(rest, -a(at.x, i, j), x(at.x, j, at.z));
        }
        if args.is_unit == 0u {
            rest = over(rest, a(at.x, i, i));
        }
        set_x(at.x, i, at.z, rest);
    }
}

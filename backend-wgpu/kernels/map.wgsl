// Evaluates an expression. A thread owns one pack of WIDTH results, and reads all its inputs before it writes any.
// The host prints `fetch` and `evaluate`, and `out` is operand OUT.

const THREADS = 256u;

fn map() {
    if own_item() >= args.items {
        return;
    }
    let place = along_leading(own_item());
    let inputs = fetch(place);
    var results: array<Evaluated, WIDTH>;
    @unroll for (var i = 0u; i < WIDTH; i++) {
        results[i] = evaluate(inputs[i], within_pack(place, i).position);
    }
    store_pack_out(offset_of(place, OUT), spacing_of(OUT), results);
}

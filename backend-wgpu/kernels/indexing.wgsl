// Gathers and scatters. A thread owns one index. The operands are `indexed`, `indices` and `plain`, in that order.
//
// An indexed axis may be longer than a binding. A dispatch sees `args.count` positions of it, from `first`, and leaves
// the other indices to other dispatches.

const THREADS = 256u;

// The offset in `indexed` that an index points to, if this dispatch sees that position.
struct Lookup {
    is_seen: bool,
    offset: u32,
}

fn look_up(place: Place, index: Wide) -> Lookup {
    let within = subtract_u64(index, Wide(args.first_low, args.first_high));
    return Lookup(less_u64(within, Wide(args.count, 0u)), offset_of(place, 0u) + within.x * args.stride);
}

fn gather() {
    if own_item() >= args.items {
        return;
    }
    let place = along_leading(own_item());
    let index = load_indices(offset_of(place, 1u));
    let lookup = look_up(place, index);
    if lookup.is_seen {
        store_plain(offset_of(place, 2u), load_indexed(lookup.offset));
    } else if !less_u64(index, Wide(args.len_low, args.len_high)) {
        store_plain(offset_of(place, 2u), Value());
    }
}

fn scatter() {
    if own_item() >= args.items {
        return;
    }
    let place = along_leading(own_item());
    let lookup = look_up(place, load_indices(offset_of(place, 1u)));
    if lookup.is_seen {
        store_indexed(lookup.offset, load_plain(offset_of(place, 2u)));
    }
}

// Finds the elements of up to eight strided operands of one shape.
//
// `args.axes` has three rows for each axis: its length and its 64-bit step in row-major position, and then the strides
// of the operands. The LEADING axes come first, then the TRAILING ones, and last the axis within a pack of WIDTH.

// One position in all operands.
struct Place {
    // The offsets of operands 0 to 3, and of 4 to 7, in elements from each operand's first.
    low: vec4<u32>,
    high: vec4<u32>,
    position: Wide,
}

fn origin() -> Place {
    return Place(vec4(0u), vec4(0u), Wide(args.position_low, args.position_high));
}

fn offset_of(place: Place, operand: u32) -> u32 {
    return select(place.low, place.high, operand >= 4u)[operand % 4u];
}

fn moved(place: Place, axis: u32, steps: u32) -> Place {
    return Place(
        place.low + steps * args.axes[3u * axis + 1u],
        place.high + steps * args.axes[3u * axis + 2u],
        add_u64(place.position, multiply_u64(Wide(steps, 0u), args.axes[3u * axis].zw)),
    );
}

// Moves along one axis by its digit of `rest`, and takes that digit off. The outermost takes all that is left.
fn moved_by_digit(place: Place, axis: u32, rest: ptr<function, u32>, is_outermost: bool) -> Place {
    let len = args.axes[3u * axis].x;
    let outer = select(*rest / len, 0u, is_outermost);
    let digit = *rest - outer * len;
    *rest = outer;
    return moved(place, axis, digit);
}

fn along_leading(index: u32) -> Place {
    var place = origin();
    var rest = index;
    @unroll for (var i = 0u; i < LEADING; i++) {
        place = moved_by_digit(place, LEADING - 1u - i, &rest, i == LEADING - 1u);
    }
    return place;
}

fn along_trailing(start: Place, index: u32) -> Place {
    var place = start;
    var rest = index;
    @unroll for (var i = 0u; i < TRAILING; i++) {
        place = moved_by_digit(place, LEADING + TRAILING - 1u - i, &rest, i == TRAILING - 1u);
    }
    return place;
}

fn within_pack(place: Place, index: u32) -> Place {
    return moved(place, LEADING + TRAILING, index);
}

// The distance between neighbours in a pack.
fn spacing_of(operand: u32) -> u32 {
    return offset_of(within_pack(Place(), 1u), operand);
}

// Integer arithmetic as NumPy defines it. A value is its bits: `u32` up to 32, and a pair of words for 64, so that
// indices and sums work on adapters without 64-bit integers. Functions for `u32` and `u64` also serve the signed
// types wherever the sign makes no difference.

// The low word, then the high one.
alias Wide = vec2<u32>;

fn is_negative_i32(a: u32) -> bool { return a >= 0x80000000u; }
fn is_negative_i64(a: Wide) -> bool { return a.y >= 0x80000000u; }
fn is_zero_u64(a: Wide) -> bool { return (a.x | a.y) == 0u; }
fn extend_i32(a: u32) -> Wide { return Wide(a, select(0u, ~0u, is_negative_i32(a))); }

fn equal_u32(a: u32, b: u32) -> bool { return a == b; }
fn equal_u64(a: Wide, b: Wide) -> bool { return all(a == b); }
fn less_u32(a: u32, b: u32) -> bool { return a < b; }
fn less_i32(a: u32, b: u32) -> bool { return bitcast<i32>(a) < bitcast<i32>(b); }
fn less_u64(a: Wide, b: Wide) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn less_i64(a: Wide, b: Wide) -> bool { return select(less_i32(a.y, b.y), a.x < b.x, a.y == b.y); }

fn add_u32(a: u32, b: u32) -> u32 { return a + b; }
fn subtract_u32(a: u32, b: u32) -> u32 { return a - b; }
fn negate_u32(a: u32) -> u32 { return 0u - a; }
fn abs_i32(a: u32) -> u32 { return select(a, 0u - a, is_negative_i32(a)); }
fn multiply_u32(a: u32, b: u32) -> u32 { return a * b; }

fn add_u64(a: Wide, b: Wide) -> Wide { return Wide(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }
fn subtract_u64(a: Wide, b: Wide) -> Wide { return Wide(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn negate_u64(a: Wide) -> Wide { return subtract_u64(Wide(), a); }
fn abs_i64(a: Wide) -> Wide { return select(a, negate_u64(a), is_negative_i64(a)); }

fn multiply_u64(a: Wide, b: Wide) -> Wide {
    return Wide(a.x * b.x, high_product32(a.x, b.x) + a.x * b.y + a.y * b.x);
}

// The upper half of the full product, from half words.
fn high_product$(a: u$, b: u$) -> u$ {
    const HALF = $u / 2u;
    let mask = (u$(1) << HALF) - 1;
    let inner = (a >> HALF) * (b & mask) + (((a & mask) * (b & mask)) >> HALF);
    let outer = (a & mask) * (b >> HALF) + (inner & mask);
    return (a >> HALF) * (b >> HALF) + (inner >> HALF) + (outer >> HALF);
}

fn shift_left_u32(a: u32, count: u32) -> u32 { return select(0u, a << (count & 31u), count < 32u); }
fn shift_right_u32(a: u32, count: u32) -> u32 { return select(0u, a >> (count & 31u), count < 32u); }
fn shift_right_i32(a: u32, count: u32) -> u32 { return bitcast<u32>(bitcast<i32>(a) >> min(count, 31u)); }

// A negative count wraps around to a large one, which leaves nothing.
fn shift_left_u64(a: Wide, count: Wide) -> Wide {
    let n = select(64u, min(count.x, 64u), count.y == 0u);
    return Wide(
        shift_left_u32(a.x, n),
        shift_left_u32(a.y, n) | shift_right_u32(a.x, 32u - n) | shift_left_u32(a.x, n - 32u),
    );
}

fn shift_right_u64(a: Wide, count: Wide) -> Wide {
    let n = select(64u, min(count.x, 64u), count.y == 0u);
    return Wide(
        shift_right_u32(a.x, n) | shift_left_u32(a.y, 32u - n) | shift_right_u32(a.y, n - 32u),
        shift_right_u32(a.y, n),
    );
}

fn shift_right_i64(a: Wide, count: Wide) -> Wide {
    let signs = Wide(shift_right_i32(a.y, 31u));
    return shift_right_u64(a ^ signs, count) ^ signs;
}

fn leading_zeros_u64(a: Wide) -> u32 {
    return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u);
}

fn divide_u32(a: u32, b: u32) -> u32 { return select(a / max(b, 1u), 0u, b == 0u); }
fn remainder_u32(a: u32, b: u32) -> u32 { return a % max(b, 1u); }
fn remainder_i32(a: u32, b: u32) -> u32 { return select(a - divide_i32(a, b) * b, 0u, b == 0u); }

fn divide_i32(a: u32, b: u32) -> u32 {
    let differ = is_negative_i32(a ^ b);
    let size = divide_u32(abs_i32(a) + select(0u, abs_i32(b) - 1u, differ), abs_i32(b));
    return select(size, 0u - size, differ);
}

// Long division, one bit of the quotient at a time.
fn divide_u64(a: Wide, b: Wide) -> Wide {
    if (a.y | b.y) == 0u || is_zero_u64(b) {
        return Wide(divide_u32(a.x, b.x), 0u);
    }
    let excess = i32(leading_zeros_u64(b)) - i32(leading_zeros_u64(a));
    var divisor = shift_left_u64(b, Wide(u32(max(excess, 0)), 0u));
    var rest = a;
    var whole = Wide();
    for (var bit = excess; bit >= 0; bit--) {
        let goes = !less_u64(rest, divisor);
        rest = select(rest, subtract_u64(rest, divisor), goes);
        whole = add_u64(whole, whole) | Wide(u32(goes), 0u);
        divisor = Wide((divisor.x >> 1u) | (divisor.y << 31u), divisor.y >> 1u);
    }
    return whole;
}

fn divide_i64(a: Wide, b: Wide) -> Wide {
    let differ = is_negative_i64(a ^ b);
    let size = divide_u64(add_u64(abs_i64(a), select(Wide(), add_u64(abs_i64(b), Wide(~0u)), differ)), abs_i64(b));
    return select(size, negate_u64(size), differ);
}

fn remainder_u64(a: Wide, b: Wide) -> Wide {
    return select(subtract_u64(a, multiply_u64(divide_u64(a, b), b)), Wide(), is_zero_u64(b));
}

fn remainder_i64(a: Wide, b: Wide) -> Wide {
    return select(subtract_u64(a, multiply_u64(divide_i64(a, b), b)), Wide(), is_zero_u64(b));
}

fn power_u32(base: u32, exponent: u32) -> u32 {
    var result = 1u;
    var square = base;
    for (var rest = exponent; rest != 0u; rest >>= 1u) {
        result *= select(1u, square, (rest & 1u) != 0u);
        square *= square;
    }
    return result;
}

fn power_u64(base: Wide, exponent: Wide) -> Wide {
    var result = Wide(1u, 0u);
    var square = base;
    for (var rest = exponent; !is_zero_u64(rest); rest = shift_right_u64(rest, Wide(1u, 0u))) {
        result = select(result, multiply_u64(result, square), (rest.x & 1u) != 0u);
        square = multiply_u64(square, square);
    }
    return result;
}

fn power_i32(base: u32, exponent: u32) -> u32 {
    return select(power_u32(base, exponent), 0u, is_negative_i32(exponent) && abs_i32(base) != 1u);
}

fn power_i64(base: Wide, exponent: Wide) -> Wide {
    return select(power_u64(base, exponent), Wide(), is_negative_i64(exponent) && any(abs_i64(base) != Wide(1u, 0u)));
}

const THREEFRY_ROTATIONS = array(13u, 15u, 26u, 6u, 17u, 29u, 16u, 24u);

fn threefry_u64(key: Wide, counter: Wide) -> Wide {
    let keys = vec3(key, 0x1bd11bdau ^ key.x ^ key.y);
    var x = counter + key;
    @unroll for (var block = 0u; block < 3; block++) {
        @unroll for (var i = 0u; i < 4; i++) {
            x = threefry_round(x, THREEFRY_ROTATIONS[block % 2 * 4 + i]);
        }
        x += Wide(keys[(block + 1) % 3], keys[(block + 2) % 3] + block + 1);
    }
    return threefry_round(x, THREEFRY_ROTATIONS[4]);
}

fn threefry_round(x: Wide, rotation: u32) -> Wide {
    return Wide(x.x + x.y, ((x.y << rotation) | (x.y >> (32u - rotation))) ^ (x.x + x.y));
}

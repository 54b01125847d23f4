// Forward transforms of a few points, in registers. An inverse transform is a forward one with the real and imaginary
// parts exchanged before and after.

fn swap_parts_if(z: T, is_inverse: u32) -> T { return select(z, z.yx, is_inverse != 0u); }
fn times_minus_i(z: T) -> T { return T(z.y, -z.x); }

// The hardware may flush subnormals. That matters only if all the points that go into a result are tiny. Those are
// scaled up to units of the smallest subnormal, and their results scaled back down. `all_bits` is the OR of their bits.
fn or_of_parts(z: T) -> u$ { return bits_of(z).x | bits_of(z).y; }
fn are_tiny(all_bits: u$) -> bool { return (all_bits & LARGE$) == 0 && abs_f$(all_bits) != 0; }
fn scaled_up(z: T) -> T { return T(float$(to_subnormal_units$(bits$(z.x))), float$(to_subnormal_units$(bits$(z.y)))); }
fn scaled_down(z: T) -> T {
    return from_bits(vec2(from_subnormal_units$(bits$(z.x)), from_subnormal_units$(bits$(z.y))));
}
fn scaled_up_if(is_tiny: bool, z: T) -> T { if is_tiny { return scaled_up(z); } return z; }
fn scaled_down_if(is_tiny: bool, z: T) -> T { if is_tiny { return scaled_down(z); } return z; }

fn dft2(v: array<T, 2>) -> array<T, 2> { return array(v[0] + v[1], v[0] - v[1]); }

fn dft4(v: array<T, 4>) -> array<T, 4> {
    let even = dft2(array(v[0], v[2]));
    let odd = dft2(array(v[1], v[3]));
    return array(even[0] + odd[0], even[1] + times_minus_i(odd[1]), even[0] - odd[0], even[1] - times_minus_i(odd[1]));
}

// cos(2πk/16). The sine is four steps behind.
const COSINES = array(
    1.0, 0.92387953251128675613, 0.70710678118654752440, 0.38268343236508977173,
    0.0, -0.38268343236508977173, -0.70710678118654752440, -0.92387953251128675613,
    -1.0, -0.92387953251128675613, -0.70710678118654752440, -0.38268343236508977173,
    0.0, 0.38268343236508977173,
);

fn dft16(v: array<T, 16>) -> array<T, 16> {
    var inner: array<array<T, 4>, 4>;
    @unroll for (var i = 0u; i < 4; i++) {
        let column = dft4(array(v[i], v[i + 4], v[i + 8], v[i + 12]));
        @unroll for (var k = 0u; k < 4; k++) {
            inner[k][i] = select(times(column[k], T(COSINES[i * k], COSINES[i * k + 4])), column[k], i * k == 0);
        }
    }
    var result: array<T, 16>;
    @unroll for (var k = 0u; k < 4; k++) {
        let row = dft4(inner[k]);
        @unroll for (var i = 0u; i < 4; i++) {
            result[k + 4 * i] = row[i];
        }
    }
    return result;
}

// The defining sum, for an odd prime RADIX that divides the length of `roots`.
fn dft_odd(v: array<T, RADIX>) -> array<T, RADIX> {
    var result: array<T, RADIX>;
    @unroll for (var k = 0u; k < RADIX; k++) {
        result[k] = v[0];
        @unroll for (var i = 1u; i < RADIX; i++) {
            result[k] = plus_product(result[k], v[i], load_roots(i * k % RADIX * (args.n / RADIX)));
        }
    }
    return result;
}

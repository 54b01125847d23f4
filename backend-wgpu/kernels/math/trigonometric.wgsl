// Trigonometric functions within a few ulps, for arguments of any size. WGSL promises its own only 11 bits, and only
// within ±π. Arguments are reduced in integers, by Payne and Hanek's method. Values are bits, as in float.wgsl.

const PI = 3.14159265358979323846;
const SINE_TERMS32 = 4;
const SINE_TERMS64 = 8;
const ATAN_TERMS32 = 9;
const ATAN_TERMS64 = 20;
// The words of 2/π that matter to one argument, however near it lies to a multiple of π/2.
const LIMBS32 = 3;
const LIMBS64 = 6;
// The number of words at which those limbs can start.
const FIRST_WORDS32 = 6;
const FIRST_WORDS64 = 33;

// 64 zeros, and then the bits of 2/π.
const TWO_OVER_PI = array(
    0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
    0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu,
    0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu,
    0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du,
    0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu,
);

// `quadrant × π/2 + rest`, with the rest within ±π/4.
struct Angle$ {
    quadrant: u32,
    rest: f$,
}

// Reduces the magnitude of `a`.
fn reduce_angle$(a: u$) -> Angle$ {
    if abs_f$(a) <= bits$(f$(PI / 4)) {
        return Angle$(0u, float$(abs_f$(a)));
    }
    // Earlier bits of 2/π only add whole turns. Limb 0 is the lowest.
    let parts = unpack$(a);
    let start = u32(parts.exponent - i32(FRACTION$) + 62);
    // Selections, since an index that is not constant would move the whole table to each thread's memory.
    var words: array<u32, LIMBS$ + 1>;
    @unroll for (var first = 0u; first < FIRST_WORDS$; first++) {
        @unroll for (var i = 0u; i < LIMBS$ + 1; i++) {
            words[i] = select(words[i], TWO_OVER_PI[first + LIMBS$ - i], start / 32u == first);
        }
    }
    let factor = to_wide$(parts.significand);
    var product: array<u32, LIMBS$>;
    var carry = Wide();
    @unroll for (var i = 0u; i < LIMBS$; i++) {
        let limb = (words[i + 1] << (start % 32u)) | shift_right_u32(words[i], 32u - start % 32u);
        let low = add_u64(Wide(factor.x * limb, high_product32(factor.x, limb)), Wide(carry.x, 0u));
        product[i] = low.x;
        carry = add_u64(multiply_u64(Wide(factor.y, 0u), Wide(limb, 0u)), Wide(carry.y, 0u));
        carry = add_u64(carry, Wide(low.y, 0u));
    }
    // The top two bits count quadrants. Past half of one, the rest is measured back from the next.
    let top = product[LIMBS$ - 1];
    let flip = shift_right_i32(top << 2u, 31u);
    var fraction = f$(0);
    @unroll for (var i = 0u; i < LIMBS$; i++) {
        let limb = (product[i] ^ flip) & select(~0u, 0x3fffffffu, i == LIMBS$ - 1);
        fraction = fraction * (1.0 / 4294967296) + f$(limb);
    }
    return Angle$((top >> 30u) - flip, select(fraction, -fraction, flip != 0u) * (PI / 2 / 1073741824));
}

// The cosine and the sine.
fn cos_sin$(angle: Angle$) -> vec2<f$> {
    let x = opaque$(angle.rest);
    let z = x * x;
    var series = vec2<f$>();
    @unroll for (var i = 0u; i < SINE_TERMS$; i++) {
        const ORDER = 2 * (SINE_TERMS$ - i) + 1;
        series = vec2<f$>(INVERSE_FACTORIALS[ORDER + 1], INVERSE_FACTORIALS[ORDER]) - series * z;
    }
    let near = vec2(1.0 - opaque$(z * (0.5 - z * series.x)), x - opaque$(x * z * series.y));
    let turned = select(near, vec2(-near.y, near.x), (angle.quadrant & 1u) != 0u);
    return select(turned, -turned, (angle.quadrant & 2u) != 0u);
}

// Extends a function of the magnitude to an odd one.
fn odd_in$(a: u$, value: f$) -> u$ {
    return select(select(NAN$, bits$(value) ^ (a & SIGN$), is_finite_f$(a)), a, is_tiny_or_nan$(a));
}

fn cos_f$(a: u$) -> u$ { return select(NAN$, bits$(cos_sin$(reduce_angle$(a)).x), is_finite_f$(a)); }
fn sin_f$(a: u$) -> u$ { return odd_in$(a, cos_sin$(reduce_angle$(a)).y); }

fn tan_f$(a: u$) -> u$ {
    let point = cos_sin$(reduce_angle$(a));
    return odd_in$(a, ratio$(point.y, point.x));
}

// The series, around the nearest of 0, π/4 and π/2.
fn atan_f$(a: u$) -> u$ {
    let t = clamp_magnitude$(abs_f$(a), 1e30);
    let middle = select(vec3(t, 1.0, 0.0), vec3(t - 1.0, t + 1.0, PI / 4), t > 0.41421356237309503);
    let choice = select(middle, vec3(-1.0, t, PI / 2), t > 2.414213562373095);
    let x = ratio$(choice.x, choice.y);
    var series = f$(0);
    @unroll for (var i = 0u; i < ATAN_TERMS$; i++) {
        series = 1.0 / (2 * (ATAN_TERMS$ - i) + 1) - series * (x * x);
    }
    return select(copysign_f$(bits$(choice.z + opaque$(x - x * (x * x) * series)), a), a, is_tiny_or_nan$(a));
}

fn atan2_f$(y: u$, x: u$) -> u$ {
    let slope = select(divide_f$(abs_f$(y), abs_f$(x)), ONE$, abs_f$(y) == abs_f$(x));
    let angle = atan_f$(select(slope, u$(0), abs_f$(y) == 0));
    return select(NAN$, copysign_f$(select(angle, bits$(PI - float$(angle)), x >= SIGN$), y), are_ordered_f$(x, y));
}

// √(1 − a²)
fn unit_complement$(a: u$) -> u$ {
    return select(bits$(root$(opaque$(1.0 - float$(a)) * opaque$(1.0 + float$(a)))), NAN$, abs_f$(a) > ONE$);
}

fn asin_f$(a: u$) -> u$ { return atan2_f$(a, unit_complement$(a)); }
fn acos_f$(a: u$) -> u$ { return atan2_f$(unit_complement$(a), a); }

// Roundings to whole numbers, and conversions as Rust's `as` does them: to the nearest float, and saturating to
// integers, with NaN as 0. Values are bits, as in float.wgsl.

// A float that has the floor and ceiling of `a`, but is never flushed to zero.
fn unflushed$(a: u$) -> f$ { return float$(select(a, a | HIDDEN$, abs_f$(a) - 1 < HIDDEN$)); }

// Large numbers are whole already, and a zero keeps the sign of what it came from.
fn whole_like$(a: u$, rounded: f$) -> u$ {
    return select(a, copysign_f$(bits$(rounded), a), abs_f$(a) < power_of_two$(i32(FRACTION$)));
}

fn floor_f$(a: u$) -> u$ { return whole_like$(a, floor(unflushed$(a))); }
fn ceil_f$(a: u$) -> u$ { return whole_like$(a, ceil(unflushed$(a))); }
fn trunc_f$(a: u$) -> u$ { return whole_like$(a, floor(float$(abs_f$(a)))); }

// The sum has no bits for a fraction, so the addition rounds it, with ties to even.
fn round_f$(a: u$) -> u$ {
    let unit = bitcast<f$>(power_of_two$(i32(FRACTION$)));
    return whole_like$(a, opaque$(float$(abs_f$(a)) + unit) - unit);
}

fn f32_from_u64(a: Wide) -> u32 {
    let shift = 32u - countLeadingZeros(a.y);
    let word = shift_right_u64(a, Wide(shift, 0u)).x | min(shift_left_u32(a.x, 32u - shift), 1u);
    return select(nearest32(word, i32(shift)), 0u, word == 0u);
}

fn f64_from_u64(a: Wide) -> u64 { return select(nearest64(from_wide64(a), 0), u64(0), is_zero_u64(a)); }
fn f$_from_i64(a: Wide) -> u$ { return f$_from_u64(abs_i64(a)) | select(u$(0), SIGN$, is_negative_i64(a)); }
fn f$_from_u32(a: u32) -> u$ { return bits$(f$(a)); }
fn f$_from_i32(a: u32) -> u$ { return bits$(f$(bitcast<i32>(a))); }

fn f64_from_f32(a: u32) -> u64 {
    let parts = unpack32(a);
    let regular = power_of_two64(parts.exponent) | (u64(parts.significand - HIDDEN32) << 29u);
    let special = select(INFINITY64 | (u64(a & (HIDDEN32 - 1u)) << 29u), u64(0), abs_f32(a) == 0u);
    return select(special, regular, is_regular_f32(a)) | (u64(a & SIGN32) << 32u);
}

fn f32_from_f64(a: u64) -> u32 {
    let parts = unpack64(a);
    let halves = to_wide64(parts.significand << 11u);
    let regular = nearest32(halves.y | min(halves.x, 1u), parts.exponent - 31);
    let special = select(select(INFINITY32, NAN32, is_nan_f64(a)), 0u, abs_f64(a) == 0);
    return select(special, regular, is_regular_f64(a)) | (to_wide64(a).y & SIGN32);
}

// The whole part of the magnitude, up to `limit`.
fn whole_size$(a: u$, limit: Wide) -> Wide {
    let exponent = i32(abs_f$(a) >> FRACTION$) - BIAS$;
    let aligned = shift_left_u64(to_wide$((a & (HIDDEN$ - 1)) | HIDDEN$), Wide(63u - FRACTION$, 0u));
    let size = shift_right_u64(aligned, Wide(u32(63 - exponent), 0u));
    return select(select(size, limit, exponent > 63 || less_u64(limit, size)), Wide(), is_nan_f$(a));
}

fn saturate_signed$(a: u$, largest: Wide) -> Wide {
    let size = whole_size$(a, add_u64(largest, Wide(u32(a >= SIGN$), 0u)));
    return select(size, negate_u64(size), a >= SIGN$);
}

fn saturate_unsigned$(a: u$, largest: Wide) -> Wide { return select(whole_size$(a, largest), Wide(), a >= SIGN$); }

fn u8_from_f$(a: u$) -> u32 { return saturate_unsigned$(a, Wide(0xffu, 0u)).x; }
fn u32_from_f$(a: u$) -> u32 { return saturate_unsigned$(a, Wide(~0u, 0u)).x; }
fn u64_from_f$(a: u$) -> Wide { return saturate_unsigned$(a, Wide(~0u)); }
fn i32_from_f$(a: u$) -> u32 { return saturate_signed$(a, Wide(0x7fffffffu, 0u)).x; }
fn i64_from_f$(a: u$) -> Wide { return saturate_signed$(a, Wide(~0u, 0x7fffffffu)); }

// The dtypes that are only stored, to and from those in which they are computed. WGSL's own conversions of halves may
// round either way and flush subnormals.

fn i32_from_i8(a: u32) -> u32 { return (a ^ 0x80u) - 0x80u; }
fn i32_from_i16(a: u32) -> u32 { return (a ^ 0x8000u) - 0x8000u; }
fn f32_from_bf16(a: u32) -> u32 { return a << 16u; }
fn bf16_from_f32(a: u32) -> u32 { return select(shift_to_nearest(a, 16u), 0x7fc0u, is_nan_f32(a)); }

// The difference between the biases of `f32` and `f16`.
const REBIAS16 = 112u;

fn f32_from_f16(a: u32) -> u32 {
    let size = a & 0x7fffu;
    let normal = (size << 13u) + (select(REBIAS16, 2u * REBIAS16, size >= 0x7c00u) << FRACTION32);
    return select(normal, bits32(f32(size) * 0x1p-24f), size < 0x400u) | ((a & 0x8000u) << 16u);
}

fn f16_from_f32(a: u32) -> u32 {
    let size = abs_f32(a);
    let exponent = size >> FRACTION32;
    let normal = shift_to_nearest(size - (REBIAS16 << FRACTION32), 13u);
    let subnormal = shift_to_nearest((size & (HIDDEN32 - 1u)) | HIDDEN32, clamp(REBIAS16 + 14u - exponent, 14u, 25u));
    let rounded = select(subnormal, min(normal, 0x7c00u), exponent > REBIAS16);
    return select(rounded, 0x7e00u, is_nan_f32(a)) | ((a >> 16u) & 0x8000u);
}

// `a / 2^count`, with ties to even.
fn shift_to_nearest(a: u32, count: u32) -> u32 {
    return (a + (1u << (count - 1u)) - 1u + ((a >> count) & 1u)) >> count;
}

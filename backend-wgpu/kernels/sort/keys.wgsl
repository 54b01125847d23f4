// The unsigned key by which a value sorts, in the direction that `args.descends` gives. Both zeros have one key, and
// every NaN has the last.

fn directed(key: Wide) -> Wide { return key ^ Wide(0u - args.descends); }

fn key_u32(a: u32) -> Wide { return Wide(directed(Wide(a)).x, 0u); }
fn key_i8(a: u32) -> Wide { return key_u32(a ^ 0x80u); }
fn key_i16(a: u32) -> Wide { return key_u32(a ^ 0x8000u); }
fn key_i32(a: u32) -> Wide { return key_u32(a ^ 0x80000000u); }
fn key_u64(a: Wide) -> Wide { return directed(a); }
fn key_i64(a: Wide) -> Wide { return directed(a ^ Wide(0u, 0x80000000u)); }
fn key_f16(a: u32) -> Wide { return key_of_half(a, 0x7c00u); }
fn key_bf16(a: u32) -> Wide { return key_of_half(a, 0x7f80u); }
fn key_f32(a: u32) -> Wide { return select(key_u32(ordinal_f32(a)), Wide(~0u, 0u), is_nan_f32(a)); }
fn key_f64(a: u64) -> Wide { return select(directed(to_wide64(ordinal_f64(a))), Wide(~0u), is_nan_f64(a)); }

fn key_of_half(a: u32, infinity: u32) -> Wide {
    return select(key_u32(ordinal_f32(a << 16u) >> 16u), Wide(~0u, 0u), (a & 0x7fffu) > infinity);
}

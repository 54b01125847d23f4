// Accessors for aligned packs of four words, each moved by one 16-byte access.

fn load_pack_NAME(at: u32, spacing: u32) -> array<u32, 4> {
    let quad = NAME_data[(args.NAME.w + at) / 4u];
    return array(quad.x, quad.y, quad.z, quad.w);
}

fn store_pack_NAME(at: u32, spacing: u32, values: array<u32, 4>) {
    NAME_data[(args.NAME.w + at) / 4u] = vec4(values[0], values[1], values[2], values[3]);
}

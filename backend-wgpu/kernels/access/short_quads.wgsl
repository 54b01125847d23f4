// Accessors for aligned packs of four 16-bit elements. A thread owns both words, so it needs no atomics.

fn load_pack_NAME(at: u32, spacing: u32) -> array<u32, 4> {
    let words = NAME_data[(args.NAME.w + at) / 4u];
    return array(words.x & 0xffffu, words.x >> 16u, words.y & 0xffffu, words.y >> 16u);
}

fn store_pack_NAME(at: u32, spacing: u32, values: array<u32, 4>) {
    NAME_data[(args.NAME.w + at) / 4u] = vec2(values[0] | (values[1] << 16u), values[2] | (values[3] << 16u));
}

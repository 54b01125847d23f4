// Accessors for aligned packs of four bytes. A thread owns the whole word, so it needs no atomics.

fn load_pack_NAME(at: u32, spacing: u32) -> array<u32, 4> {
    let word = NAME_data[(args.NAME.w + at) / 4u];
    return array(word & 0xffu, (word >> 8u) & 0xffu, (word >> 16u) & 0xffu, word >> 24u);
}

fn store_pack_NAME(at: u32, spacing: u32, values: array<u32, 4>) {
    NAME_data[(args.NAME.w + at) / 4u] = values[0] | (values[1] << 8u) | (values[2] << 16u) | (values[3] << 24u);
}

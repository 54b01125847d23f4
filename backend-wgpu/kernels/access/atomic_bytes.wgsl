// Accessors for bytes that are written one at a time. Other threads own the rest of a byte's word, so a store is an
// atomic XOR of the bits that change.

fn load_NAME(at: u32) -> u32 {
    let byte = args.NAME.w + at;
    return (atomicLoad(&NAME_data[byte / 4u]) >> (byte % 4u * 8u)) & 0xffu;
}

fn store_NAME(at: u32, value: u32) {
    let byte = args.NAME.w + at;
    atomicXor(&NAME_data[byte / 4u], ((load_NAME(at) ^ value) & 0xffu) << (byte % 4u * 8u));
}

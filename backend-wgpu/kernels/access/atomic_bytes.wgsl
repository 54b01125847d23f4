// Bytes that are written one at a time. A byte has one owner, but other threads own the rest of its word.

fn load_NAME(at: u32) -> u32 {
    let byte = args.NAME.w + at;
    return (atomicLoad(&NAME_data[byte / 4u]) >> (byte % 4u * 8u)) & 0xffu;
}

fn store_NAME(at: u32, value: u32) {
    let byte = args.NAME.w + at;
    atomicXor(&NAME_data[byte / 4u], ((load_NAME(at) ^ value) & 0xffu) << (byte % 4u * 8u));
}

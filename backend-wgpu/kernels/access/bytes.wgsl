// Accessors for bytes that are only read. WGSL has no 8-bit type, so they are cut out of words.

fn load_NAME(at: u32) -> u32 {
    let byte = args.NAME.w + at;
    return (NAME_data[byte / 4u] >> (byte % 4u * 8u)) & 0xffu;
}

// Accessors for elements of ELEMENT_BITS bits, 8 or 16, that are only read. WGSL has no such types, so they are cut out
// of words.

fn load_NAME(at: u32) -> u32 {
    let index = args.NAME.w + at;
    return extractBits(NAME_data[index / (32u / ELEMENT_BITS)], index * ELEMENT_BITS % 32u, ELEMENT_BITS);
}

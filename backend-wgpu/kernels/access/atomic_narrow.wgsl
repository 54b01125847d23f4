// Accessors for elements of ELEMENT_BITS bits, 8 or 16, that are written one at a time. Other threads own the rest of
// an element's word, so a store is an atomic XOR of the bits that change.

fn load_NAME(at: u32) -> u32 {
    let index = args.NAME.w + at;
    return extractBits(atomicLoad(&NAME_data[index / (32u / ELEMENT_BITS)]), index * ELEMENT_BITS % 32u, ELEMENT_BITS);
}

fn store_NAME(at: u32, value: u32) {
    let index = args.NAME.w + at;
    let changed = extractBits(load_NAME(at) ^ value, 0u, ELEMENT_BITS);
    atomicXor(&NAME_data[index / (32u / ELEMENT_BITS)], changed << (index * ELEMENT_BITS % 32u));
}

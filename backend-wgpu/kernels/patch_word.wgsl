// Writes some bytes of one word, since copies move only whole words. One thread owns it.

const THREADS = 1u;

fn patch_word() {
    store_word(0u, (load_word(0u) & ~args.mask) | args.bytes);
}

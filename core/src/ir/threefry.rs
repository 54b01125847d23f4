//! The source of random bits.

/// The function of [`BinaryOp::Threefry`](super::BinaryOp::Threefry): Threefry-2×32-13, from Salmon et al., "Parallel
/// random numbers: as easy as 1, 2, 3". Word 0 of each `u64` is its low half.
///
/// Thirteen rounds are the fewest in which Random123's authors found no statistical flaw.
#[inline(always)]
pub fn threefry(key: u64, counter: u64) -> u64 {
    const PARITY: u32 = 0x1BD1_1BDA;
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    #[expect(clippy::cast_possible_truncation, reason = "splits a word into its halves")]
    let halves = |word: u64| (word as u32, (word >> 32) as u32);

    let ((k0, k1), (x0, x1)) = (halves(key), halves(counter));
    let keys = [k0, k1, k0 ^ k1 ^ PARITY];
    let (mut x0, mut x1) = (x0.wrapping_add(k0), x1.wrapping_add(k1));
    for group in 1..4u32 {
        let index = group as usize;
        for rotation in ROTATIONS[(index - 1) % 2] {
            (x0, x1) = round(x0, x1, rotation);
        }
        x0 = x0.wrapping_add(keys[index % 3]);
        x1 = x1.wrapping_add(keys[(index + 1) % 3]).wrapping_add(group);
    }
    let (x0, x1) = round(x0, x1, ROTATIONS[1][0]);
    u64::from(x0) | u64::from(x1) << 32
}

#[inline(always)]
fn round(x0: u32, x1: u32, rotation: u32) -> (u32, u32) {
    let sum = x0.wrapping_add(x1);
    (sum, x1.rotate_left(rotation) ^ sum)
}

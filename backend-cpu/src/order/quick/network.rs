//! A bitonic network, for as many keys as fit in the registers.

use bytemuck::{cast_slice, cast_slice_mut};

use super::simd::{Simd, VectorKey};

/// The most vectors that the network takes.
pub const VECTORS: usize = 16;

pub fn sort<K: VectorKey, L: Simd<K>>(simd: L, keys: &mut [K]) {
    match keys.len().div_ceil(L::LEN) {
        0..=1 => sort_padded::<K, L, 1>(simd, keys),
        2 => sort_padded::<K, L, 2>(simd, keys),
        3..=4 => sort_padded::<K, L, 4>(simd, keys),
        5..=8 => sort_padded::<K, L, 8>(simd, keys),
        _ => sort_padded::<K, L, VECTORS>(simd, keys),
    }
}

fn sort_padded<K: VectorKey, L: Simd<K>, const N: usize>(simd: L, keys: &mut [K]) {
    simd.run(
        #[inline(always)]
        || {
            let mut vectors = [simd.splat(K::max_value()); N];
            cast_slice_mut(&mut vectors)[..keys.len()].copy_from_slice(keys);
            sort_vectors(simd, &mut vectors);
            keys.copy_from_slice(&cast_slice(&vectors)[..keys.len()]);
        },
    );
}

/// `N` is a power of two. The rounds are spelled out so that every shuffle is a constant.
#[inline(always)]
pub fn sort_vectors<K, L: Simd<K>, const N: usize>(simd: L, vectors: &mut [L::Vector; N]) {
    merge::<K, L, N, 2>(simd, vectors);
    merge::<K, L, N, 4>(simd, vectors);
    merge::<K, L, N, 8>(simd, vectors);
    merge::<K, L, N, 16>(simd, vectors);
    merge::<K, L, N, 32>(simd, vectors);
    merge::<K, L, N, 64>(simd, vectors);
    merge::<K, L, N, 128>(simd, vectors);
    merge::<K, L, N, 256>(simd, vectors);
}

/// Sorts each run of `RUN` keys, whose halves are sorted.
#[inline(always)]
fn merge<K, L: Simd<K>, const N: usize, const RUN: usize>(simd: L, vectors: &mut [L::Vector; N]) {
    if RUN > N * L::LEN {
        return;
    }
    compare(simd, vectors, RUN - 1);
    macro_rules! halve {
        ($($distance:literal)+) => {$(
            if 4 * $distance <= RUN {
                compare(simd, vectors, $distance);
            }
        )+};
    }
    halve!(64 32 16 8 4 2 1);
}

/// Orders each key `i` with key `i ^ bits`.
#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "a vector has at most 16 lanes")]
fn compare<K, L: Simd<K>, const N: usize>(simd: L, vectors: &mut [L::Vector; N], bits: usize) {
    let (across, within) = (bits / L::LEN, (bits % L::LEN) as u8);
    for index in 0..N {
        let partner = index ^ across;
        if partner >= index {
            let [low, high] = simd.order(vectors[index], simd.swizzle(vectors[partner], within));
            if across == 0 {
                vectors[index] = simd.blend([low, high], 1 << within.ilog2());
            } else {
                (vectors[index], vectors[partner]) = (low, simd.swizzle(high, within));
            }
        }
    }
}
